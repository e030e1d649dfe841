import { Condition } from "../../promises.ts";

/** Items that came together. */
export interface Batch<T> {
  readonly isEmpty: boolean;
  /** Only while it is not empty. */
  take(): T;
}

export function takeOne<T>(batch: Batch<T>): T {
  return batch.take();
}

export function takeAll<T>(batch: Batch<T>): T[] {
  const items: T[] = [];
  while (!batch.isEmpty) items.push(batch.take());
  return items;
}

/** What a feed's owner does when the loop over it ends. */
export interface FeedHooks {
  /** Called when the loop asks for its first item. */
  begin?(): void;
  /** Called after the last item. What it throws, the loop throws. */
  finish?(): void | Promise<unknown>;
  /** Called when the loop is left early. */
  leave(): void | Promise<unknown>;
}

/** Enough to keep the producer busy while the loop works through a batch. */
const HIGH_WATER_BYTES = 128 * 1024;
const LEAST_BATCH_COST = 256;
const DONE: IteratorReturnResult<undefined> = Object.freeze({ value: undefined, done: true });

/** A queue that is filled in batches and read by `for await`. It is written by hand, at half a generator's cost. */
export class Feed<T> implements AsyncIterableIterator<T> {
  readonly #hooks: FeedHooks;
  #batch: Batch<T> | null = null;
  #queue: { readonly items: Batch<T>; readonly cost: number }[] = [];
  #queuedCost = 0;
  readonly #room: Condition = new Condition();
  readonly #pushed: Condition = new Condition();
  readonly #caughtUp: Condition = new Condition();
  #refilling: Promise<unknown> | null = null;
  #state: "open" | "ended" | "done" = "open";
  #hasBegun = false;
  #isTooLate: (() => boolean) | null = null;

  constructor(hooks: FeedHooks) {
    this.#hooks = hooks;
  }

  /** Gives a promise when the loop is behind, which resolves once it has caught up. */
  push(items: Batch<T>, bytes: number): void | Promise<void> {
    if (items.isEmpty || this.#state === "done") return;
    const cost = Math.max(bytes, LEAST_BATCH_COST);
    this.#queue.push({ items, cost });
    this.#queuedCost += cost;
    this.#pushed.notify();
    if (this.#queuedCost >= HIGH_WATER_BYTES) return this.#room.wait();
  }

  /** No more will be pushed. */
  end(): void {
    if (this.#state !== "done") this.#state = "ended";
    this.#pushed.notify();
  }

  /** Resolves when the loop has taken everything so far, or has been left. */
  caughtUp(): void | Promise<void> {
    if (this.#state !== "done" && (this.#queue.length > 0 || !this.#refilling)) return this.#caughtUp.wait();
  }

  /** Forgets what the loop has not taken yet, once it asks for an item and the condition holds. */
  discardWhen(condition: () => boolean): void {
    this.#isTooLate = condition;
  }

  next(): Promise<IteratorResult<T, undefined>> {
    return this.#step(takeOne);
  }

  /** The same items, in arrays of those that came together. */
  batches(): AsyncIterableIterator<T[]> {
    const batches: AsyncIterableIterator<T[]> = {
      next: () => this.#step(takeAll),
      return: () => this.return(),
      [Symbol.asyncIterator]: () => batches,
    };
    return batches;
  }

  async return(): Promise<IteratorReturnResult<undefined>> {
    if (this.#state === "done") return DONE;
    this.#state = "done";
    this.#caughtUp.notify();
    this.#discard();
    this.#pushed.notify();
    await this.#hooks.leave();
    return DONE;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #step<Value>(take: (batch: Batch<T>) => Value): Promise<IteratorResult<Value, undefined>> {
    if (this.#isTooLate?.()) this.#discard();
    const batch = this.#batch;
    return batch === null || batch.isEmpty
      ? this.#stepLater(take)
      : Promise.resolve({ value: take(batch), done: false });
  }

  #stepLater<Value>(take: (batch: Batch<T>) => Value): Promise<IteratorResult<Value, undefined>> {
    return this.#refilling?.then(() => this.#step(take), () => DONE) ?? (this.#refilling = this.#refill(take));
  }

  async #refill<Value>(take: (batch: Batch<T>) => Value): Promise<IteratorResult<Value, undefined>> {
    if (!this.#hasBegun && this.#state !== "done") this.#hooks.begin?.();
    this.#hasBegun = true;
    try {
      // Lets the caller record this refill before it can end.
      await undefined;
      while (this.#queue.length === 0 && this.#state === "open") {
        this.#caughtUp.notify();
        await this.#pushed.wait();
      }
      const batch = this.#queue.shift();
      if (batch) {
        this.#queuedCost -= batch.cost;
        if (this.#queuedCost < HIGH_WATER_BYTES) this.#room.notify();
        this.#batch = batch.items;
        return { value: take(batch.items), done: false };
      }
      if (this.#state === "done") return DONE;
      this.#state = "done";
      this.#batch = null;
      await this.#hooks.finish?.();
      return DONE;
    } finally {
      this.#refilling = null;
    }
  }

  #discard(): void {
    this.#batch = null;
    this.#queue = [];
    this.#room.notify();
  }
}
