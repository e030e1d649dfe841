import type { Child } from "../core/child.ts";
import type { OperatingSystem } from "./os.ts";
import { probePid, readNewestPid } from "./proc.ts";

/** Linux has over 300 pids whatever its settings, so this few forks cannot take the counter all the way round. */
const MOST_FORKS = 256;
/** The count of forks is kept this recent for the runs that need it. */
const RECOUNT_AFTER = 32;
const FEW_RUNS = 8;

/**
 * Rules out, without a scan, that a child has left a process outside its group, such as a job under timeout(1). No
 * signal can ask that. But Linux hands out pids in order, so only those after the child's can be its descendants.
 */
export class RecentPids {
  readonly #os: OperatingSystem;
  /** Our own live children. Nobody else can have their pids, and none of them is a member of another's session. */
  readonly #children: Set<number> = new Set();
  #forks: number | undefined;
  #newestAtCount: number = NaN;

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  /** How many processes the machine had started at some time before now. */
  forks(): number {
    return this.#forks ?? this.#readForks();
  }

  addChild({ pid, ended }: Child): void {
    this.#children.add(pid);
    void ended.then(() => this.#children.delete(pid));
  }

  /** Looks for members of the child's session, or with `isAnywhere` for any process that is younger than the child. */
  mayHaveMembers(child: number, forksBefore: number, isAnywhere: boolean): boolean {
    const os = this.#os;
    if (!os.hasProc()) return false;
    const newest = readNewestPid(os);
    // A pid is not handed out again while a session has it. That spares the count, which is slow on many cores.
    if (newest === child && !isAnywhere && Math.abs(child - this.#newestAtCount) < RECOUNT_AFTER) return false;
    this.#newestAtCount = newest;
    const forks = this.#readForks() - forksBefore;
    if (forks === 1) return false;
    if (!(forks > 0 && forks <= MOST_FORKS && newest >= child && newest - child <= forks)) return true;
    let hasSeenOthers = false;
    for (let pid = child + 1; pid <= newest; pid++) {
      if (this.#children.has(pid)) continue;
      hasSeenOthers = true;
      const entry = probePid(pid, os);
      // A thread has a pid too, and the host starts some at its first asynchronous write.
      if (entry && (isAnywhere ? !os.inspect(`/proc/${os.pid}/task/${pid}`) : entry.session === child)) return true;
    }
    // One of them may have forked and exited meanwhile.
    return hasSeenOthers && readNewestPid(os) !== newest;
  }

  /** Whether it is certain that the child has no live descendant. Many runs are better served by the scan that they share. */
  isChildless(child: number, forksBefore: number): boolean {
    return this.#os.hasProc() && this.#children.size <= FEW_RUNS && !this.mayHaveMembers(child, forksBefore, true);
  }

  /** It counts threads too, and is `NaN` where the system does not tell. */
  #readForks(): number {
    const stat = this.#os.hasProc() ? this.#os.readText("/proc/stat") : null;
    return this.#forks = Number(/\nprocesses (\d+)/.exec(stat ?? "")?.[1]);
  }
}
