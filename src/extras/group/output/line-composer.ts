// deno-lint-ignore-file no-control-regex -- it reads escape sequences.
import { settledLength, stripEscapes } from "../../../core/output/escapes.ts";
import { plainText } from "../../../core/output/plain-text.ts";
import { maskText } from "../../../core/output/secrets/masker.ts";
import { RESET, SGR, Style } from "./style.ts";

const ANY_CONTROL = /[\x05\x07\x08\r\x0e\x0f\x1b\x7f-\x9f]/;
/** What brings the cursor to the start of a line: CR, a move to the first column or far to the left, or a move up. */
const RETURNS = /\r|\x1b\[(?:[01]?G|\d{3,}D|\d*[AF])/;
const MOVES_UP = /\x1b\[(\d*)[AF]/g;
const MOVES_WITHIN = /\x08|\x1b\[\d*[CDG]/;
const LONGEST_LINE = 2 ** 20;
const MOST_REDRAWN_ROWS = 100;

/**
 * Turns one stream into lines that can stand between another's: each sets its own colours and ends them, moves no
 * cursor, and has only its last drawing.
 */
export class LineComposer {
  readonly #keepsColours: boolean;
  readonly #secrets: readonly string[];
  readonly #style: Style = new Style();
  /** The line that has yet to end, as it came, from its latest drawing on. */
  #unfinished = "";
  /** How far the cursor is above the last row. */
  #rowsUp = 0;
  /** Rows that have been drawn again since they were given, by their height above the last. */
  readonly #redrawn: Map<number, string> = new Map();

  constructor(keepsColours: boolean, secrets: readonly string[]) {
    this.#keepsColours = keepsColours;
    this.#secrets = secrets;
  }

  /** Whether `draft` or `takeRedrawn` may have something to show. */
  get isHolding(): boolean {
    return this.#unfinished !== "" || this.#redrawn.size > 0;
  }

  /** Nothing that came before has a bearing on the next line. */
  get isAtRest(): boolean {
    return !this.isHolding && this.#rowsUp === 0 && this.#style.opening === "";
  }

  /** Gives the lines that the text has finished, each with its LF. */
  write(text: string): string {
    const end = text.lastIndexOf("\n") + 1;
    const lines = end === 0 ? "" : this.#finish(this.#unfinished + text.slice(0, end));
    const rest = text.slice(end);
    this.#unfinished = end === 0 ? this.#unfinished + rest : rest;
    if (ANY_CONTROL.test(rest)) this.#unfinished = this.#dropOverdrawn(this.#unfinished);
    return this.#unfinished.length > LONGEST_LINE ? lines + this.write("\n") : lines;
  }

  /** The unfinished line as it stands. */
  draft(): string {
    this.#unfinished = this.#dropOverdrawn(this.#unfinished);
    return this.#render(this.#unfinished.slice(0, settledLength(this.#unfinished)), new Style(this.#style));
  }

  takeRedrawn(): string {
    const rows = [...this.#redrawn].sort(([one], [other]) => other - one).map(([, row]) => `${row}\n`);
    this.#redrawn.clear();
    return rows.join("");
  }

  end(): string {
    return this.draft() === "" ? this.takeRedrawn() : this.write("\n") + this.takeRedrawn();
  }

  #finish(block: string): string {
    let lines = "";
    for (const raw of block.slice(0, -1).split("\n")) {
      const line = this.#render(this.#dropOverdrawn(raw, true), this.#style);
      if (this.#rowsUp > 0) this.#redrawn.set(this.#rowsUp--, line);
      else lines += this.#redrawn.size > 0 ? `${this.takeRedrawn()}${line}\n` : `${line}\n`;
    }
    return lines;
  }

  /** Follows the colours and moves in all drawings but the last, and gives the rest of the line. */
  #dropOverdrawn(raw: string, isWhole: boolean = false): string {
    if (!RETURNS.test(raw)) return raw;
    const settled = raw.slice(0, settledLength(raw));
    for (const [, rows] of settled.matchAll(MOVES_UP)) {
      this.#rowsUp = Math.min(this.#rowsUp + (Number(rows) || 1), MOST_REDRAWN_ROWS);
    }
    const drawings = settled.split(RETURNS);
    const last = Math.max(0, drawings.findLastIndex((drawing) => stripEscapes(drawing) !== ""));
    if (this.#keepsColours) this.#style.follow(drawings.slice(0, last).join(""));
    const isReturned = !isWhole && last < drawings.length - 1;
    return drawings[last] + (isReturned ? "\r" : "") + drawings.slice(last + 1).join("") + raw.slice(settled.length);
  }

  #render(raw: string, style: Style): string {
    const { opening } = style;
    if (opening === "" && !ANY_CONTROL.test(raw)) return raw;
    if (this.#keepsColours) style.follow(raw);
    const text = raw.replace("\r", "");
    // Moves can join the halves of a secret.
    if (MOVES_WITHIN.test(text)) return maskText(plainText(text), this.#secrets);
    const plain = stripEscapes(text);
    if (!this.#keepsColours || plain === "") return plain;
    const closing = style.opening === "" ? "" : RESET;
    if (plain === text) return opening + text + closing;
    // The pattern has one group, so every other piece is the parameters of a colour.
    const pieces = text.split(SGR).map((piece, index) => index % 2 === 0 ? stripEscapes(piece) : `\x1b[${piece}m`);
    return opening + pieces.join("") + closing;
  }
}
