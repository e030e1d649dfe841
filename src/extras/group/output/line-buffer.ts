import { Buffer } from "node:buffer";
import type { Bytes } from "../../../core/backend.ts";

const LF = 10;

/** The bytes that wait to be written. */
export class LineBuffer {
  length = 0;
  #bytes: Bytes = new Uint8Array(0);
  /** What was last taken. Fresh memory for each write would cost more than the copying does. */
  #taken: Bytes = new Uint8Array(0);

  add(text: string): void {
    const bytes = Buffer.from(text);
    this.#reserve(this.length + bytes.length).set(bytes, this.length);
    this.length += bytes.length;
  }

  /** Adds each of the lines, which end in LF, behind the prefix. */
  addLines(prefix: Uint8Array, lines: Uint8Array): void {
    for (let from = 0; from < lines.length;) {
      const room = this.#reserve(this.length + prefix.length + lines.length - from);
      from = this.#copyLines(prefix, lines, from, room);
    }
  }

  /** The bytes stay as they are until the next `take`. */
  take(): Bytes {
    const taken = this.#bytes.subarray(0, this.length);
    [this.#bytes, this.#taken, this.length] = [this.#taken, this.#bytes, 0];
    return taken;
  }

  /** Goes on while the rest is sure to fit, and says how far it came. A call to copy each line would be slower. */
  #copyLines(prefix: Uint8Array, lines: Uint8Array, from: number, room: Uint8Array): number {
    let to = this.length;
    while (from < lines.length && to + prefix.length + lines.length - from <= room.length) {
      for (let at = 0; at < prefix.length; at++) room[to++] = prefix[at] as number;
      while ((room[to++] = lines[from++] ?? LF) !== LF);
    }
    this.length = to;
    return from;
  }

  #reserve(size: number): Uint8Array {
    if (size <= this.#bytes.length) return this.#bytes;
    const larger = new Uint8Array(2 * size);
    larger.set(this.#bytes.subarray(0, this.length));
    return this.#bytes = larger;
  }
}
