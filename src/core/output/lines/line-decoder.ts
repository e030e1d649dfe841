import { Buffer } from "node:buffer";
import { StreamDecoder } from "../characters.ts";
import { stripEscapes } from "../escapes.ts";

export interface LineRules {
  readonly encoding: string;
  readonly lineLimit: number;
  readonly splitOnCR: boolean;
}

const CR = 13;

/** The lines that one chunk finished. Each is cut only when it is asked for, so that it can die young. */
export class LineBatch {
  /** The start of the first line, from earlier chunks. */
  readonly #prefix: string;
  readonly #text: string;
  readonly #end: number;
  #at = 0;

  /** The lines are those of `text` up to `end`, each with LF or CRLF after it. */
  constructor(prefix: string = "", text: string = "", end: number = text.length) {
    this.#prefix = prefix;
    this.#text = text;
    this.#end = end;
  }

  get isEmpty(): boolean {
    return this.#at >= this.#end;
  }

  /** Only while it is not empty. */
  take(): string {
    const at = this.#at;
    const ending = this.#text.indexOf("\n", at);
    this.#at = ending + 1;
    const line = this.#text.slice(at, ending > at && this.#text.charCodeAt(ending - 1) === CR ? ending - 1 : ending);
    return at === 0 ? this.#prefix + line : line;
  }

  /** Where the first line of more than `limit` bytes begins, or -1. It uses the batch up. */
  findLonger(limit: number): number {
    for (let at = this.#at; !this.isEmpty; at = this.#at) if (Buffer.byteLength(this.take()) > limit) return at;
    return -1;
  }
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
  /** The unfinished line is drawn as progress bars are that put their CR first. Only the next drawing will end it. */
  #isDrawing = false;
  /** It has been given already, as it stands. */
  #isGiven = false;

  constructor(rules: LineRules, atStart: boolean = true) {
    this.#rules = rules;
    this.#decoder = new StreamDecoder(rules.encoding, atStart);
  }

  write(chunk: Uint8Array): LineBatch {
    return this.#split(this.#decoder.write(chunk));
  }

  end(): LineBatch {
    // All that a decoder can have left is a broken character.
    this.#split(this.#decoder.end());
    this.overflowed ||= this.#unfinishedSize > this.#rules.lineLimit;
    return this.#giveUnfinished();
  }

  /** The drawing that a quiet stream ends in. If it is added to later, it comes again whole. */
  quiet(): LineBatch {
    return this.#isDrawing ? this.#giveUnfinished() : new LineBatch();
  }

  #giveUnfinished(): LineBatch {
    if (this.#unfinished === "" || this.#isGiven || this.overflowed) return new LineBatch();
    this.#isGiven = true;
    return new LineBatch(this.#unfinished, "\n");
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

  #split(chunkText: string): LineBatch {
    if (chunkText === "" || this.overflowed) return new LineBatch();
    const { lineLimit, splitOnCR } = this.#rules;
    let text = chunkText;
    if (this.#afterCR && text.startsWith("\n")) {
      if (splitOnCR) text = text.slice(1);
      else this.#unfinished = this.#unfinished.slice(0, -1);
    }
    this.#afterCR = text.endsWith("\r");
    if (splitOnCR) {
      text = text.replace(/\r\n?/g, "\n");
      this.#noteDrawing(chunkText);
    }
    if (this.#isGiven) text = this.#afterGivenLine(text);

    const [prefix, end] = [this.#unfinished, text.lastIndexOf("\n") + 1];
    const rest = text.slice(end);
    if (end > 0) {
      // A character takes three bytes at most, so most chunks need no measuring.
      const mayOverflow = this.#unfinishedSize + end * 3 > lineLimit;
      const tooLongAt = mayOverflow ? new LineBatch(prefix, text, end).findLonger(lineLimit) : -1;
      this.keepOnly("");
      this.overflowed = tooLongAt >= 0;
      if (this.overflowed) return new LineBatch(prefix, text, tooLongAt);
    }
    this.#unfinishedSize += Buffer.byteLength(rest);
    // A final CR may yet turn out to be half of the line's ending.
    this.overflowed = this.#unfinishedSize > lineLimit + (this.#afterCR ? 1 : 0);
    this.#unfinished = this.overflowed ? "" : this.#unfinished + rest;
    return new LineBatch(prefix, text, end);
  }

  /** A line that has been given is not given again, unless text is added to it. */
  #afterGivenLine(text: string): string {
    const ending = text.indexOf("\n");
    this.#isGiven = stripEscapes(ending < 0 ? text : text.slice(0, ending)) === "";
    if (!this.#isGiven || ending < 0) return text;
    this.#isGiven = false;
    this.keepOnly("");
    return text.slice(ending + 1);
  }

  #noteDrawing(chunkText: string): void {
    const lineStart = chunkText.lastIndexOf("\n") + 1;
    const firstCR = chunkText.indexOf("\r", lineStart);
    if (lineStart > 0) this.#isDrawing = false;
    this.#isDrawing ||= firstCR >= 0 && stripEscapes(chunkText.slice(lineStart, firstCR)) === "";
  }
}
