import type { Overdrawn } from "../../core/output/plain-text.ts";

/** A percentage, a count out of a total, a bar or a spinner. */
const PROGRESS = /\d ?%|(?<![\d/])\d+ ?\/ ?\d+(?![\d/])|[#=\u2588-\u2593\u2501]{2}|[\u2800-\u28ff]|^[-\\|/]( |$)|\.{3}/;
/** A row of a table may have a percentage too. */
const FIELDS = /[,;\t]\S/;
/** Of a longer run of rows, this many are kept at each end. They may be the drawings of a counter after all. */
const ROWS_AT_EACH_END = 20;

/**
 * A lone carriage return redraws a progress bar, but it also ends the rows of some files. So only drawings that plainly
 * show progress are dropped without a word.
 */
export class Rows implements Overdrawn {
  #kept: string[] = [];
  #omitted = 0;
  /** The latest drawing, which cannot be judged before the next. */
  #latest: string | undefined;
  #isLikeItsPredecessor = false;

  add(drawing: string): void {
    const latest = this.#latest ?? "";
    const isAlike = latest !== "" && lettersOf(drawing).startsWith(lettersOf(latest));
    const isProgress = (isAlike || this.#isLikeItsPredecessor) && PROGRESS.test(latest) && !FIELDS.test(latest);
    // Spaces are how a program wipes a line.
    if (!isProgress && latest.trim() && drawing.trim() && this.#kept.push(latest) > 2 * ROWS_AT_EACH_END) {
      this.#kept.splice(ROWS_AT_EACH_END, 1);
      this.#omitted++;
    }
    [this.#latest, this.#isLikeItsPredecessor] = [drawing, isAlike];
  }

  take(lastDrawing: string): string {
    if (this.#latest === undefined) return "";
    this.add(lastDrawing);
    const rows = this.#kept;
    if (this.#omitted > 0) {
      rows.splice(ROWS_AT_EACH_END, 0, `[\u2026 ${this.#omitted} rows that end in CR omitted \u2026]`);
    }
    [this.#kept, this.#omitted, this.#latest] = [[], 0, undefined];
    return rows.map((row) => `${row}\n`).join("");
  }
}

function lettersOf(text: string): string {
  return text.replace(/\P{L}+/gu, "");
}
