// deno-lint-ignore-file no-control-regex -- they are escape sequences.
import type { TerminalSize } from "../../core/backend.ts";
import { settledLength } from "../../core/output/escapes.ts";

/** The sequences that xterm carries out once for each of a count: scrolling, lines, tabs, and repeating a character. */
const COUNTED = /(\x1b\[|\x9b)(\d{3,})[\d;:]*([STLMIZb])/g;
const MOST_MARKS = 32;
const TOO_MANY_MARKS = new RegExp(`([\\p{M}\\p{Cf}]{${MOST_MARKS}})[\\p{M}\\p{Cf}]+`, "gu");

/** Takes from a stream what would let a few bytes keep xterm busy for minutes, or one cell grow without end. */
export class BoundedText {
  #unsettled = "";
  #end = "";

  write(part: string, { columns, rows }: TerminalSize): string {
    const text = this.#unsettled + part;
    const settled = settledLength(text);
    this.#unsettled = text.slice(settled);
    const limited = text.slice(0, settled).replace(COUNTED, (_, start: string, count: string, letter: string) => {
      const most = letter === "b" ? columns * rows : "IZ".includes(letter) ? columns : rows;
      return `${start}${Math.min(Number(count), most)}${letter}`;
    });
    const whole = (this.#end + limited).replace(TOO_MANY_MARKS, "$1");
    const added = whole.slice(this.#end.length);
    this.#end = whole.slice(-2 * MOST_MARKS);
    return added;
  }
}
