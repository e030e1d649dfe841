import type { Overflow } from "../plan/options.ts";
import { concatBytes, NO_BYTES } from "./bytes.ts";
import { partialLength, wholeLength } from "./characters.ts";

/** A part of a stream: `head`, then `dropped` bytes that are gone, then `tail`. The arrays are borrowed. */
export interface Excerpt {
  readonly head: Uint8Array;
  readonly dropped: number;
  readonly tail: Uint8Array;
}

/** How much of a limit goes to each end of a stream. */
export function splitLimit(limit: number, overflow: Overflow): [head: number, tail: number] {
  const tail = overflow === "tail" ? limit : overflow === "ends" ? Math.floor(limit / 2) : 0;
  return [limit - tail, tail];
}

/** Keeps a bounded part of a stream: its head, its tail, or half of each. */
export class OutputStore {
  readonly #encoding: string;
  readonly #headLimit: number;
  readonly #tailLimit: number;
  /** The head, and after it a ring that holds the tail. */
  #buffer: Uint8Array = NO_BYTES;
  #seen = 0;

  constructor(limit: number, overflow: Overflow, encoding: string) {
    this.#encoding = encoding;
    [this.#headLimit, this.#tailLimit] = splitLimit(limit, overflow);
  }

  get seen(): number {
    return this.#seen;
  }

  add(chunk: Uint8Array): void {
    const start = this.#seen;
    const end = this.#seen += chunk.length;
    const limit = this.#headLimit + this.#tailLimit;
    this.#reserve(Math.min(end, limit), start, limit);
    if (end <= limit) return this.#buffer.set(chunk, start);

    if (start < this.#headLimit) this.#buffer.set(chunk.subarray(0, this.#headLimit - start), start);
    for (let offset = Math.max(start, end - this.#tailLimit); offset < end;) {
      const at = this.#place(offset);
      const part = chunk.subarray(offset - start, offset - start + limit - at);
      this.#buffer.set(part, at);
      offset += part.length;
    }
  }

  /** What there is from `offset` on, which must begin a character. A gap is widened to fall between characters. */
  since(offset: number): Excerpt {
    const tailStart = this.#seen - this.#tailLimit;
    if (offset >= tailStart || tailStart <= this.#headLimit) {
      return { head: this.#range(offset), dropped: 0, tail: NO_BYTES };
    }
    const roughHead = this.#buffer.subarray(Math.min(offset, this.#headLimit), this.#headLimit);
    const head = roughHead.subarray(0, wholeLength(roughHead, this.#encoding));
    const tail = this.#fromCharacter(tailStart);
    return { head, dropped: this.#seen - offset - head.length - tail.length, tail };
  }

  /** The last bytes of the stream, at most `count` of them, as far as they were kept. */
  last(count: number): Uint8Array {
    const tailStart = this.#seen - this.#tailLimit;
    const start = Math.max(this.#seen - count, tailStart > this.#headLimit ? tailStart : 0);
    return start === 0 ? this.#range(0) : this.#fromCharacter(start);
  }

  #fromCharacter(offset: number): Uint8Array {
    const bytes = this.#range(offset);
    return bytes.subarray(partialLength(bytes, offset, this.#encoding));
  }

  /** From `offset` to the end, all of which must be kept. */
  #range(offset: number): Uint8Array {
    if (offset >= this.#seen) return NO_BYTES;
    const at = this.#place(offset);
    const first = this.#buffer.subarray(at, at + this.#seen - offset);
    const wrapped = this.#seen - offset - first.length;
    return concatBytes(first, this.#buffer.subarray(this.#headLimit, this.#headLimit + wrapped));
  }

  #place(offset: number): number {
    return offset < this.#headLimit ? offset : this.#headLimit + (offset - this.#headLimit) % this.#tailLimit;
  }

  #reserve(needed: number, used: number, limit: number): void {
    if (needed <= this.#buffer.length) return;
    // The system commits a large block only as it is written, so a wide step costs less than the copies it saves.
    // But it also puts off garbage collection, and a tail is mostly kept while its lines make plenty of garbage.
    const step = this.#buffer.length >= 2 ** 20 && this.#headLimit > 0 ? 64 : 4;
    const grown = new Uint8Array(Math.min(limit, Math.max(needed, this.#buffer.length * step)));
    grown.set(this.#buffer.subarray(0, used));
    this.#buffer = grown;
  }
}
