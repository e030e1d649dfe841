import { Buffer } from "node:buffer";
import { checkBoolean, checkFields } from "../../plan/checks.ts";
import { checkEncoding } from "../../plan/settings.ts";
import { parseSize, type Size } from "../../plan/units.ts";
import { wholeLength } from "../characters.ts";
import { type LineBatch, LineDecoder } from "./line-decoder.ts";

/** A line, or a fragment of one that is longer than the limit. */
export interface LineRecord {
  /** The text, without a line ending. */
  readonly text: string;
  /** The time of the chunk in which the line began. */
  readonly timeMs: number;
  /** `false` for a fragment: the line goes on in the next record. */
  readonly complete: boolean;
}

/** How a {@link LineSplitter} reads its bytes. */
export interface LineSplitterOptions {
  /** A `TextDecoder` label. By default, `"utf-8"`. */
  readonly encoding?: string | undefined;
  /** The most text in one record, measured as UTF-8. By default, 1 MiB. */
  readonly limit?: Size | undefined;
  /** Also end lines at a lone carriage return. */
  readonly splitOnCR?: boolean | undefined;
}

const LONGEST_CHARACTER = 4;

/**
 * Turns bytes into records of lines in bounded memory, for monitors of your own.
 *
 * @example
 * ```ts
 * import { LineSplitter } from "runleash";
 * const splitter = new LineSplitter({ limit: "4KiB" });
 * splitter.push(new TextEncoder().encode("one\ntw"), 5); // [{ text: "one", timeMs: 5, complete: true }]
 * splitter.end(); // [{ text: "tw", timeMs: 5, complete: true }]
 * ```
 */
export class LineSplitter {
  readonly #decoder: LineDecoder;
  readonly #limit: number;
  #lineTimeMs: number | null = null;

  /** Throws if an option is wrong. */
  constructor(options: LineSplitterOptions = {}) {
    const checks = { encoding: checkEncoding, limit: parseSize, splitOnCR: checkBoolean };
    const { encoding = "utf-8", limit = 2 ** 20, splitOnCR = false } = checkFields(checks, options);
    if (limit < LONGEST_CHARACTER) {
      throw new RangeError(`limit must be at least ${LONGEST_CHARACTER} bytes; got ${limit}`);
    }
    this.#decoder = new LineDecoder({ encoding, splitOnCR, lineLimit: Infinity });
    this.#limit = limit;
  }

  /** Takes a chunk, and gives the records that it finished. */
  push(chunk: Uint8Array, timeMs: number = 0): LineRecord[] {
    const records = this.#recordsOf(this.#decoder.write(chunk), timeMs);
    const { text, size } = this.#decoder.unfinished;
    if (size > 0) this.#lineTimeMs ??= timeMs;
    if (size > this.#limit) {
      // A final CR may yet turn out to be half of the line's ending.
      const ending = text.endsWith("\r") ? "\r" : "";
      const rest = this.#cut(text.slice(0, text.length - ending.length), this.#lineTimeMs ?? timeMs, records);
      this.#decoder.keepOnly(rest + ending);
    }
    return records;
  }

  /** Gives what is left at the end of the stream. */
  end(): LineRecord[] {
    return this.#recordsOf(this.#decoder.end(), 0);
  }

  #recordsOf(lines: LineBatch, chunkTimeMs: number): LineRecord[] {
    const records: LineRecord[] = [];
    while (!lines.isEmpty) {
      const timeMs = this.#lineTimeMs ?? chunkTimeMs;
      this.#lineTimeMs = null;
      records.push({ text: this.#cut(lines.take(), timeMs, records), timeMs, complete: true });
    }
    return records;
  }

  /** Moves fragments to `records` until what is left fits. */
  #cut(line: string, timeMs: number, records: LineRecord[]): string {
    if (line.length * 3 <= this.#limit || Buffer.byteLength(line) <= this.#limit) return line;
    let rest = Buffer.from(line);
    while (rest.length > this.#limit) {
      const length = wholeLength(rest.subarray(0, this.#limit), "utf-8");
      records.push({ text: rest.toString("utf8", 0, length), timeMs, complete: false });
      rest = rest.subarray(length);
    }
    return rest.toString();
  }
}
