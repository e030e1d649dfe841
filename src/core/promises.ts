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

/** A thing that happens again and again, and that anyone may wait for. */
export class Cue {
  #next: Deferred | null = null;

  /** Resolves when it is next given. */
  wait(): Promise<void> {
    return (this.#next ??= defer()).promise;
  }

  give(): void {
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
