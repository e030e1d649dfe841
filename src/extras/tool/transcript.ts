// deno-lint-ignore-file no-control-regex -- a model must not be given control characters.
import { Buffer } from "node:buffer";
import { decode } from "../../core/output/characters.ts";
import { TextRenderer } from "../../core/output/plain-text.ts";
import { Masker } from "../../core/output/secrets/masker.ts";
import { OutputStore } from "../../core/output/store.ts";
import type { Overflow } from "../../core/plan/options.ts";
import { Rows } from "./rows.ts";

const CONTROL = /[\0-\x08\x0b\x0c\x0e-\x1f]/g;
const ODD = String.raw`\0-\x08\x0e-\x1f\ufffd`;
/** Odd characters that follow each other closely, with no whole line of text between two of them. */
const STRETCH = new RegExp(String.raw`[${ODD}](?:(?:(?!\n[^\n${ODD}]{4,}\n)[^${ODD}]){0,64}[${ODD}])+`, "g");
/** Text in another encoding has none of these, and a NUL by itself is a separator, as from `find -print0`. */
const SIGN_OF_BINARY = /[\x01-\x08\x0e-\x1f]|\0(?=\0)/g;
const FEWEST_SIGNS = 8;
const LEAST_SHARE = 0.05;

/** One output as a model reads it. It is made plain before it is cut, so that redraws do not use up the limit. */
export class Transcript {
  readonly #renderer: TextRenderer = new TextRenderer(new Rows());
  /** Applying redraws can join the halves of a secret. */
  readonly #masker: Masker | null;
  readonly #store: OutputStore;

  constructor(limit: number, overflow: Overflow, secrets: readonly string[]) {
    this.#masker = secrets.length > 0 ? new Masker(secrets, "utf-8") : null;
    this.#store = new OutputStore(limit, overflow, "utf-8");
  }

  write(text: string): void {
    this.#keep(this.#renderer.write(text));
  }

  /** The text, with a mark where bytes were cut, and how many those are. */
  end(): { readonly text: string; readonly dropped: number } {
    this.#keep(this.#renderer.end());
    if (this.#masker) this.#store.add(this.#masker.end());
    const { head, tail, dropped } = this.#store.since(0);
    const parts = (dropped > 0 ? [head, tail] : [head]).map((bytes) => readable(decode(bytes, "utf-8", false)));
    return { text: parts.join(`\n[\u2026 ${dropped} bytes omitted \u2026]\n`), dropped };
  }

  #keep(text: string): void {
    const bytes = Buffer.from(text);
    this.#store.add(this.#masker?.write(bytes) ?? bytes);
  }
}

/** Puts a notice for each stretch of binary data, and a symbol such as U+2400 for each control character that is left. */
function readable(text: string): string {
  const isBinary = (stretch: string): boolean =>
    (stretch.match(SIGN_OF_BINARY)?.length ?? 0) >= Math.max(FEWEST_SIGNS, stretch.length * LEAST_SHARE);
  return text.replace(STRETCH, (stretch) => isBinary(stretch) ? "[\u2026 binary data omitted \u2026]" : stretch)
    .replace(CONTROL, (control) => String.fromCharCode(0x2400 + control.charCodeAt(0)));
}
