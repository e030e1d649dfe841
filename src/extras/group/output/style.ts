// deno-lint-ignore-file no-control-regex -- colours are escape sequences.

export const SGR: RegExp = /\x1b\[([\d;:]*)m/g;
export const RESET = "\x1b[0m";

/** The codes that turn attributes off, and the attributes that each ends. */
const ENDS: Readonly<Record<number, readonly number[]>> = {
  22: [1, 2],
  23: [3],
  24: [4, 21],
  25: [5, 6],
  27: [7],
  28: [8],
  29: [9],
  39: [38],
  49: [48],
  55: [53],
  59: [58],
};
const KEPT = new Set(Object.values(ENDS).flat());
const LONGEST_CODE = 32;

/** The colours and attributes that are in force in one stream. A line that follows another member's has to set them again. */
export class Style {
  /** By the code that stands for the attribute. */
  readonly #attributes: Map<number, string>;

  constructor(from?: Style) {
    this.#attributes = new Map(from ? from.#attributes : []);
  }

  /** The sequence that sets them all. It is empty when there are none. */
  get opening(): string {
    return this.#attributes.size === 0 ? "" : `\x1b[${[...this.#attributes.values()].join(";")}m`;
  }

  follow(text: string): void {
    for (const [, parameters = ""] of text.matchAll(SGR)) {
      const codes = parameters.split(";");
      for (let at = 0; at < codes.length; at++) {
        // One of 256 colours takes two more codes, and an RGB colour four.
        const more = /^[345]8$/.test(codes[at] ?? "") ? codes[at + 1] === "5" ? 2 : 4 : 0;
        this.#apply(more === 0 ? codes[at] ?? "" : codes.slice(at, at + more + 1).join(";"));
        at += more;
      }
    }
  }

  #apply(code: string): void {
    const number = parseInt(code) || 0;
    if (number === 0) return this.#attributes.clear();
    for (const ended of ENDS[number] ?? []) this.#attributes.delete(ended);
    const isBasicColour = number % 10 < 8 && [3, 4, 9, 10].includes(Math.floor(number / 10));
    const attribute = !isBasicColour ? number : number < 40 || (number >= 90 && number < 100) ? 38 : 48;
    if (KEPT.has(attribute) && code.length <= LONGEST_CODE) this.#attributes.set(attribute, code);
  }
}

/** East Asian scripts, and symbols that can be emoji. A surrogate pair counts as two already. */
const MAY_BE_WIDE = /[\u1100-\u115f\u231a-\u23ff\u25fd-\u27bf\u2b00-\ud7ff\uf900-\uffff]/g;

/** How many cells of a terminal the text takes, at most. */
export function cellsOf(text: string): number {
  const visible = text.replace(SGR, "").replaceAll("\t", " ".repeat(8));
  return visible.replace(MAY_BE_WIDE, "  ").length;
}
