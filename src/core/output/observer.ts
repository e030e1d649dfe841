import type { StreamName } from "../backend.ts";
import type { DisableReason } from "../plan/options.ts";
import { defer, type Deferred } from "../promises.ts";
import { copyBytes } from "./bytes.ts";

/** Whatever sees a stream as it passes. Its methods never throw, and its promises never reject. */
export interface Observer {
  /** The chunk is borrowed. A promise asks for a pause, which may be overridden: then more comes regardless. */
  write(chunk: Uint8Array, timeMs: number): void | Promise<void>;
  /** Nothing has come for a moment, so an unfinished drawing is all there is for now. */
  quiet?(): void | Promise<void>;
  /** The run waits for a returned promise. */
  end(reason: DisableReason, timeMs: number): void | Promise<void>;
  /** The run waits no longer, so whatever is still queued must be forgotten. */
  abandon?(): void;
}

export type Observers = Readonly<Record<StreamName, readonly Observer[]>>;

/** Makes sure that an observer is not called again while its last promise is pending. */
export class Serialized implements Observer {
  readonly #inner: Observer;
  #waiting: (() => void | Promise<void>)[] = [];
  #caughtUp: Deferred | null = null;
  #abandoned = false;

  constructor(inner: Observer) {
    this.#inner = inner;
  }

  write(chunk: Uint8Array, timeMs: number): void | Promise<void> {
    if (!this.#caughtUp) return this.#follow(this.#inner.write(chunk, timeMs));
    const kept = copyBytes(chunk);
    this.#waiting.push(() => this.#inner.write(kept, timeMs));
    return this.#caughtUp.promise;
  }

  quiet(): void | Promise<void> {
    return this.#inTurn(() => this.#inner.quiet?.());
  }

  end(reason: DisableReason, timeMs: number): void | Promise<void> {
    return this.#inTurn(() => this.#inner.end(reason, timeMs));
  }

  abandon(): void {
    this.#abandoned = true;
    this.#inner.abandon?.();
  }

  #inTurn(step: () => void | Promise<void>): void | Promise<void> {
    if (!this.#caughtUp) return this.#follow(step());
    this.#waiting.push(step);
    return this.#caughtUp.promise;
  }

  #follow(pending: void | Promise<void>): void | Promise<void> {
    if (!pending) return;
    const caughtUp = this.#caughtUp = defer();
    void this.#catchUp(pending).then(caughtUp.resolve);
    return caughtUp.promise;
  }

  async #catchUp(pending: Promise<void>): Promise<void> {
    await pending;
    while (this.#waiting.length > 0) {
      for (const step of this.#waiting.splice(0)) if (!this.#abandoned) await step();
    }
    this.#caughtUp = null;
  }
}
