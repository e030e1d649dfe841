import type { Clock } from "../backend.ts";
import { BUSY_MS, type StallWatch } from "../timer.ts";

/** A pipe that was full gives at least this much. */
const FULL_PIPE = 32 * 1024;

/** Tells whether a child was waiting for the host while the host's event loop was blocked. That time is not the child's. */
export class HostStalls {
  readonly #clock: Clock;
  #bytes = 0;
  #readerMs = 0;
  #pendingTasks = 0;
  #slowTasks = 0;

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

  /** The host does something that the child needs, such as its launch or a write, until the returned function is called. */
  beginTask(): () => void {
    const began = this.#clock.now();
    this.#pendingTasks++;
    return () => {
      this.#pendingTasks--;
      if (this.#clock.now() - began > BUSY_MS) this.#slowTasks++;
    };
  }

  readonly watch: StallWatch = () => {
    const [bytes, readerMs, slowTasks] = [this.#bytes, this.#readerMs, this.#slowTasks];
    return (stallMs) => {
      const wasWaiting = this.#bytes - bytes >= FULL_PIPE || this.#pendingTasks > 0 || this.#slowTasks > slowTasks;
      return wasWaiting ? Math.max(0, stallMs - (this.#readerMs - readerMs)) : 0;
    };
  };
}
