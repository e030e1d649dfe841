import { Buffer } from "node:buffer";
import { concatBytes, copyBytes, NO_BYTES } from "./bytes.ts";

/** Encodings in which only the bytes before a given one can tell whether it starts a character. */
const DOUBLE_BYTE = /^(gbk|gb18030|big5|euc-jp|euc-kr|shift_jis)$/;

/** In all of those, a byte below this is a character by itself. */
const FIRST_TRAIL_BYTE = 0x30;

function isDoubleByte(encoding: string): boolean {
  return DOUBLE_BYTE.test(encoding);
}

/** Decodes whole characters. A byte order mark is dropped only `atStart` of the stream. */
export function decode(bytes: Uint8Array, encoding: string, atStart: boolean): string {
  if (bytes.length === 0) return "";
  if (encoding === "utf-8") {
    // For one large piece, this is faster than a TextDecoder and needs less memory.
    const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
    return atStart ? withoutByteOrderMark(text) : text;
  }
  // Streaming is the one mode in which every supported runtime decodes latin1 correctly.
  const decoder = new TextDecoder(encoding, { ignoreBOM: !atStart });
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}

const bytesByCharacter = new Map<string, Map<string, number[]>>();

/** The platform encodes only UTF-8 and UTF-16, so other encodings are found by decoding. Empty if there is no form. */
export function encode(text: string, encoding: string): Uint8Array {
  if (encoding === "utf-16le") return Buffer.from(text, "utf16le");
  if (encoding === "utf-16be") return Buffer.from(text, "utf16le").swap16();
  if (encoding === "utf-8" || Buffer.byteLength(text) === text.length) return Buffer.from(text);
  const forms = bytesByCharacter.get(encoding) ?? new Map<string, number[]>();
  const learn = (...bytes: number[]): unknown => forms.set(decode(Uint8Array.from(bytes), encoding, false), bytes);
  for (let lead = 0xff; lead >= 0 && !bytesByCharacter.has(encoding); lead--) {
    learn(lead);
    if (lead > 0x80 && isDoubleByte(encoding)) { for (let trail = 0x40; trail < 0xff; trail++) learn(lead, trail); }
  }
  bytesByCharacter.set(encoding, forms);
  const characters = [...text];
  return Uint8Array.from(
    characters.every((one) => forms.has(one)) ? characters.flatMap((one) => forms.get(one) ?? []) : [],
  );
}

/** How many of the bytes, which begin with a whole character, are whole characters. */
export function wholeLength(bytes: Uint8Array, encoding: string): number {
  const { length } = bytes;
  if (encoding === "utf-8") {
    for (let back = 1; back <= Math.min(3, length); back++) {
      const byte = bytes[length - back] ?? 0;
      if (isContinuation(byte)) continue;
      const needed = byte > 0xf4 ? 1 : byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc2 ? 2 : 1;
      return needed > back ? length - back : length;
    }
    return length;
  }
  if (encoding.startsWith("utf-16")) {
    const even = length - length % 2;
    return even > 0 && surrogateAt(bytes, even - 2, encoding) === "high" ? even - 2 : even;
  }
  return isDoubleByte(encoding) ? lastCharacterEnd(bytes, encoding) : length;
}

/** How many of the bytes, which lie at `offset` in their stream, belong to a character that began before them. */
export function partialLength(bytes: Uint8Array, offset: number, encoding: string): number {
  if (encoding === "utf-8") {
    let skip = 0;
    while (skip < 3 && isContinuation(bytes[skip] ?? 0)) skip++;
    return skip;
  }
  if (encoding.startsWith("utf-16")) {
    const odd = offset % 2;
    return Math.min(bytes.length, surrogateAt(bytes, odd, encoding) === "low" ? odd + 2 : odd);
  }
  return isDoubleByte(encoding) ? Math.max(0, bytes.findIndex((byte) => byte < FIRST_TRAIL_BYTE)) : 0;
}

function isContinuation(byte: number): boolean {
  return (byte & 0xc0) === 0x80;
}

function surrogateAt(bytes: Uint8Array, at: number, encoding: string): "high" | "low" | null {
  const top = (bytes[encoding === "utf-16le" ? at + 1 : at] ?? 0) & 0xfc;
  return top === 0xd8 ? "high" : top === 0xdc ? "low" : null;
}

/** Asks the decoder itself after which byte it last had a character to give. */
function lastCharacterEnd(bytes: Uint8Array, encoding: string): number {
  const sure = bytes.findLastIndex((byte) => byte < FIRST_TRAIL_BYTE) + 1;
  const first = Math.max(sure, bytes.length - 4);
  const decoder = new TextDecoder(encoding);
  decoder.decode(bytes.subarray(sure, first), { stream: true });
  let end = first;
  for (let at = first; at < bytes.length; at++) {
    if (decoder.decode(bytes.subarray(at, at + 1), { stream: true })) end = at + 1;
  }
  return end;
}

/** Cuts a stream's chunks at whole characters, and holds the start of a split one over for the next. */
export class WholeCharacters {
  readonly #encoding: string;
  #partial: Uint8Array = NO_BYTES;

  constructor(encoding: string) {
    this.#encoding = encoding;
  }

  take(chunk: Uint8Array, isLast: boolean = false): Uint8Array {
    const bytes = concatBytes(this.#partial, chunk);
    const whole = isLast ? bytes.length : wholeLength(bytes, this.#encoding);
    this.#partial = whole < bytes.length ? copyBytes(bytes.subarray(whole)) : NO_BYTES;
    return bytes.subarray(0, whole);
  }
}

/** Decodes a stream chunk by chunk. */
export class StreamDecoder {
  readonly #decoder: TextDecoder;
  readonly #isUtf8: boolean;
  #dropsByteOrderMark: boolean;
  /** For UTF-8, streaming takes up to three times as long, and to join strings would slow every later search on Bun. */
  readonly #utf8: WholeCharacters = new WholeCharacters("utf-8");

  constructor(encoding: string, atStart: boolean = true) {
    this.#isUtf8 = textEncoding(encoding) === "utf-8";
    this.#decoder = new TextDecoder(textEncoding(encoding), { ignoreBOM: this.#isUtf8 || !atStart });
    this.#dropsByteOrderMark = this.#isUtf8 && atStart;
  }

  write(chunk: Uint8Array): string {
    const text = this.#isUtf8
      ? this.#decoder.decode(this.#utf8.take(chunk))
      : this.#decoder.decode(chunk, { stream: true });
    if (!this.#dropsByteOrderMark || text === "") return text;
    this.#dropsByteOrderMark = false;
    return withoutByteOrderMark(text);
  }

  end(): string {
    return this.#decoder.decode(this.#utf8.take(NO_BYTES, true));
  }
}

function withoutByteOrderMark(text: string): string {
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}

/** The encoding in which to read a stream where text is needed: lines, prompts and messages. */
export function textEncoding(encoding: string): string {
  return encoding === "bytes" ? "utf-8" : encoding;
}
