import { MARKER } from "../core/plan/environment.ts";

/** A live process. Zombies are left out: they count as gone. */
export interface ProcessEntry {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  /** Where the system does not tell sessions, this is the group. */
  readonly session: number;
  /** When it started, in the table's own unit. With the pid, it tells one process from a later one. */
  readonly start: number;
  /** The kernel's name for it, of `LONGEST_NAME` bytes at most. */
  readonly name: string;
  /** The signals that it ignores, with signal 1 as the lowest bit. It is 0 where the system does not tell. */
  readonly ignored: number;
}

export const LONGEST_NAME = 15;
export const SIGHUP_BIT = 1;
export const SIGINT_BIT = 2;
export const SIGTERM_BIT = 1 << 14;
export const SIGCHLD_BIT = 1 << 16;
export const SIGTSTP_BIT = 1 << 19;

/** What takes more reading, and is needed of few processes. A text is empty when it cannot be had. */
export interface ProcessDetails {
  /** The marks that it carries. `null` when they cannot be told just now. */
  marksOf(entry: ProcessEntry): readonly string[] | null;
  /** The file name of its executable. */
  programOf(entry: ProcessEntry): string;
  /** Its arguments, joined by spaces. */
  commandOf(entry: ProcessEntry): string;
  variableOf(entry: ProcessEntry, name: string): string;
  /** Its CPU time and resident bytes, where the table has those. */
  useOf?(entry: ProcessEntry): { readonly cpuMs: number; readonly memory: number } | undefined;
}

/** The machine's processes at one moment, indexed once for all the runs that look at it. */
export class ProcessTable {
  readonly byPid: ReadonlyMap<number, ProcessEntry>;
  readonly details: ProcessDetails;
  /** Some process's marks could not be told, so `carrying` may have missed it. */
  mayMissMarks = false;
  readonly #byParent: Map<number, ProcessEntry[]> = new Map();
  readonly #bySession: Map<number, ProcessEntry[]> = new Map();
  #byMark: Map<string, ProcessEntry[]> | undefined;

  constructor(entries: readonly ProcessEntry[], details: ProcessDetails) {
    this.byPid = new Map(entries.map((entry) => [entry.pid, entry]));
    this.details = details;
    for (const entry of entries) {
      addTo(this.#byParent, entry.parent, entry);
      addTo(this.#bySession, entry.session, entry);
    }
  }

  inSession(session: number): readonly ProcessEntry[] {
    return this.#bySession.get(session) ?? [];
  }

  carrying(mark: string): readonly ProcessEntry[] {
    if (!this.#byMark) {
      this.#byMark = new Map();
      for (const entry of this.byPid.values()) {
        const marks = this.details.marksOf(entry);
        this.mayMissMarks ||= marks === null;
        for (const each of marks ?? []) addTo(this.#byMark, each, entry);
      }
    }
    return this.#byMark.get(mark) ?? [];
  }

  /** The roots, their descendants, and the sessions that any of those lead. */
  withDescendants(roots: Iterable<ProcessEntry>): Set<ProcessEntry> {
    const family = new Set(roots);
    for (const member of family) {
      // A child that is older than its parent shows a pid that was reused during the scan.
      for (const child of this.#byParent.get(member.pid) ?? []) if (child.start >= member.start) family.add(child);
      if (member.pid === member.session) { for (const other of this.inSession(member.pid)) family.add(other); }
    }
    return family;
  }
}

function addTo<Key>(index: Map<Key, ProcessEntry[]>, key: Key, entry: ProcessEntry): void {
  const entries = index.get(key);
  if (entries) entries.push(entry);
  else index.set(key, [entry]);
}

/** A variable's value in an environment as /proc or `ps` shows it, up to the first space. */
export function valueIn(environment: string, name: string): string {
  return [...environment.matchAll(new RegExp(`(?:^|[\\0 ])${name}=([^\\0 ]*)`, "g"))].map(([, value]) => value).join();
}

export function marksIn(environment: string): string[] {
  return environment.includes(MARKER) ? valueIn(environment, MARKER).match(/\w+/g) ?? [] : [];
}
