import type { ProcessUse } from "./process-use.ts";

/** Adds up a tree's CPU time from one sample to the next, while its members come and go. */
export class CpuTotal {
  /** The last seen time of members that ended without any other member collecting it. */
  #uncollectedMs = 0;
  #last: ReadonlyMap<number, ProcessUse> = new Map();
  #most = 0;

  /** The reaper's own time is not the tree's. `reapedMs` is what it has reported of the tree, finer than a sample is. */
  add(processes: readonly ProcessUse[], reaper: number | null, reapedMs: number): number {
    const [last, now] = [this.#last, new Map(processes.map((each) => [each.pid, each]))];
    const lives = ({ pid, start }: ProcessUse): boolean => now.get(pid)?.start === start;
    const isCollected = ({ parent: pid }: ProcessUse): boolean => {
      const parent = last.get(pid);
      if (pid === reaper || !parent) return reaper !== null;
      if (lives(parent)) return (now.get(pid)?.childrenCpuMs ?? parent.childrenCpuMs) !== null;
      // Which of the two ended first is not known. Counting it again could stop a tree that is within its limit.
      return reaper !== null || (parent.childrenCpuMs !== null && isCollected(parent));
    };
    const timeOf = ({ pid, cpuMs, childrenCpuMs }: ProcessUse): number =>
      (pid === reaper ? 0 : cpuMs) + (childrenCpuMs ?? 0);
    for (const each of last.values()) {
      if (each.pid !== reaper && !lives(each) && !isCollected(each)) this.#uncollectedMs += timeOf(each);
    }
    this.#last = now;
    // A child that is collected during a sample is missing from that one.
    const sampledMs = processes.reduce((sum, each) => sum + timeOf(each), 0);
    return this.#most = Math.max(this.#most, Math.max(sampledMs, reapedMs) + this.#uncollectedMs);
  }
}
