// deno-lint-ignore-file no-control-regex -- it looks for escape sequences.
import type { Clock } from "../../../core/backend.ts";
import { settledLength, stripEscapes } from "../../../core/output/escapes.ts";
import { ENDING_BYTES } from "../../../core/stdio/streams.ts";
import type { Screen } from "../../screen/screen.ts";
import type { Taken, Transcript } from "../transcript.ts";

const SWITCHES_SCREEN = /\x1b\[\?(?:1049|1047|47)([hl])|\x1b(c)/;
const PLACES_CURSOR = /\x1b\[[\d;]*H/;
/** A watcher clears the screen and then logs lines, but does not hide the cursor as top does. */
const PLACES_WITHOUT_CLEARING = /(?<!J)\x1b\[[\d;]*H(?!\x1b\[\d?J)/;
const [HIDES_CURSOR, SHOWS_CURSOR] = ["\x1b[?25l", "\x1b[?25h"];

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
  /** The height of its terminal, if it has one. */
  readonly #rows: number | null;
  #unsettled = "";
  #isOnAlternateScreen = false;
  #isCursorHidden = false;
  /** Lines since the cursor was last placed. The screen has all that matters while they fit on it. */
  #linesSincePlaced = Infinity;
  /** Since the last answer, text has come that is no part of a drawing. */
  #hasOtherText = false;

  constructor(transcript: Transcript, rows: number | null, clock: Clock) {
    this.#clock = clock;
    this.#activeAt = clock.now();
    this.#transcript = transcript;
    this.#rows = rows;
  }

  get isTakenOver(): boolean {
    return this.#isOnAlternateScreen || this.#isDrawing();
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
    if (this.#rows === null) return this.#transcript.write(part);
    const text = this.#unsettled + part;
    const settled = settledLength(text);
    this.#unsettled = text.slice(settled);
    // What is drawn on the alternate screen makes no sense as lines, and a terminal keeps none of it either.
    const pieces = text.slice(0, settled).split(SWITCHES_SCREEN);
    for (let index = 0; index < pieces.length; index += 3) {
      if (!this.#isOnAlternateScreen) this.#writeOnMainScreen(pieces[index] ?? "");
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
    const [isRedrawn, isAlternate] = [this.#isDrawing() && !this.#hasOtherText, this.#isOnAlternateScreen];
    this.hasNew = this.#hasOtherText = false;
    if (!this.screen || !(isRedrawn || isAlternate)) return lines;
    const shown = await this.screen.text();
    if (isRedrawn) return { text: shown, dropped: 0 };
    return { text: lines.text.replace(/[^\n]$/, "$&\n") + shown, dropped: lines.dropped };
  }

  #isDrawing(): boolean {
    return this.#linesSincePlaced <= (this.#rows ?? 0);
  }

  #writeOnMainScreen(text: string): void {
    this.#transcript.write(text);
    const [hiddenAt, shownAt] = [text.lastIndexOf(HIDES_CURSOR), text.lastIndexOf(SHOWS_CURSOR)];
    if (hiddenAt !== shownAt) this.#isCursorHidden = hiddenAt > shownAt;
    const stretches = text.split(this.#isCursorHidden ? PLACES_CURSOR : PLACES_WITHOUT_CLEARING);
    for (const [index, stretch] of stretches.entries()) {
      if (index > 0) this.#linesSincePlaced = 0;
      if (this.#isDrawing()) this.#linesSincePlaced += stretch.split("\n").length - 1;
      this.#hasOtherText ||= !this.#isDrawing() && stripEscapes(stretch).trim() !== "";
    }
  }
}
