import type { OperatingSystem } from "../os.ts";
import { type ProcessUse, readShareOfMemory, readUse } from "./process-use.ts";

const [TOLERATED_BYTES, TOLERATED_SHARE] = [4 * 2 ** 20, 0.03];
/** After an exact count, the next waits this many times as long as it took: less if memory grows or nears its limit. */
const [SHORT_REST, LONG_REST] = [2, 10];

/** A tree's resident memory with shared pages counted once. That is slow to count, so it is done only after a change. */
export class MemoryTotal {
  readonly #os: OperatingSystem;
  #last: { bytes: number; processes: ReadonlyMap<number, ProcessUse>; endedAt: number; tookMs: number; grew: boolean } =
    {
      bytes: 0,
      processes: new Map(),
      endedAt: -Infinity,
      tookMs: 0,
      grew: true,
    };

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  /** It may be a little under the truth, and is never over, so that nothing is stopped for memory that it did not use. */
  of(processes: readonly ProcessUse[], limit: number): number {
    const [sum, largest] = [sumOf(processes, ({ memory }) => memory), largestOf(processes)];
    if (isClose(largest, sum)) return largest;
    const { bytes, processes: before, endedAt, tookMs, grew } = this.#last;
    const now = new Map(processes.map((each) => [each.pid, each]));
    const freed = sumOf([...before.values()], ({ pid, memory }) => Math.max(0, memory - (now.get(pid)?.memory ?? 0)));
    const taken = sumOf(processes, ({ pid, memory, faultedBytes }) => {
      const earlier = before.get(pid);
      return earlier ? Math.max(memory - earlier.memory, faultedBytes - earlier.faultedBytes) : memory;
    });
    const [least, most] = [Math.max(largest, bytes - freed), Math.min(sum, bytes + taken)];
    const isResting = this.#os.clock.now() < endedAt + tookMs * (grew || most > limit ? SHORT_REST : LONG_REST);
    return isClose(least, most) || isResting ? least : this.#count(processes);
  }

  #count(processes: readonly ProcessUse[]): number {
    const os = this.#os;
    const beganAt = os.clock.now();
    const shares = processes.map(({ pid }) => readShareOfMemory(pid, os));
    // When a process lets go of its pages meanwhile, the shares of the others grow, so its own must not count.
    const after = new Map(processes.flatMap(({ pid }) => readUse(pid, os) ?? []).map((each) => [each.pid, each]));
    const shareOf = ({ pid, memory }: ProcessUse, index: number): number => {
      const still = after.get(pid);
      if (!still || !isClose(still.memory, memory) || sharesParentsMemory(still, after.get(still.parent))) return 0;
      // Another user's shares may be hidden. A fork then owns at most the pages that it has faulted on.
      return shares[index] ?? (still.isFork ? Math.min(still.memory, still.faultedBytes) : still.memory);
    };
    const counted = processes.filter((each, index) => shareOf(each, index) > 0);
    const [bytes, endedAt] = [Math.max(sumOf(processes, shareOf), largestOf(processes)), os.clock.now()];
    const grew = !isClose(this.#last.bytes, bytes);
    this.#last = {
      bytes,
      processes: new Map(counted.map((each) => [each.pid, each])),
      endedAt,
      tookMs: endedAt - beganAt,
      grew,
    };
    return bytes;
  }
}

/** Between vfork and exec, a child shows all of its parent's memory as its own. A true fork has fewer pages. */
function sharesParentsMemory(child: ProcessUse, parent: ProcessUse | undefined): boolean {
  return child.isFork && child.memory === parent?.memory;
}

function isClose(smaller: number, larger: number): boolean {
  return larger - smaller <= Math.max(TOLERATED_BYTES, larger * TOLERATED_SHARE);
}

function sumOf(processes: readonly ProcessUse[], bytesOf: (each: ProcessUse, index: number) => number): number {
  return processes.reduce((sum, each, index) => sum + bytesOf(each, index), 0);
}

function largestOf(processes: readonly ProcessUse[]): number {
  return processes.reduce((most, { memory }) => Math.max(most, memory), 0);
}
