/** A needle that may be wrapped has this many bytes before its first line break. It is also the widest window. */
export const UNBROKEN_BYTES = 8;
/** A line ending, and the indentation after it. */
const LONGEST_BREAK = 32;
const [LF, CR, SPACE] = [10, 13, 32];
const UNFINISHED = -1;

/**
 * Finds any number of byte strings in one pass, by the method of Wu and Manber: the last bytes under a window as wide as
 * the shortest needle say how far it can move. Where it cannot, a binary search of the needles says which is there.
 */
export class Finder {
  /** Sorted, and as latin1. */
  readonly #needles: readonly string[];
  readonly #wrapped: ReadonlySet<string>;
  readonly #width: number;
  /** How many of the window's last bytes are hashed. Many needles would fill a table of short blocks. */
  readonly #block: number;
  readonly #steps: Uint8Array;

  /** Needles are latin1, and none may be empty. Those in `wrapped` are found across line breaks too. */
  constructor(needles: readonly string[], wrapped: readonly string[] = []) {
    const all = this.#needles = [...new Set([...needles, ...wrapped])].sort();
    this.#wrapped = new Set(wrapped);
    const width = this.#width = all.reduce((least, { length }) => Math.min(least, length), UNBROKEN_BYTES);
    const block = this.#block = all.length > 200 ? Math.min(width, 4) : Math.min(width, 2);
    const steps = this.#steps = new Uint8Array(all.length > 200 ? 2 ** 19 : 2 ** 16).fill(width - block + 1);
    const window = new Uint8Array(width);
    for (const needle of all) {
      for (let last = 0; last < width; last++) {
        window[last] = needle.charCodeAt(last);
        if (last < block - 1) continue;
        const slot = slotOf(window, last, block, steps.length);
        steps[slot] = Math.min(steps[slot] as number, width - 1 - last);
      }
    }
  }

  /**
   * Calls back for the longest match at each place, overlapping ones too, in order. Unless the data `isLast`, it stops
   * where a match may go on past its end. Gives that place, or else the data's length.
   */
  scan(data: Uint8Array, isLast: boolean, found: (start: number, end: number) => void): number {
    for (let start = this.#nextCandidate(data, 0); start < data.length; start = this.#nextCandidate(data, start + 1)) {
      const end = this.#matchEnd(data, start, isLast);
      if (end === UNFINISHED) return start;
      if (end > start) found(start, end);
    }
    return data.length;
  }

  #nextCandidate(data: Uint8Array, from: number): number {
    const [steps, width, block] = [this.#steps, this.#width, this.#block];
    let last = from + width - 1;
    for (let step; last < data.length && (step = steps[slotOf(data, last, block, steps.length)]);) last += step;
    // The steps rule out only the needles that are there whole.
    return Math.max(from, Math.min(last, data.length) - width + 1);
  }

  #matchEnd(data: Uint8Array, start: number, isLast: boolean): number {
    const needles = this.#needles;
    let [low, high, depth, skipped, end] = [0, needles.length, 0, 0, start];
    for (let at = start; low < high; at++) {
      if (needles[low]?.length === depth) {
        end = at;
        if (++low === high) break;
      }
      const byte = data[at];
      if (byte === undefined) return isLast ? end : UNFINISHED;
      const isBreak = byte === LF || byte === CR || (byte === SPACE && skipped > 0);
      if (isBreak && end < at && depth >= UNBROKEN_BYTES && this.#wrapped.has(needles[low] as string)) {
        if (++skipped > LONGEST_BREAK) break;
        continue;
      }
      low = this.#firstFrom(byte, depth, low, high);
      high = this.#firstFrom(byte + 1, depth, low, high);
      [depth, skipped] = [depth + 1, 0];
    }
    return end;
  }

  /** The first of a range of needles that has at least `byte` at that depth. They agree up to there. */
  #firstFrom(byte: number, depth: number, low: number, high: number): number {
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#needles[middle] as string).charCodeAt(depth) < byte) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function slotOf(bytes: Uint8Array, last: number, block: number, slots: number): number {
  const pair = (bytes[last] as number) | (block > 1 ? (bytes[last - 1] as number) << 8 : 0);
  if (block <= 2) return pair;
  const four = pair | (bytes[last - 2] as number) << 16 | (block > 3 ? (bytes[last - 3] as number) << 24 : 0);
  return Math.imul(four, 0x9e3779b1) >>> 13 & (slots - 1);
}
