import { Buffer } from "node:buffer";
import type { StreamName } from "../backend.ts";
import type { Interruption } from "../fault.ts";
import { formatSize } from "../plan/units.ts";
import { StreamDecoder } from "./characters.ts";

export interface LineRules {
  readonly encoding: string;
  readonly lineLimit: number;
  readonly splitOnCR: boolean;
}

/** Turns chunks into lines, the same however the bytes were chunked. A line's size is that of its UTF-8 form. */
export class LineDecoder {
  /** A line was over the limit. Those before it were given, and no more will be. */
  overflowed = false;
  readonly #rules: LineRules;
  readonly #decoder: StreamDecoder;
  #unfinished = "";
  #unfinishedSize = 0;
  #afterCR = false;

  constructor(rules: LineRules, atStart: boolean = true) {
    this.#rules = rules;
    this.#decoder = new StreamDecoder(rules.encoding, atStart);
  }

  write(chunk: Uint8Array): string[] {
    return this.overflowed ? [] : this.#split(this.#decoder.write(chunk));
  }

  end(): string[] {
    const lines = this.overflowed ? [] : this.#split(this.#decoder.end());
    this.overflowed ||= this.#unfinishedSize > this.#rules.lineLimit;
    if (this.#unfinished !== "" && !this.overflowed) lines.push(this.#unfinished);
    return lines;
  }

  /** The line that has begun and not ended. */
  get unfinished(): { readonly text: string; readonly size: number } {
    return { text: this.#unfinished, size: this.#unfinishedSize };
  }

  /** Forgets all of the unfinished line but `rest`, its end. */
  keepOnly(rest: string): void {
    this.#unfinished = rest;
    this.#unfinishedSize = Buffer.byteLength(rest);
  }

  #split(chunkText: string): string[] {
    if (chunkText === "") return [];
    const { lineLimit, splitOnCR } = this.#rules;
    let text = chunkText;
    if (this.#afterCR && text.startsWith("\n")) {
      if (splitOnCR) text = text.slice(1);
      else this.#unfinished = this.#unfinished.slice(0, -1);
    }
    this.#afterCR = text.endsWith("\r");
    if (text.includes("\r")) text = text.replace(splitOnCR ? /\r\n?/g : /\r\n/g, "\n");

    const lines = text.split("\n");
    const rest = lines.pop() ?? "";
    if (lines.length > 0) {
      lines[0] = this.#unfinished + lines[0];
      // A character takes three bytes at most, so most chunks need no measuring.
      const mayOverflow = this.#unfinishedSize + text.length * 3 > lineLimit;
      const tooLong = mayOverflow ? lines.findIndex((line) => Buffer.byteLength(line) > lineLimit) : -1;
      this.#unfinished = "";
      this.#unfinishedSize = 0;
      this.overflowed = tooLong >= 0;
      if (this.overflowed) return lines.slice(0, tooLong);
    }
    this.#unfinishedSize += Buffer.byteLength(rest);
    // A final CR may yet turn out to be half of the line's ending.
    this.overflowed = this.#unfinishedSize > lineLimit + (this.#afterCR ? 1 : 0);
    this.#unfinished = this.overflowed ? "" : this.#unfinished + rest;
    return lines;
  }
}

export function lineTooLong(stream: StreamName, { lineLimit }: LineRules): Interruption {
  const message = `A line of ${stream} was longer than the lineLimit of ${formatSize(lineLimit)}`;
  return { status: "output-limit", code: "line-too-long", message };
}
