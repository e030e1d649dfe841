// deno-lint-ignore-file no-control-regex -- it looks for escape sequences.
import type { Clock } from "../../../core/backend.ts";
import { settledLength } from "../../../core/output/escapes.ts";
import { ENDING_BYTES } from "../../../core/stdio/streams.ts";
import type { Screen } from "../../screen/screen.ts";
import type { Taken, Transcript } from "../transcript.ts";

const SWITCHES_SCREEN = /\x1b\[\?(?:1049|1047|47)([hl])|\x1b(c)/;
/** A move to a place on the screen, as top makes, that is no part of clearing it. */
const PLACES_CURSOR = /(?<!J)\x1b\[[\d;]*H(?!\x1b\[\d?J)/;

/** A command's output between two answers: new lines, or the screen while a program has taken it over. */
export class JobOutput {
  /** Present once a command on a terminal has started. */
  screen: Screen | undefined;
  /** Whether anything has come since the last answer. */
  hasNew = false;
  /** The end of what has come since the last input, as it came. */
  sinceInput = "";
  readonly #clock: Clock;
  #activeAt: number;
  readonly #transcript: Transcript;
  readonly #hasTerminal: boolean;
  #unsettled = "";
  #isOnAlternateScreen = false;
  #hasPlacedCursor = false;

  constructor(transcript: Transcript, hasTerminal: boolean, clock: Clock) {
    this.#clock = clock;
    this.#activeAt = clock.now();
    this.#transcript = transcript;
    this.#hasTerminal = hasTerminal;
  }

  get isTakenOver(): boolean {
    return this.#isOnAlternateScreen || this.#hasPlacedCursor;
  }

  /** The time since the last output or input. */
  get quietMs(): number {
    return this.#clock.now() - this.#activeAt;
  }

  onInput(): void {
    [this.sinceInput, this.#activeAt] = ["", this.#clock.now()];
  }

  write(part: string): void {
    [this.hasNew, this.#activeAt] = [true, this.#clock.now()];
    this.sinceInput = (part.length < ENDING_BYTES ? this.sinceInput + part : part).slice(-ENDING_BYTES);
    if (!this.#hasTerminal) return this.#transcript.write(part);
    const text = this.#unsettled + part;
    const settled = settledLength(text);
    this.#unsettled = text.slice(settled);
    // What is drawn on the alternate screen makes no sense as lines, and a terminal keeps none of it either.
    const pieces = text.slice(0, settled).split(SWITCHES_SCREEN);
    for (let index = 0; index < pieces.length; index += 3) {
      const piece = pieces[index] ?? "";
      if (!this.#isOnAlternateScreen) {
        this.#hasPlacedCursor ||= PLACES_CURSOR.test(piece);
        this.#transcript.write(piece);
      }
      if (index + 1 < pieces.length) this.#isOnAlternateScreen = pieces[index + 1] === "h";
    }
  }

  /** Lets go of the screen, which is large. What a program has left on the alternate one becomes lines. */
  async end(): Promise<void> {
    if (this.screen && this.#isOnAlternateScreen) this.#transcript.write(`${await this.screen.text()}\n`);
    this.#transcript.flush(true);
    this.screen = undefined;
  }

  async take(): Promise<Taken> {
    this.#transcript.flush(false);
    const lines = this.#transcript.take();
    const [isRedrawn, isAlternate] = [this.#hasPlacedCursor, this.#isOnAlternateScreen];
    this.hasNew = this.#hasPlacedCursor = false;
    if (!this.screen || !(isRedrawn || isAlternate)) return lines;
    const shown = await this.screen.text();
    if (!isAlternate) return { text: shown, dropped: lines.dropped };
    return { text: lines.text.replace(/[^\n]$/, "$&\n") + shown, dropped: lines.dropped };
  }
}
