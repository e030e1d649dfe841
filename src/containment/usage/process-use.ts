import type { OperatingSystem } from "../os.ts";
import { fieldsOf, LONGEST_STAT } from "../proc.ts";
import { SIGCHLD_BIT } from "../process-table.ts";

/** What one process uses. */
export interface ProcessUse {
  readonly pid: number;
  readonly parent: number;
  readonly start: number;
  /** A zombie holds nothing, but its CPU time is not yet its parent's. */
  readonly isZombie: boolean;
  readonly threads: number;
  readonly cpuMs: number;
  /** That of the children that it has collected. It is `null` where theirs is not added up. */
  readonly childrenCpuMs: number | null;
  /** Resident bytes, shared ones included. */
  readonly memory: number;
  /** The bytes of the pages that it has faulted on. Each may have been shared until then. */
  readonly faultedBytes: number;
  /** It has not called exec since it was forked. */
  readonly isFork: boolean;
  /** It, or a thread that does not show, may be waiting in vfork. */
  readonly mayBeInVfork: boolean;
  /** A number that changes when it or a child that it collected has done anything. */
  readonly activity: number;
}

/** Linux counts in hundredths of a second here, whatever its own tick is. */
const TICK_MS = 10;
const FORKED_WITHOUT_EXEC = 0x40;
let pageBytes: number | undefined;

export function readUse(pid: number, os: OperatingSystem): ProcessUse | null {
  const fields = fieldsOf(os.readText(`/proc/${pid}/stat`, LONGEST_STAT) ?? "", 31);
  if (fields.length < 31 || fields[0] === "X") return null;
  const field = (index: number): number => Number(fields[index]);
  pageBytes ??= Number(/KernelPageSize: +(\d+)/.exec(os.readText("/proc/self/smaps", 4096) ?? "")?.[1] ?? 4) * 1024;
  const [threads, hasEnded, faults] = [field(17), fields[0] === "Z", field(7) + field(9)];
  const [cpuMs, childrenCpuMs] = [(field(11) + field(12)) * TICK_MS, (field(13) + field(14)) * TICK_MS];
  return {
    pid,
    parent: field(1),
    start: field(19),
    isZombie: hasEnded && threads <= 1,
    threads,
    cpuMs,
    childrenCpuMs: field(30) & SIGCHLD_BIT ? null : childrenCpuMs,
    memory: (hasEnded && threads > 1 ? pagesOfLiveThread(pid, os) : field(21)) * pageBytes,
    faultedBytes: faults * pageBytes,
    isFork: (field(6) & FORKED_WITHOUT_EXEC) !== 0,
    mayBeInVfork: fields[0] === "D" || threads > 1,
    activity: cpuMs + childrenCpuMs + faults + field(8),
  };
}

/** Once its first thread has ended, a process shows its memory only through the others. */
function pagesOfLiveThread(pid: number, os: OperatingSystem): number {
  const thread = os.listDirectory(`/proc/${pid}/task`)?.at(-1);
  return Number(fieldsOf(os.readText(`/proc/${pid}/task/${thread}/stat`, LONGEST_STAT) ?? "", 22)[21] ?? 0);
}

export function childrenOf({ pid, threads }: Pick<ProcessUse, "pid" | "threads">, os: OperatingSystem): number[] {
  const tasks = threads > 1 ? os.listDirectory(`/proc/${pid}/task`) ?? [] : [pid];
  return tasks.flatMap((task) => os.readText(`/proc/${pid}/task/${task}/children`)?.match(/\d+/g)?.map(Number) ?? []);
}

/** Its resident bytes, with each shared page divided among its users. It takes about 10 ms for each GiB. */
export function readShareOfMemory(pid: number, os: OperatingSystem): number | null {
  const [, kibibytes] = /^Pss: +(\d+)/m.exec(os.readText(`/proc/${pid}/smaps_rollup`, 4096) ?? "") ?? [];
  return kibibytes === undefined ? null : Number(kibibytes) * 1024;
}

/** Its resident bytes that belong to no file and no shared mapping. Anyone may read this. */
export function readAnonymousMemory(pid: number, os: OperatingSystem): number {
  return Number(/^RssAnon:\s+(\d+)/m.exec(os.readText(`/proc/${pid}/status`, 4096) ?? "")?.[1] ?? 0) * 1024;
}
