import type { Clock } from "./backend.ts";
import { defer } from "./promises.ts";

export interface HostClock extends Clock {
  /** Whether Ctrl-Z has paused the host and its children since that time. */
  wasSuspendedSince?(time: number): boolean;
}

/** Called at the start of a wait. If the host then stalls, the function that it gave says how much of that is free. */
export type StallWatch = () => (stallMs: number) => number;

/** For a wait on news, which a blocked host cannot hear. */
export const EXCUSE_STALLS: StallWatch = () => (stallMs) => stallMs;

/** A long wait is made of short ones. That shows a stall for what it is, and no platform timer overflows. */
const SLICES = 10;
const [SHORTEST_SLICE_MS, LONGEST_SLICE_MS] = [100, 1000];
/** A slice that is later than this was not spent running: the machine slept, or the host was suspended. */
const FREEZE_MS = 30_000;
/** After a slice that is later than this, output and exits from before the deadline may still be waiting to be read. */
export const BUSY_MS = 20;
/**
 * On a busy machine, a write that goes through another thread can take this long to be heard of. A long stall leaves
 * more to catch up on, so it is followed by a tenth of its length, and at most by a slice.
 */
const SHORTEST_CATCH_UP_MS = 50;

/** Calls back once the host has been awake for a given time. */
export class Timer {
  readonly #clock: HostClock;
  readonly #ms: number;
  readonly #onExpire: () => void;
  readonly #watchStall: StallWatch | undefined;
  #countsFrom: number;
  #cancelSlice: (() => void) | undefined;

  constructor(clock: HostClock, ms: number, onExpire: () => void, watchStall?: StallWatch) {
    this.#clock = clock;
    this.#ms = ms;
    this.#onExpire = onExpire;
    this.#watchStall = watchStall;
    this.#countsFrom = clock.now();
    if (ms !== Infinity) this.#wait(ms);
  }

  /** Counts from now again. It is cheap enough to call for every chunk. */
  restart(): void {
    this.#countsFrom = this.#clock.now();
    if (!this.#cancelSlice && this.#ms !== Infinity) this.#wait(this.#ms);
  }

  cancel(): void {
    this.#cancelSlice?.();
    this.#cancelSlice = undefined;
  }

  /** A stall is judged one slice later, by `judgeLastStall`, since its cause shows only once I/O has had a turn. */
  #wait(ms: number, judgeLastStall?: () => number): void {
    const clock = this.#clock;
    const fullSlice = Math.min(Math.max(this.#ms / SLICES, SHORTEST_SLICE_MS), LONGEST_SLICE_MS);
    const slice = Math.min(ms, fullSlice);
    const began = clock.now();
    const excuse = this.#watchStall?.();
    this.#cancelSlice = clock.schedule(() => {
      this.#cancelSlice = undefined;
      const now = clock.now();
      const took = now - began;
      const freeMs = (judgeLastStall?.() ?? 0) + (took > FREEZE_MS ? took : 0);
      this.#countsFrom = Math.min(now, this.#countsFrom + freeMs);
      const isLate = took - slice > BUSY_MS;
      // A stall always costs a slice, so that a host which keeps stalling still reaches the deadline.
      const judge = (): number =>
        clock.wasSuspendedSince?.(began) ? took : excuse?.(took - Math.min(fullSlice, this.#ms / 2)) ?? 0;
      const judgeStall = isLate && took <= FREEZE_MS ? judge : undefined;
      const remaining = this.#countsFrom + this.#ms - now;
      if (remaining > 0) return this.#wait(remaining, judgeStall);
      const wasDueBeforeStall = remaining + took <= 0;
      if (!isLate || wasDueBeforeStall) return this.#onExpire();
      this.#wait(Math.max(SHORTEST_CATCH_UP_MS, (took - slice) / SLICES), judgeStall);
    }, slice);
  }
}

/** Waits for the first of the events, or for `ms` in which the host could hear of one. Says whether an event came in time. */
export async function within(clock: Clock, ms: number, ...events: Promise<unknown>[]): Promise<boolean> {
  const expired = defer<boolean>();
  const timer = new Timer(clock, ms, () => expired.resolve(false), EXCUSE_STALLS);
  for (const event of events) void event.then(() => expired.resolve(true));
  const inTime = await expired.promise;
  timer.cancel();
  return inTime;
}
