import { show } from "../fault.ts";

const OPERATORS = "|&;<>()";
const GLOBS = "*?[";

/** Splits text into words by POSIX quoting, and refuses whatever only a shell could act on. */
export class WordReader {
  readonly #literalBackslash: boolean;
  readonly #spansLines: boolean;
  readonly #words: string[] = [];
  #word: string | null = null;
  /** The current word so far, with anything quoted or interpolated replaced by a quote mark. */
  #bare = "";
  #quote: "'" | '"' | null = null;

  constructor(rules: { literalBackslash: boolean; spansLines: boolean }) {
    this.#literalBackslash = rules.literalBackslash;
    this.#spansLines = rules.spansLines;
  }

  get isBetweenWords(): boolean {
    return this.#word === null;
  }

  /** Reads text that has quoting in it. */
  read(text: string): void {
    for (let at = 0; at < text.length; at++) {
      const character = text.charAt(at);
      if (character === this.#quote) this.#quote = null;
      else if (this.#quote === "'") this.addText(character);
      else if (character === "\\" && !this.#literalBackslash) at += this.#readEscape(text.slice(at + 1, at + 3));
      else if (character === "$" || character === "`") refuse(show(character), "put it in single quotes");
      else if (this.#quote) this.addText(character);
      else this.#readUnquoted(character);
    }
  }

  /** Adds to the current word, whatever the text holds. */
  addText(text: string): void {
    this.#word = (this.#word ?? "") + text;
    this.#bare += '"';
  }

  endWord(): void {
    if (this.#word === null) return;
    if (this.#words.length === 0 && /^[A-Za-z_]\w*=/.test(this.#bare)) {
      refuse("a leading NAME=", "use the env option");
    }
    if (hasBraceExpansion(this.#bare)) refuse("a brace list such as {a,b}");
    this.#words.push(this.#word);
    this.#word = null;
    this.#bare = "";
  }

  finish(): string[] {
    if (this.#quote) throw new TypeError(`The command has an open quote: close the ${this.#quote}`);
    this.endWord();
    return this.#words;
  }

  /** Returns how many of the characters after the backslash it used. */
  #readEscape(next: string): number {
    if (next === "\r\n") return 2;
    const escaped = next.charAt(0);
    if (escaped === "") throw new TypeError("The command has a backslash with nothing to escape: double it");
    if (escaped === "\n") return 1;
    if (!this.#quote && /[A-Za-z\d]/.test(escaped)) {
      throw new TypeError(
        `The command has \\${escaped} outside quotes, where it would lose its backslash: write '\\${escaped}' to keep that. ` +
          'For a special character, give the character itself, as in cmd`printf a${"\\t"}b`',
      );
    }
    this.addText(this.#quote && !'$`"\\'.includes(escaped) ? `\\${escaped}` : escaped);
    return 1;
  }

  #readUnquoted(character: string): void {
    if (character === "\n" || character === "\r") {
      if (!this.#spansLines) refuse("a line break");
      this.endWord();
    } else if (character === " " || character === "\t") this.endWord();
    else if (character === "'" || character === '"') {
      this.#quote = character;
      this.addText("");
    } else if (character === "|") refuse(show(character), "use pipeline, quote it");
    else if (OPERATORS.includes(character) || GLOBS.includes(character)) refuse(show(character));
    else if (this.#word === null && (character === "~" || character === "#")) refuse(`a leading ${show(character)}`);
    else {
      this.#word = (this.#word ?? "") + character;
      this.#bare += character;
    }
  }
}

function hasBraceExpansion(bare: string): boolean {
  const open = bare.indexOf("{");
  if (open < 0) return false;
  const inside = bare.slice(open, Math.max(open, bare.lastIndexOf("}")));
  // `HEAD@{1}..HEAD@{0}` is no range.
  return /\{(-?\d+\.\.-?\d+|[A-Za-z]\.\.[A-Za-z])(\.\.-?\d+)?\}/.test(bare) || inside.includes(",");
}

function refuse(what: string, remedy: string = "quote it"): never {
  throw new TypeError(`The command has ${what}, which only a shell acts on: ${remedy}, or pass shell: true`);
}
