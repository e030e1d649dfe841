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
}

/** The machine's processes at one moment, indexed once for all the runs that look at it. */
export class ProcessTable {
  readonly byPid: ReadonlyMap<number, ProcessEntry>;
  /** The marks that a process carries, the outermost run's first. `null` when they cannot be told just now. */
  readonly marksOf: (entry: ProcessEntry) => readonly string[] | null;
  /** Some process's marks could not be told, so `carrying` may have missed it. */
  mayMissMarks = false;
  readonly #byParent: Map<number, ProcessEntry[]> = new Map();
  readonly #bySession: Map<number, ProcessEntry[]> = new Map();
  #byMark: Map<string, ProcessEntry[]> | undefined;

  constructor(entries: readonly ProcessEntry[], marksOf: (entry: ProcessEntry) => readonly string[] | null) {
    this.byPid = new Map(entries.map((entry) => [entry.pid, entry]));
    this.marksOf = marksOf;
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
        const marks = this.marksOf(entry);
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

const MARKS = new RegExp(`(?:^|[\\0 ])${MARKER}=([\\w,]+)`, "g");

export function marksIn(environment: string): string[] {
  return [...environment.matchAll(MARKS)].flatMap(([, marks = ""]) => marks.split(","));
}
