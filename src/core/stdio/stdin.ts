import { Buffer } from "node:buffer";
import type { ByteSink } from "../backend.ts";
import { codeOf, type Interruption, show, supervisionFailure } from "../fault.ts";
import type { CleanInput, FixedInput, InputStream } from "../plan/settings.ts";
import { formatSize } from "../plan/units.ts";
import { defer, type Deferred, ignore, optional } from "../promises.ts";
import type { System } from "../system.ts";
import { CHUNKS_PER_TURN } from "./sources.ts";

/** The most that a sink is given at once. It is what an empty pipe takes. */
export const LONGEST_WRITE = 64 * 1024;

/** What stdin needs from the run that it belongs to. */
export interface StdinOwner {
  interrupt(reason: Interruption): void;
  hasExited(): boolean;
  /** The child may be waiting for a write, until the returned function is called. */
  beginWrite(): () => void;
}

/** A child's stdin. Writes go in order and count against `inputLimit`, and they fail alike on every backend. */
export class Stdin {
  readonly #sink: ByteSink;
  readonly #limit: number;
  readonly #system: System;
  readonly #owner: StdinOwner;
  /** Each write waits for the one before. */
  #last: Promise<unknown> = Promise.resolve();
  #current: Deferred | null = null;
  #bytes = 0;
  #writes = 0;
  #state: "open" | "failed" | "closing" | "gone" = "open";
  #cancelSource: (() => void) | undefined;

  constructor(sink: ByteSink, limit: number, system: System, owner: StdinOwner) {
    this.#sink = sink;
    this.#limit = limit;
    this.#system = system;
    this.#owner = owner;
  }

  /** Rejects when the child no longer reads. The data must not change meanwhile. */
  write(data: FixedInput["data"], bytes: number = Buffer.byteLength(data)): Promise<void> {
    if (this.#state === "open" && (this.#bytes += bytes) > this.#limit) {
      const message = `The input was larger than the inputLimit of ${formatSize(this.#limit)}`;
      this.#fail({ status: "supervision-failed", code: "input-too-large", message });
      return optional(Promise.reject(new RangeError(message)));
    }
    if (this.#state !== "open") return optional(Promise.reject(closedError()));
    const endWrite = this.#owner.beginWrite();
    const written = this.#last.then(() => this.#sendInSlices(data, endWrite));
    this.#last = written.catch(ignore);
    return written;
  }

  /** Ends the input once all that was written has gone through. */
  async close(): Promise<void> {
    if (this.#state !== "open") return;
    this.#state = "closing";
    await this.#last;
    if (this.#state !== "closing") return;
    this.#state = "gone";
    this.#sink.close();
  }

  /** Writes all of the input, and closes. A child that leaves some unread is within its rights. */
  async feed(input: CleanInput): Promise<void> {
    if (input.bytes !== undefined) return await this.write(input.data, input.bytes).then(() => this.close(), ignore);
    try {
      const chunks = iteratorOf(input.data);
      this.#cancelSource = () => void chunks.return?.().catch(ignore);
      for (let step = await chunks.next(); !step.done; step = await chunks.next()) {
        if (!await this.write(checkChunk(step.value)).then(() => true, () => false)) return;
      }
      this.#cancelSource = undefined;
      await this.close();
    } catch (error) {
      this.sourceFailed(error);
    }
  }

  /** Ends the run and leaves the pipe open, so that the child cannot take a part of its input for the whole. */
  sourceFailed(error: unknown): void {
    if (this.#state === "open") this.#fail(supervisionFailure("input-failed", "The input failed", error));
  }

  /** The run is over. */
  release(): void {
    this.#cancelSource?.();
    this.#cancelSource = undefined;
    this.#current?.reject(closedError());
    if (this.#state !== "gone") this.#sink.abort();
    this.#state = "gone";
  }

  #fail(reason: Interruption): void {
    if (this.#state === "failed" || this.#state === "gone") return;
    this.#state = "failed";
    this.#owner.interrupt(reason);
  }

  /** The end of each slice shows that the child reads. */
  async #sendInSlices(data: FixedInput["data"], endWrite: () => void): Promise<void> {
    for (const slice of slicesOf(data)) {
      await this.#send(slice);
      endWrite();
      endWrite = this.#owner.beginWrite();
    }
  }

  async #send(chunk: Uint8Array): Promise<void> {
    if (++this.#writes % CHUNKS_PER_TURN === 0) await new Promise<void>((resolve) => this.#system.soon(resolve));
    if (this.#state === "gone" || this.#state === "failed") throw closedError();
    if (chunk.length === 0) return;
    const current = this.#current = defer();
    this.#sink.write(chunk).then(current.resolve, (cause: unknown) => {
      current.reject(closedError(cause));
      if (codeOf(cause) === "EPIPE" || this.#owner.hasExited()) this.release();
      else this.#fail(supervisionFailure("input-failed", "Could not write to stdin", cause));
    });
    await current.promise;
  }
}

function closedError(cause?: unknown): Error {
  return new Error("The child's stdin is closed", { cause });
}

/** There is always one, which may be empty. */
function* slicesOf(data: FixedInput["data"]): Generator<Uint8Array> {
  for (let at = 0, end; at === 0 || at < data.length; at = end) {
    end = at + LONGEST_WRITE;
    if (typeof data !== "string") yield data.subarray(at, end);
    else {
      const wouldSplitPair = Number(data.codePointAt(end - 1)) > 0xffff;
      yield* slicesOf(Buffer.from(data.slice(at, wouldSplitPair ? --end : end)));
    }
  }
}

function checkChunk(chunk: unknown): FixedInput["data"] {
  if (chunk instanceof Uint8Array || typeof chunk === "string") return chunk;
  throw new TypeError(`each chunk must be a string or a Uint8Array; got ${show(chunk)}`);
}

/** A stream's own iterator cannot be left while it waits for a chunk, so the stream itself is ended. */
function iteratorOf(input: InputStream): AsyncIterator<unknown> {
  if (!(input instanceof ReadableStream)) {
    const chunks = input[Symbol.asyncIterator]();
    const leave = async (): Promise<IteratorResult<unknown>> => {
      (input as { destroy?(): unknown }).destroy?.();
      return await chunks.return?.() ?? { done: true, value: undefined };
    };
    return { next: () => chunks.next(), return: leave };
  }
  const reader = input.getReader();
  return {
    next: () => reader.read() as Promise<IteratorResult<unknown>>,
    return: () => reader.cancel().then(() => ({ done: true, value: undefined })),
  };
}
