const ESC = 0x1b;
/** A longer run of codes is taken for text, which bounds what is held back behind the start of a secret. */
const LONGEST_RUN = 256;
const [UNFINISHED, NO_CODE] = [-1, 0];

/** Where a colour code is in the bytes, and how much text comes before it. */
interface Code {
  readonly start: number;
  readonly end: number;
  readonly textBefore: number;
}

/** Bytes with their colour codes set apart, since `grep --color` and others put those in the middle of a secret. */
export class ColouredBytes {
  /** The bytes without the codes. */
  readonly text: Uint8Array;
  /** Where the bytes end, or an unfinished code begins. */
  readonly #end: number;
  readonly #bytes: Uint8Array;
  readonly #codes: Code[] = [];

  /** `hasCodes` is false for an encoding in which ESC may be half of a character. */
  constructor(bytes: Uint8Array, isLast: boolean, hasCodes: boolean) {
    this.text = this.#bytes = bytes;
    this.#end = bytes.length;
    const first = hasCodes ? bytes.indexOf(ESC) : -1;
    if (first < 0) return;
    const text = new Uint8Array(bytes);
    let [at, length, runStart] = [first, first, first];
    while (at < bytes.length) {
      const end = bytes[at] === ESC ? codeEnd(bytes, at, runStart + LONGEST_RUN) : NO_CODE;
      if (end === UNFINISHED && !isLast) break;
      if (end > NO_CODE) this.#codes.push({ start: at, end: at = end, textBefore: length });
      else {
        text[length++] = bytes[at++] as number;
        runStart = at;
      }
    }
    this.text = text.subarray(0, length);
    this.#end = at;
  }

  /** Where a byte of the text is in the bytes. */
  offsetOf(index: number): number {
    if (index >= this.text.length) return this.#end;
    const code = this.#codes[this.#countWhile(({ textBefore }) => textBefore <= index) - 1];
    return code ? code.end + index - code.textBefore : index;
  }

  /** The codes between two offsets in the bytes. */
  codesIn(from: number, to: number): Uint8Array[] {
    return this.#codes.slice(this.#countWhile(({ start }) => start < from), this.#countWhile(({ end }) => end <= to))
      .map(({ start, end }) => this.#bytes.subarray(start, end));
  }

  #countWhile(holds: (code: Code) => boolean): number {
    let [low, high] = [0, this.#codes.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (holds(this.#codes[middle] as Code)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** The end of `ESC [ … m`, of the `ESC [ K` that grep adds, or of the `ESC ( B` that `tput sgr0` adds. */
function codeEnd(bytes: Uint8Array, start: number, limit: number): number {
  const isCharset = bytes[start + 1] === 0x28;
  for (let at = start + 1; at < limit; at++) {
    const byte = bytes[at];
    if (byte === undefined) return UNFINISHED;
    if (at === start + 1) {
      if (byte !== 0x5b && !isCharset) break;
    } else if (isCharset) return byte === 0x42 ? at + 1 : NO_CODE;
    else if (byte < 0x30 || byte > 0x3b) return byte === 0x6d || byte === 0x4b ? at + 1 : NO_CODE;
  }
  return NO_CODE;
}
