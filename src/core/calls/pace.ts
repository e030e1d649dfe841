import { defer } from "../promises.ts";
import type { Deadlines } from "../supervise/deadlines.ts";
import { within } from "../timer.ts";
import { perSystem, type System } from "../system.ts";
import { Queue } from "./queue.ts";

/** Up to this many runs start without delay. Further ones start in batches of this size. */
const BATCH = 32;
/** A launch that waits, as for a FIFO to open, holds up no other for longer than this. */
const LONGEST_LAUNCH_MS = 100;

/**
 * Gives the event loop a turn between the batches of a burst of runs. Without one, the host would be blocked until all
 * had started, and no finished run would let go of its descriptors, which every later spawn has to copy.
 */
export class Pace {
  readonly #system: System;
  readonly #launches: Queue = new Queue(BATCH);
  #runs = 0;

  private constructor(system: System) {
    this.#system = system;
  }

  static readonly of: (system: System) => Pace = perSystem((system) => new Pace(system));

  /** Does the work, which says when it has launched its process. */
  async run<T>(deadlines: Deadlines, work: (onLaunched?: () => void) => Promise<T>): Promise<T> {
    try {
      return await (++this.#runs <= BATCH ? work() : this.#runInTurn(deadlines, work));
    } finally {
      this.#runs--;
    }
  }

  #runInTurn<T>(deadlines: Deadlines, work: (onLaunched: () => void) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#launches.run(deadlines, async () => {
        const launched = defer();
        resolve(work(launched.resolve));
        await within(this.#system.clock, LONGEST_LAUNCH_MS, launched.promise);
        await new Promise<void>(this.#system.soon);
      }).catch(reject);
    });
  }
}
