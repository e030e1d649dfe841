import { Condition } from "../promises.ts";
import type { Adopted } from "../supervise/adopted.ts";
import type { Termination } from "../supervise/outcome.ts";

/** What closing a runner has to stop: its calls that are under way, and the leftovers that they have adopted. */
export class LiveRuns {
  readonly #stops: Set<() => void> = new Set();
  readonly #changed: Condition = new Condition();
  #isClosed = false;
  #hasSurvivor = false;

  refuseIfClosed(): void {
    if (this.#isClosed) throw new Error("The runner is closed, and takes no more calls");
  }

  /** Lists something until the returned function is called. That takes how it ended, if no call will report it. */
  add(stop: () => void): (termination?: Termination) => void {
    this.#stops.add(stop);
    if (this.#isClosed) stop();
    return (termination) => {
      this.#hasSurvivor ||= termination === "unconfirmed";
      this.#stops.delete(stop);
      this.#changed.notify();
    };
  }

  adopt(adopted: Adopted): void {
    void adopted.ended.then(this.add(() => adopted.stop()));
  }

  async close(): Promise<void> {
    if (!this.#isClosed) {
      this.#isClosed = true;
      for (const stop of [...this.#stops]) stop();
    }
    while (this.#stops.size > 0) await this.#changed.wait();
    if (this.#hasSurvivor) throw new Error("An adopted process was still alive after SIGKILL");
  }
}
