// deno-lint-ignore-file no-control-regex -- a model must not be given control characters.
import { Buffer } from "node:buffer";
import { decode } from "../../core/output/characters.ts";
import { TextRenderer } from "../../core/output/plain-text.ts";
import { Masker } from "../../core/output/secrets/masker.ts";
import { OutputStore } from "../../core/output/store.ts";
import type { Settings } from "../../core/plan/settings.ts";
import { Rows } from "./rows.ts";

const CONTROL = /[\0-\x08\x0b\x0c\x0e-\x1f]/g;
const ODD = String.raw`\0-\x08\x0e-\x1f\ufffd`;
/** Odd characters that follow each other closely, with no whole line of text between two of them. */
const STRETCH = new RegExp(String.raw`[${ODD}](?:(?:(?!\n[^\n${ODD}]{4,}\n)[^${ODD}]){0,64}[${ODD}])+`, "g");
/** Text in another encoding has none of these, and a NUL by itself is a separator, as from `find -print0`. */
const SIGN_OF_BINARY = /[\x01-\x08\x0e-\x1f]|\0(?=\0)/g;
const FEWEST_SIGNS = 8;
const LEAST_SHARE = 0.05;

/** Text with a mark where bytes were cut, and how many those are. */
export interface Taken {
  readonly text: string;
  readonly dropped: number;
}

export function gapMark(bytes: number): string {
  return `\n[\u2026 ${bytes} bytes omitted \u2026]\n`;
}

/** One output as a model reads it. It is made plain before it is cut, so that redraws do not use up the limit. */
export class Transcript {
  readonly #renderer: TextRenderer = new TextRenderer(new Rows());
  /** Applying redraws can join the halves of a secret. */
  readonly #masker: Masker | null;
  readonly #newStore: () => OutputStore;
  readonly #log: ((bytes: Uint8Array) => void) | undefined;
  #store: OutputStore;

  /** `log` is given all of the text, uncut. */
  constructor(
    limit: number,
    { overflow = "ends", secrets = [] }: Pick<Settings, "overflow" | "secrets">,
    log?: (bytes: Uint8Array) => void,
  ) {
    this.#masker = secrets.length > 0 ? new Masker(secrets, "utf-8") : null;
    this.#newStore = () => new OutputStore(limit, overflow, "utf-8");
    this.#store = this.#newStore();
    this.#log = log;
  }

  write(text: string): void {
    this.#mask(this.#renderer.write(text));
  }

  /** Passes on all that has come, to the log too. No redraw can change it afterwards. */
  flush(isLast: boolean): void {
    this.#mask(isLast ? this.#renderer.end() : this.#renderer.flush());
    if (this.#masker) this.#keep(this.#masker.end());
  }

  /** What has been passed on since the last call. */
  take(): Taken {
    const { head, tail, dropped } = this.#store.since(0);
    this.#store = this.#newStore();
    const parts = (dropped > 0 ? [head, tail] : [head]).map((bytes) => readable(decode(bytes, "utf-8", false)));
    return { text: parts.join(gapMark(dropped)), dropped };
  }

  #mask(text: string): void {
    const bytes = Buffer.from(text);
    this.#keep(this.#masker?.write(bytes) ?? bytes);
  }

  #keep(bytes: Uint8Array): void {
    this.#store.add(bytes);
    this.#log?.(bytes);
  }
}

/** Puts a notice for each stretch of binary data, and a symbol such as U+2400 for each control character that is left. */
function readable(text: string): string {
  const isBinary = (stretch: string): boolean =>
    (stretch.match(SIGN_OF_BINARY)?.length ?? 0) >= Math.max(FEWEST_SIGNS, stretch.length * LEAST_SHARE);
  return text.replace(STRETCH, (stretch) => isBinary(stretch) ? "[\u2026 binary data omitted \u2026]" : stretch)
    .replace(CONTROL, (control) => String.fromCharCode(0x2400 + control.charCodeAt(0)));
}
