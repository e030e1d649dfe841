const TABLE_SIZE = 4096;
const LONGEST_STEP = 255;

/**
 * Finds any number of byte strings in one pass, by the method of Wu and Manber: the last two bytes under a window as
 * wide as the shortest needle say how far it can move. A search for each needle takes one pass each, and on one
 * runtime goes byte by byte.
 */
export class Finder {
  readonly #needles: readonly Uint8Array[];
  readonly #width: number;
  /** How far before a window's last byte the other byte of its pair is. */
  readonly #back: number;
  readonly #steps: Uint8Array = new Uint8Array(TABLE_SIZE);

  /** There must be a needle, and none may be empty. */
  constructor(needles: readonly Uint8Array[]) {
    this.#needles = needles;
    const width = this.#width = needles.reduce((least, { length }) => Math.min(least, length), LONGEST_STEP);
    const back = this.#back = width > 1 ? 1 : 0;
    this.#steps.fill(width - back);
    for (let last = back; last < width; last++) {
      for (const needle of needles) this.#steps[slotOf(needle, last, back)] = width - 1 - last;
    }
  }

  /** Calls back for each match that starts before `upTo`, overlapping ones too, in the order of their starts. */
  forEach(data: Uint8Array, upTo: number, found: (start: number, end: number) => void): void {
    const [steps, width, back] = [this.#steps, this.#width, this.#back];
    const end = Math.min(data.length, upTo + width - 1);
    for (let last = width - 1; last < end;) {
      const step = steps[slotOf(data, last, back)] as number;
      if (step === 0) {
        const start = last - width + 1;
        for (const needle of this.#needles) {
          if (sharedLength(data, start, needle) === needle.length) found(start, start + needle.length);
        }
      }
      last += step || 1;
    }
  }

  /** Where the data ends in the beginning of a needle, or else its length. */
  unfinishedStart(data: Uint8Array): number {
    let first = data.length;
    for (const needle of this.#needles) {
      for (let at = Math.max(0, data.length - needle.length + 1); at < first; at++) {
        if (at + sharedLength(data, at, needle) === data.length) first = at;
      }
    }
    return first;
  }
}

function slotOf(bytes: Uint8Array, last: number, back: number): number {
  return ((bytes[last - back] as number) << 5 ^ (bytes[last] as number)) & (TABLE_SIZE - 1);
}

function sharedLength(data: Uint8Array, at: number, needle: Uint8Array): number {
  const most = Math.min(needle.length, data.length - at);
  let length = 0;
  while (length < most && data[at + length] === needle[length]) length++;
  return length;
}
