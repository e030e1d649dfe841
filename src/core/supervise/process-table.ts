import { MARKER } from "../plan/environment.ts";
import type { System } from "../system.ts";

/** A live process. Zombies are left out: they count as gone. */
export interface ProcessEntry {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  /** Where the system does not tell sessions, the group stands in. */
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
      file(this.#byParent, entry.parent, entry);
      file(this.#bySession, entry.session, entry);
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
        for (const each of marks ?? []) file(this.#byMark, each, entry);
      }
    }
    return this.#byMark.get(mark) ?? [];
  }

  /** The roots, their descendants, and the sessions that any of those lead. */
  withDescendants(roots: Iterable<ProcessEntry>): Set<ProcessEntry> {
    const family = new Set(roots);
    for (const member of family) {
      // A parent is never the younger: such a link is from a pid that was reused during the scan.
      for (const child of this.#byParent.get(member.pid) ?? []) if (child.start >= member.start) family.add(child);
      if (member.pid === member.session) { for (const other of this.inSession(member.pid)) family.add(other); }
    }
    return family;
  }
}

function file<Key>(index: Map<Key, ProcessEntry[]>, key: Key, entry: ProcessEntry): void {
  const entries = index.get(key);
  if (entries) entries.push(entry);
  else index.set(key, [entry]);
}

/** Whether to expect a table, without reading one. On Linux, `ps` needs the very `/proc` that may be missing. */
export function hasProcessTable(system: System): boolean {
  return system.hasProc() || (!system.lacks("run") && (system.platform !== "linux" || system.lacks("proc") !== null));
}

export async function readProcessTable(system: System): Promise<ProcessTable | null> {
  if (system.hasProc()) return readProc(system);
  if (!hasProcessTable(system)) return null;
  const listing = await system.ask(psCommand(system.platform));
  return listing === null ? null : parsePs(listing, system.pid);
}

/** A process that forks and exits during a scan leaves a child that only a later listing has. */
const MOST_LISTINGS = 4;
const LONGEST_STAT = 1024;

function readProc(system: System): ProcessTable | null {
  const entries: ProcessEntry[] = [];
  const seen = new Set<string>();
  for (let listing = 0, missedSome = true; missedSome && listing < MOST_LISTINGS; listing++) {
    missedSome = false;
    for (const name of system.listDirectory("/proc") ?? []) {
      if (!/^\d/.test(name) || seen.has(name)) continue;
      seen.add(name);
      const entry = readStat(name, system);
      if (entry) entries.push(entry);
      else missedSome = true;
    }
  }
  // A table without the host in it is one that could not be read, as when descriptors have run out.
  const host = entries.find((entry) => entry.pid === system.pid);
  if (!host) return null;
  return new ProcessTable(
    entries,
    ({ pid, start }) => start < host.start ? [] : readMarks(pid, system),
  );
}

/** In the middle of an exec, a process has memory but no environment yet. One that is truly empty has equal bounds. */
function readMarks(pid: number, system: System): string[] | null {
  const environment = system.readText(`/proc/${pid}/environ`);
  if (environment !== "") return marksIn(environment ?? "");
  const fields = fieldsOf(system.readText(`/proc/${pid}/stat`, LONGEST_STAT) ?? "");
  const [memory, start, end] = [fields[20], fields[47], fields[48]];
  return Number(memory) > 0 && (end === "0" || end !== start) ? null : [];
}

/** The name in the middle of a stat may hold anything, so fields count from its last parenthesis. */
function fieldsOf(stat: string, most?: number): string[] {
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ", most);
}

export function readStat(pid: number | string, system: System): ProcessEntry | null {
  return parseStat(system.readText(`/proc/${pid}/stat`, LONGEST_STAT) ?? "");
}

/** One `/proc/<pid>/stat`. */
export function parseStat(stat: string): ProcessEntry | null {
  const fields = fieldsOf(stat, 20);
  const [state = "", parent, group, session] = fields;
  // A process whose first thread has ended shows as a zombie while its other threads run on.
  if (fields.length < 20 || ("ZX".includes(state) && Number(fields[17]) <= 1)) return null;
  return {
    pid: parseInt(stat),
    parent: Number(parent),
    group: Number(group),
    session: Number(session),
    start: Number(fields[19]),
  };
}

const MARKS = new RegExp(`(?:^|[\\0 ])${MARKER}=([\\w,]+)`, "g");

function marksIn(environment: string): string[] {
  return [...environment.matchAll(MARKS)].flatMap(([, marks = ""]) => marks.split(","));
}

/** Lists every process with its environment after its command. Only Linux gives a session's number. */
export function psCommand(platform: string): string[] {
  const columns = ["pid", "ppid", "pgid", ...platform === "linux" ? ["sid"] : [], "stat", "lstart", "command"];
  const everything = platform === "darwin" ? ["-A", "-E", "-ww"] : ["axeww"];
  return ["/bin/ps", ...everything, ...columns.flatMap((column) => ["-o", `${column}=`])];
}

const PS_ROW = /^ *(\d+) +(\d+) +(\d+) +(?:(\d+) +)?([^\d ]\S*) +\w+ +(\w+ +\d+) +([\d:]+) +(\d{4})\b(.*)/;

export function parsePs(listing: string, hostPid: number): ProcessTable | null {
  const marks = new Map<ProcessEntry, string[]>();
  for (const row of listing.split("\n")) {
    const [, pid, parent, group, session = group, state, day, time, year, rest = ""] = PS_ROW.exec(row) ?? [];
    if (state === undefined || state.startsWith("Z")) continue;
    const start = Date.parse(`${day} ${year} ${time} UTC`);
    marks.set(
      { pid: Number(pid), parent: Number(parent), group: Number(group), session: Number(session), start },
      marksIn(rest),
    );
  }
  const table = new ProcessTable([...marks.keys()], (entry) => marks.get(entry) ?? []);
  return table.byPid.has(hostPid) ? table : null;
}
