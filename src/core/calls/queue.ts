import { defer, ignore } from "../promises.ts";
import type { Deadlines } from "../supervise/deadlines.ts";

/** Lets a fixed number of calls run at once, and the rest in their order. */
export class Queue {
  readonly #waiting: Set<() => void> = new Set();
  #free: number;

  constructor(concurrency: number) {
    this.#free = concurrency;
  }

  /** Does the work in its turn. A call that is cancelled meanwhile skips the queue, since it will start nothing. */
  async run<T>(deadlines: Deadlines, work: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else if (!await this.#awaitTurn(deadlines)) return await work();
    try {
      return await work();
    } finally {
      this.#passOn();
    }
  }

  async #awaitTurn(deadlines: Deadlines): Promise<boolean> {
    const turn = defer<boolean>();
    const admit = (): void => turn.resolve(true);
    this.#waiting.add(admit);
    const unbind = deadlines.bind({
      interrupt: () => this.#waiting.delete(admit) && turn.resolve(false),
      hurry: ignore,
    });
    const hasTurn = await turn.promise;
    unbind();
    return hasTurn;
  }

  #passOn(): void {
    const [next] = this.#waiting;
    if (!next) return void this.#free++;
    this.#waiting.delete(next);
    next();
  }
}
