// deno-lint-ignore-file no-control-regex -- control characters are what this file is about.
import { show } from "../fault.ts";
import { settledLength, stripEscapes } from "./escapes.ts";

/** A lone carriage return, a backspace, and the sequences that move the cursor by steps or erase. */
const MOVES = /\r(?!\n)|\x08|(?:\x1b\[|\x9b)(\d*)([A-GJK])/g;
const ANY_CONTROL = /[\x05\x07\x08\r\x0e\x0f\x1b\x7f-\x9f]/;
/** No terminal is wider. */
const LAST_COLUMN = 1000;
/** A stream keeps this many characters above the cursor within its reach, and a line of as many. */
const REACH = 32 * 1024;

/** Decides what becomes of the drawings of a line that a lone carriage return has led over. */
export interface Overdrawn {
  add(drawing: string): void;
  /** The lines to put above the last drawing, each with its LF. */
  take(lastDrawing: string): string;
}

/** Follows the cursor through output, as a terminal of endless width would. It can take a stream in bounded memory. */
export class TextRenderer {
  readonly #overdrawn: Overdrawn | undefined;
  /** Blocks of whole lines. */
  #above: string[] = [];
  /** Lines, with the nearest last. */
  #below: string[] = [];
  #line = "";
  /** While the cursor is inside the line, this holds the line, by characters. */
  #editing: { readonly cells: string[]; column: number } | null = null;
  /** What brought the cursor to the first column. What is written there replaces the whole line. */
  #returnedBy: "carriage-return" | "escape" | null = null;
  #unsettled = "";

  constructor(overdrawn?: Overdrawn) {
    this.#overdrawn = overdrawn;
  }

  /** Takes a part of a stream, and gives the text that no later part can change. */
  write(part: string): string {
    const text = this.#unsettled + part;
    const settled = settledLength(text);
    this.#unsettled = text.slice(settled);
    this.#render(text.slice(0, settled));
    if ((this.#editing?.cells ?? this.#line).length > REACH) return this.flush();
    let [count, kept] = [this.#above.length, 0];
    while (count > 0 && kept < REACH) kept += this.#above[--count]?.length ?? 0;
    return this.#above.splice(0, count).join("");
  }

  /** Takes the last part, and gives all the rest of the text. */
  end(part: string = ""): string {
    this.#render(this.#unsettled + part);
    return this.flush();
  }

  /** Gives all the text so far, which is then out of the cursor's reach. */
  flush(): string {
    const line = this.#leaveLine();
    // Erased lines at the bottom are no part of the text.
    const below = this.#below.reverse().map((each) => `\n${each}`).join("");
    const lastLine = this.#below.findLastIndex(Boolean);
    const blanks = this.#below.length - lastLine - (lastLine < 0 && line === "" ? 1 : 2);
    const text = this.#above.join("") + line + below.slice(0, below.length - Math.max(0, blanks));
    [this.#above, this.#below] = [[], []];
    return text;
  }

  #render(text: string): void {
    if (!ANY_CONTROL.test(text)) return this.#print(text);
    let at = 0;
    const printUpTo = (end: number): void => {
      if (end > at) this.#print(stripEscapes(text.slice(at, end)).replaceAll("\r", ""));
    };
    for (const { 0: move, 1: digits, 2: letter, index } of text.matchAll(MOVES)) {
      printUpTo(index);
      at = index + move.length;
      if (letter) this.#obey(letter, Number(digits));
      else if (move === "\r") this.#returnBy("carriage-return");
      else this.#moveTo(this.#column() - 1);
    }
    printUpTo(text.length);
  }

  #obey(letter: string, number: number): void {
    const count = number || 1;
    if (letter === "J" || letter === "K") return this.#erase(letter === "J", number);
    const column = { C: this.#column() + count, D: this.#column() - count, G: count - 1, E: 0, F: 0 }[letter] ??
      this.#column();
    for (let rows = "AF".includes(letter) ? count : 0; rows > 0 && this.#goUp(); rows--);
    for (let rows = "BE".includes(letter) ? count : 0; rows > 0 && this.#below.length > 0; rows--) this.#goDown();
    if (column > 0) this.#moveTo(column);
    else this.#returnBy("escape");
  }

  /** Clearing the whole screen is not obeyed, since a terminal keeps what was there in its scrollback. */
  #erase(alsoBelow: boolean, mode: number): void {
    if (alsoBelow && mode !== 0) return;
    if (alsoBelow) this.#below.fill("");
    if (this.#editing) {
      const { cells, column } = this.#editing;
      if (mode === 1) cells.fill(" ", 0, column + 1);
      else cells.length = mode === 0 ? Math.min(column, cells.length) : 0;
    } else if (mode !== 0 || this.#returnedBy) this.#line = "";
  }

  #print(text: string): void {
    let at = 0;
    for (let ending; (ending = text.indexOf("\n", at)) >= 0;) {
      this.#put(text.slice(at, ending));
      const isAtBottom = this.#below.length === 0;
      this.#goDown();
      at = isAtBottom ? text.lastIndexOf("\n") + 1 : ending + 1;
      if (at > ending + 1) this.#above.push(text.slice(ending + 1, at));
    }
    this.#put(text.slice(at));
  }

  #put(text: string): void {
    if (text === "") return;
    const editing = this.#editing;
    if (editing) {
      while (editing.cells.length < editing.column) editing.cells.push(" ");
      for (const character of text) editing.cells[editing.column++] = character;
      return;
    }
    if (this.#returnedBy === "carriage-return" && this.#line !== "") this.#overdrawn?.add(this.#line);
    this.#line = this.#returnedBy ? text : this.#line + text;
    this.#returnedBy = null;
  }

  #column(): number {
    return this.#returnedBy ? 0 : this.#edit().column;
  }

  #moveTo(column: number): void {
    const editing = this.#edit();
    editing.column = Math.max(0, Math.min(column, Math.max(editing.cells.length, LAST_COLUMN)));
    this.#returnedBy = null;
  }

  #edit(): { readonly cells: string[]; column: number } {
    if (this.#editing) return this.#editing;
    const cells = [...this.#line];
    return this.#editing = { cells, column: cells.length };
  }

  #returnBy(cause: "carriage-return" | "escape"): void {
    if (this.#editing) this.#line = this.#editing.cells.join("");
    this.#editing = null;
    if (this.#returnedBy !== "escape") this.#returnedBy = cause;
  }

  #leaveLine(): string {
    const line = this.#editing?.cells.join("") ?? this.#line;
    const rows = this.#overdrawn?.take(line);
    if (rows) this.#above.push(rows);
    [this.#line, this.#editing, this.#returnedBy] = ["", null, null];
    return line;
  }

  #goDown(): void {
    const line = this.#leaveLine();
    this.#above.push(`${line}\n`);
    this.#line = this.#below.pop() ?? "";
    if (this.#line !== "") this.#returnedBy = "escape";
  }

  #goUp(): boolean {
    if (this.#above.length === 0) return false;
    this.#below.push(this.#leaveLine());
    const block = this.#above.pop() as string;
    const start = block.length > 1 ? block.lastIndexOf("\n", block.length - 2) + 1 : 0;
    if (start > 0) this.#above.push(block.slice(0, start));
    this.#line = block.slice(start, -1);
    return true;
  }
}

/**
 * Text as it would be left on a terminal: without colours and other escapes, with LF line endings, and with only the
 * last drawing of whatever was redrawn by a carriage return, a backspace or a move of the cursor.
 *
 * @example
 * ```ts
 * import { plainText } from "runleash";
 * plainText("10%\r\x1b[32m100%\x1b[0m\r\n"); // "100%\n"
 * ```
 */
export function plainText(text: string): string {
  if (typeof text !== "string") throw new TypeError(`plainText takes a string; got ${show(text)}`);
  return new TextRenderer().end(text);
}
