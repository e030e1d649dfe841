import { defer, ignore } from "../promises.ts";
import type { Deadlines } from "../supervise/deadlines.ts";
import type { Run } from "../supervise/run.ts";
import { within } from "../timer.ts";

export interface Place {
  /** `null` when there is no need to wait. It also resolves for a cancelled call, which will start nothing. */
  readonly turn: Promise<void> | null;
  leave(): void;
}

/** Lets a fixed number of calls go ahead at once, and the rest in their order. */
export class Queue {
  readonly #waiting: Set<() => void> = new Set();
  #free: number;

  constructor(concurrency: number) {
    this.#free = concurrency;
  }

  join(deadlines: Deadlines): Place {
    let isAdmitted = this.#free > 0;
    const leave = (): void => void (isAdmitted && this.#admitNext());
    if (isAdmitted) {
      this.#free--;
      return { turn: null, leave };
    }
    const turn = defer();
    const admit = (): void => {
      isAdmitted = true;
      turn.resolve();
    };
    this.#waiting.add(admit);
    const unbind = deadlines.bind({ interrupt: () => this.#waiting.delete(admit) && turn.resolve(), hurry: ignore });
    return { turn: turn.promise.then(() => void unbind()), leave };
  }

  #admitNext(): void {
    const [next] = this.#waiting;
    if (!next) return void this.#free++;
    this.#waiting.delete(next);
    next();
  }
}

/** Up to this many runs start without delay. Further ones start in batches of this size. */
const BATCH = 32;
/** A launch that waits, as for a FIFO to open, holds up no other for longer than this. */
const LONGEST_LAUNCH_MS = 100;
const launches = new Queue(BATCH);
let liveRuns = 0;

/**
 * Gives the event loop a turn between the batches of a burst of runs. Without one, the host would be blocked until all
 * had started, and finished runs would keep their descriptors, which every later spawn has to copy.
 */
export function joinBatch({ deadlines, launched, host: { system } }: Run): Place {
  const leave = (): void => void liveRuns--;
  if (++liveRuns <= BATCH) return { turn: null, leave };
  const place = launches.join(deadlines);
  void Promise.resolve(place.turn).then(async () => {
    await within(system.clock, LONGEST_LAUNCH_MS, launched);
    system.soon(place.leave);
  });
  return { turn: place.turn, leave };
}
