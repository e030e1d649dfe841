import type { OperatingSystem } from "../os.ts";
import { type ProcessUse, readAnonymousMemory, readShareOfMemory, readUse } from "./process-use.ts";

const [TOLERATED_BYTES, TOLERATED_SHARE] = [4 * 2 ** 20, 0.03];
/** After an exact count, the next waits this many times as long as it took: less if memory grows or nears its limit. */
const [SHORT_REST, LONG_REST] = [2, 10];

interface Count {
  readonly bytes: number;
  /** Those that it covers, as they were then. */
  readonly processes: ReadonlyMap<number, ProcessUse>;
  readonly endedAt: number;
  readonly tookMs: number;
  readonly grew: boolean;
}

/** A tree's resident memory with shared pages counted once. That is slow to count, so it is done only after a change. */
export class MemoryTotal {
  readonly #os: OperatingSystem;
  #last: Count = { bytes: 0, processes: new Map(), endedAt: -Infinity, tookMs: 0, grew: true };

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  /** It may be a little under the truth, and is never over, so that nothing is stopped for memory that it did not use. */
  of(processes: readonly ProcessUse[], limit: number, isOneOfSeveral: boolean): number {
    const sum = sumOf(processes, ({ memory }) => memory);
    // All pages of one process count, but among several trees they may be another's too.
    const floor = isOneOfSeveral ? 0 : largestOf(processes);
    if (isClose(floor, sum)) return floor;
    const { bytes, processes: before, endedAt, tookMs, grew } = this.#last;
    const now = new Map(processes.map((each) => [each.pid, each]));
    const freed = sumOf([...before.values()], ({ pid, memory }) => Math.max(0, memory - (now.get(pid)?.memory ?? 0)));
    const taken = sumOf(processes, ({ pid, memory, faultedBytes }) => {
      const earlier = before.get(pid);
      return earlier ? Math.max(memory - earlier.memory, faultedBytes - earlier.faultedBytes) : memory;
    });
    const [least, most] = [Math.max(floor, bytes - freed), Math.min(sum, bytes + taken)];
    const isResting = this.#os.clock.now() < endedAt + tookMs * (grew || most > limit ? SHORT_REST : LONG_REST);
    return isClose(least, most) || isResting ? least : this.#count(processes, floor);
  }

  #count(processes: readonly ProcessUse[], floor: number): number {
    const os = this.#os;
    const beganAt = os.clock.now();
    const shares = processes.map((each) => readShareOfMemory(each.pid, os) ?? mostOwnMemory(each, os));
    // Shares are read one after another, and each process that maps or drops a page meanwhile changes the others'.
    const after = new Map(processes.flatMap(({ pid }) => readUse(pid, os) ?? []).map((each) => [each.pid, each]));
    const counted = new Map<number, ProcessUse>();
    let total = 0;
    for (const [index, before] of processes.entries()) {
      const now = after.get(before.pid);
      if (!now || !isClose(now.memory, before.memory)) continue;
      counted.set(before.pid, before);
      if (sharesParentsMemory(now, after.get(now.parent))) continue;
      total += (shares[index] as number) - Math.abs(now.memory - before.memory);
    }
    const [bytes, endedAt] = [Math.max(total, floor), os.clock.now()];
    const grew = !isClose(this.#last.bytes, bytes);
    this.#last = { bytes, processes: counted, endedAt, tookMs: endedAt - beganAt, grew };
    return bytes;
  }
}

/** Where its share is hidden, as another user's can be. A fork owns no more than it has faulted on. */
function mostOwnMemory({ pid, isFork, faultedBytes }: ProcessUse, os: OperatingSystem): number {
  return Math.min(readAnonymousMemory(pid, os), isFork ? faultedBytes : Infinity);
}

/** Between vfork and exec, a child shows all of its parent's memory as its own. */
function sharesParentsMemory({ isFork, faultedBytes, memory }: ProcessUse, parent: ProcessUse | undefined): boolean {
  return isFork && faultedBytes < TOLERATED_BYTES && parent?.mayBeInVfork === true &&
    isClose(Math.min(memory, parent.memory), Math.max(memory, parent.memory));
}

function isClose(smaller: number, larger: number): boolean {
  return larger - smaller <= Math.max(TOLERATED_BYTES, larger * TOLERATED_SHARE);
}

function sumOf(processes: readonly ProcessUse[], bytesOf: (each: ProcessUse) => number): number {
  return processes.reduce((sum, each) => sum + bytesOf(each), 0);
}

export function largestOf(processes: readonly ProcessUse[]): number {
  return processes.reduce((most, { memory }) => Math.max(most, memory), 0);
}
