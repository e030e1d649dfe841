import type { Clock } from "../backend.ts";
import { BUSY_MS, type StallWatch } from "../timer.ts";

/** A pipe that was full gives at least this much. */
const FULL_PIPE = 32 * 1024;

/** Tells whether a child was waiting for the host while the host's event loop was blocked. That time is not the child's. */
export class HostStalls {
  readonly #clock: Clock;
  #bytes = 0;
  #readerMs = 0;
  #pendingLaunches = 0;
  /** The time taken by launches and writes that were slow enough to have waited for a stall. */
  #slowTaskMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  onOutput(bytes: number): void {
    this.#bytes += bytes;
  }

  /** A deadline covers the run's own callbacks and loops, so a stall that they cause does count. */
  onReaderTime(ms: number): void {
    this.#readerMs += ms;
  }

  /** The returned function ends the launch. It takes how long the child has been running already. */
  beginLaunch(): (ageMs?: number) => void {
    const began = this.#clock.now();
    this.#pendingLaunches++;
    return (ageMs = 0) => {
      this.#pendingLaunches--;
      this.#endTask(began + ageMs);
    };
  }

  /** The returned function says that the pipe has taken the write. One that stays pending is not being waited for. */
  beginWrite(): () => void {
    const began = this.#clock.now();
    return () => this.#endTask(began);
  }

  readonly watch: StallWatch = () => {
    const [bytes, readerMs, slowTaskMs] = [this.#bytes, this.#readerMs, this.#slowTaskMs];
    return (stallMs) => {
      const wasWaiting = this.#bytes - bytes >= FULL_PIPE || this.#pendingLaunches > 0;
      const waitedMs = wasWaiting ? stallMs : Math.min(stallMs, this.#slowTaskMs - slowTaskMs);
      return Math.max(0, waitedMs - (this.#readerMs - readerMs));
    };
  };

  #endTask(began: number): void {
    const took = this.#clock.now() - began;
    if (took > BUSY_MS) this.#slowTaskMs += took;
  }
}
