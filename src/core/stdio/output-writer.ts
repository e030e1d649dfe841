import type { Bytes, StreamName } from "../backend.ts";
import { quote, supervisionFailure } from "../fault.ts";
import { copyBytes } from "../output/bytes.ts";
import type { ChannelOwner } from "../output/channel.ts";
import type { Observer } from "../output/observer.ts";
import type { Route } from "../plan/routes.ts";
import { formatSize } from "../plan/units.ts";

/** Once the signal aborts, a write that waits for a reader may be given up. */
export type Write = (bytes: Bytes, signal: AbortSignal) => Promise<void>;

/** Writes an output to its file, the caller's stream or the host's own. One write must settle before the next. */
export class OutputWriter implements Observer {
  /** Bytes that got there. */
  written = 0;
  isBusy = false;
  /** Settles when the last write is over. */
  idle: Promise<void> = Promise.resolve();
  readonly #write: Write;
  readonly #stream: StreamName;
  readonly #route: Route;
  readonly #owner: ChannelOwner;
  readonly #abandoned: AbortController = new AbortController();
  #isOff = false;

  constructor(write: Write, stream: StreamName, route: Route, owner: ChannelOwner) {
    this.#write = write;
    this.#stream = stream;
    this.#route = route;
    this.#owner = owner;
  }

  write(chunk: Uint8Array): void | Promise<void> {
    if (this.#isOff) return;
    const { file, isStreamed, writeLimit: limit } = this.#route;
    const bytes = copyBytes(limit ? chunk.subarray(0, limit.bytes - this.written) : chunk);
    if (limit && bytes.length < chunk.length) {
      this.#isOff = true;
      const whose = file ? "its file's" : "the output";
      const message = `Command wrote more to ${this.#stream} than ${whose} limit of ${formatSize(limit.bytes)}`;
      if (limit.kills) this.#owner.interrupt({ status: "output-limit", message });
    }
    this.isBusy = true;
    // A stream may take the bytes away from us.
    const { length } = bytes;
    return this.idle = this.#write(bytes, this.#abandoned.signal).then(() => {
      this.isBusy = false;
      if (!this.#abandoned.signal.aborted) this.written += length;
    }, (error: unknown) => {
      this.isBusy = false;
      this.#isOff = true;
      const target = file ? quote(file.path) : isStreamed ? "its stream" : `the host's ${this.#stream}`;
      this.#owner.interrupt(supervisionFailure("output-failed", `Could not write ${this.#stream} to ${target}`, error));
    });
  }

  end(): void {}

  abandon(): void {
    this.#isOff = true;
    this.#abandoned.abort();
  }
}
