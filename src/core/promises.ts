export interface Deferred<T = void> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
  readonly reject: (reason: unknown) => void;
}

/** `Promise.withResolvers`, which the oldest supported runtime lacks. */
export function defer<T = void>(): Deferred<T> {
  let resolve!: (value: T) => void;
  let reject!: (reason: unknown) => void;
  const promise = new Promise<T>((onValue, onError) => {
    resolve = onValue;
    reject = onError;
  });
  return { promise, resolve, reject };
}

/** A condition variable: `notify` wakes all who wait just then. */
export class Condition {
  #next: Deferred | null = null;

  wait(): Promise<void> {
    return (this.#next ??= defer()).promise;
  }

  notify(): void {
    this.#next?.resolve();
    this.#next = null;
  }
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as { then?: unknown } | null | undefined)?.then === "function";
}

export function ignore(): void {}

/** The same promise, which may now be left unawaited without an unhandled rejection. */
export function optional<T>(promise: Promise<T>): Promise<T> {
  promise.catch(ignore);
  return promise;
}
