import { Buffer } from "node:buffer";
import type { Bytes } from "../../../core/backend.ts";

/** The bytes that wait to be written. */
export class WriteBuffer {
  length = 0;
  #bytes: Bytes = new Uint8Array(0);
  /** What was last taken. Fresh memory for each write would cost more than the copying does. */
  #taken: Bytes = new Uint8Array(0);

  add(text: string): void {
    const bytes = Buffer.from(text);
    this.reserve(bytes.length).set(bytes, this.length);
    this.length += bytes.length;
  }

  /** Gives the memory itself, with room for `more` bytes after `length`. */
  reserve(more: number): Uint8Array {
    if (this.length + more <= this.#bytes.length) return this.#bytes;
    const larger = new Uint8Array(2 * (this.length + more));
    larger.set(this.#bytes.subarray(0, this.length));
    return this.#bytes = larger;
  }

  /** The bytes stay as they are until the next `take`. */
  take(): Bytes {
    const taken = this.#bytes.subarray(0, this.length);
    [this.#bytes, this.#taken, this.length] = [this.#taken, this.#bytes, 0];
    return taken;
  }
}
