import type { Clock } from "./backend.ts";
import { defer } from "./promises.ts";

/** A long wait is made of short ones. That shows a freeze for what it is, and no platform timer overflows. */
const SLICE_MS = 1000;
/** A slice that is later than this was not spent running: the machine slept, or the host was suspended. */
const FREEZE_MS = 30_000;
/** After a slice that is later than this, output and exits from before the deadline may still be waiting to be read. */
const BUSY_MS = 20;
const CATCH_UP_MS = 10;

/** Calls back once the host has been awake for a given time. */
export class Timer {
  readonly #clock: Clock;
  readonly #ms: number;
  readonly #onExpire: () => void;
  #countsFrom: number;
  #cancelSlice: (() => void) | undefined;
  #hasCaughtUp = false;

  constructor(clock: Clock, ms: number, onExpire: () => void) {
    this.#clock = clock;
    this.#ms = ms;
    this.#onExpire = onExpire;
    this.#countsFrom = clock.now();
    if (ms !== Infinity) this.#wait(ms);
  }

  /** Counts from now again. It is cheap enough to call for every chunk. */
  restart(): void {
    this.#countsFrom = this.#clock.now();
    this.#hasCaughtUp = false;
    if (!this.#cancelSlice && this.#ms !== Infinity) this.#wait(this.#ms);
  }

  cancel(): void {
    this.#cancelSlice?.();
    this.#cancelSlice = undefined;
  }

  #wait(ms: number): void {
    const slice = Math.min(ms, SLICE_MS);
    const began = this.#clock.now();
    this.#cancelSlice = this.#clock.schedule(() => {
      this.#cancelSlice = undefined;
      const now = this.#clock.now();
      const lateness = now - began - slice;
      if (now - began > FREEZE_MS) this.#countsFrom = Math.min(now, this.#countsFrom + now - began);
      const remaining = this.#countsFrom + this.#ms - now;
      if (remaining > 0) return this.#wait(remaining);
      if (lateness <= BUSY_MS || this.#hasCaughtUp) return this.#onExpire();
      this.#hasCaughtUp = true;
      this.#wait(CATCH_UP_MS);
    }, slice);
  }
}

/** Waits for the first of the events, or for `ms`. Says whether an event came in time. */
export async function within(clock: Clock, ms: number, ...events: Promise<unknown>[]): Promise<boolean> {
  const expired = defer<boolean>();
  const timer = new Timer(clock, ms, () => expired.resolve(false));
  for (const event of events) void event.then(() => expired.resolve(true));
  const inTime = await expired.promise;
  timer.cancel();
  return inTime;
}
