import { Buffer } from "node:buffer";
import type { OperatingSystem } from "./os.ts";
import { marksIn, type ProcessEntry, ProcessTable, valueIn } from "./process-table.ts";

/** A process that forks and exits during a scan leaves a child that only a later listing has. */
const MOST_LISTINGS = 4;
export const LONGEST_STAT = 1024;
const LONGEST_LIMITS = 4096;

/** The process table of Linux, or the part of it that has those pids. The host's must be among them. */
export function readProc(os: OperatingSystem, pids?: readonly number[]): ProcessTable | null {
  if (!os.hasProc()) return null;
  const entries = pids?.flatMap((pid) => readStat(pid, os) ?? []) ?? readAllStats(os);
  // A table without the host in it is one that could not be read, as when descriptors have run out.
  const host = entries.find((entry) => entry.pid === os.pid);
  if (!host) return null;
  const read = ({ pid }: ProcessEntry, file: string): string => os.readText(`/proc/${pid}/${file}`) ?? "";
  return new ProcessTable(entries, {
    marksOf(entry: ProcessEntry): string[] | null {
      if (entry.start < host.start) return [];
      const inLimits = os.readText(`/proc/${entry.pid}/limits`, LONGEST_LIMITS)?.match(/\b\d{18}\b/g) ?? [];
      const environment = read(entry, "environ");
      return environment === "" && isInExec(entry.pid, os) ? null : [...inLimits, ...marksIn(environment)];
    },
    programOf: ({ pid }) => os.readLink(`/proc/${pid}/exe`)?.replace(/^.*\/| \(deleted\)$/gs, "") ?? "",
    commandOf: (entry) => fromLatin1(read(entry, "cmdline")).replaceAll("\0", " ").trim(),
    variableOf: (entry, name) => valueIn(read(entry, "environ"), name),
  });
}

function readAllStats(os: OperatingSystem): ProcessEntry[] {
  const entries: ProcessEntry[] = [];
  const seen = new Set<string>();
  for (let listing = 0, missedSome = true; missedSome && listing < MOST_LISTINGS; listing++) {
    missedSome = false;
    for (const name of os.listDirectory("/proc") ?? []) {
      if (!/^\d/.test(name) || seen.has(name)) continue;
      seen.add(name);
      const entry = readStat(name, os);
      if (entry) entries.push(entry);
      else missedSome = true;
    }
  }
  return entries;
}

/** In the middle of an exec, a process has memory but no environment yet. One that is truly empty has equal bounds. */
function isInExec(pid: number, os: OperatingSystem): boolean {
  const fields = fieldsOf(os.readText(`/proc/${pid}/stat`, LONGEST_STAT) ?? "");
  const [memory, start, end] = [fields[20], fields[47], fields[48]];
  return Number(memory) > 0 && (end === "0" || end !== start);
}

function fromLatin1(text: string): string {
  return Buffer.from(text, "latin1").toString();
}

/** The process groups of the host and of its terminal's foreground, or `null` when it has no terminal. */
export function readTerminal(os: OperatingSystem): { hostGroup: number; foregroundGroup: number } | null {
  const [, , group, , device = "0", foreground] = fieldsOf(os.readText("/proc/self/stat", LONGEST_STAT) ?? "", 6);
  return device === "0" ? null : { hostGroup: Number(group), foregroundGroup: Number(foreground) };
}

/** The name in the middle of a stat may hold anything, so fields count from its last parenthesis. */
export function fieldsOf(stat: string, most?: number): string[] {
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ", most);
}

/** The pid that the last new process or thread got. It is `NaN` or 0 where the system does not tell. */
export function readNewestPid(os: OperatingSystem): number {
  return os.hasProc() ? Number(os.readText("/proc/loadavg", 128)?.split(" ")[4]) : NaN;
}

/** A missing file costs far less to ask about than to open. */
export function probePid(pid: number, os: OperatingSystem): ProcessEntry | null {
  return os.inspect(`/proc/${pid}`) && readStat(pid, os);
}

export function readStat(pid: number | string, os: OperatingSystem): ProcessEntry | null {
  return parseStat(os.readText(`/proc/${pid}/stat`, LONGEST_STAT) ?? "");
}

/** One `/proc/<pid>/stat`. */
export function parseStat(stat: string): ProcessEntry | null {
  const fields = fieldsOf(stat, 31);
  const [state = "", parent, group, session] = fields;
  // A process whose first thread has ended shows as a zombie while its other threads run on.
  if (fields.length < 20 || ("ZX".includes(state) && Number(fields[17]) <= 1)) return null;
  return {
    pid: parseInt(stat),
    parent: Number(parent),
    group: Number(group),
    session: Number(session),
    start: Number(fields[19]),
    name: fromLatin1(stat.slice(stat.indexOf("(") + 1, stat.lastIndexOf(")"))),
    ignored: Number(fields[30]) | 0,
  };
}
