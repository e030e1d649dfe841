import { Buffer } from "node:buffer";
import type { Clock } from "../../../core/backend.ts";
import { Condition, defer, type Deferred } from "../../../core/promises.ts";
import { within } from "../../../core/timer.ts";
import { addCleanLines } from "./clean-lines.ts";
import type { Destination } from "./destination.ts";
import { cellsOf, RESET } from "./style.ts";
import { WriteBuffer } from "./write-buffer.ts";

/** One stream of a member. */
export interface Speaker {
  readonly name: string;
}

/** Cyan, yellow, green, magenta and blue, and then their bright forms. Red is for failures. */
const COLOURS = [36, 33, 32, 35, 34, 96, 93, 92, 95, 94];
const [DIM, RED] = ["\x1b[2m", "\x1b[31m"];
const ERASE_LINE = "\r\x1b[2K";
/** A stream is held up only once this much of its own is unwritten, so that a flood holds up no other. */
const MOST_UNWRITTEN = 256 * 1024;
/** After a stop, how long a reader may take nothing before the rest is dropped. */
const STALL_MS = 1000;
const CATCH_UP_MS = 100;

/** Writes all members' lines and the group's notices to one destination, in order and never within one another. */
export class Printer {
  readonly clock: Clock;
  readonly #destination: Destination | null;
  readonly #colours: Map<string, number> = new Map();
  readonly #broken: Deferred<unknown> = defer();
  readonly #written: Condition = new Condition();
  readonly #abandoned: AbortController = new AbortController();
  readonly #queued: WriteBuffer = new WriteBuffer();
  readonly #queuedBy: Map<Speaker | null, number> = new Map();
  #width: number;
  #isWriting = false;
  /** Whose unfinished line the terminal's cursor is in. */
  #drafter: Speaker | null = null;

  /** With no destination, nothing is shown. */
  constructor(destination: Destination | null, clock: Clock, leastWidth: number) {
    this.#destination = destination;
    this.clock = clock;
    this.#width = leastWidth;
  }

  get isOn(): boolean {
    return this.#destination !== null;
  }

  get hasColours(): boolean {
    return this.#destination?.hasColours ?? false;
  }

  /** What makes members write to a pipe as they would to this destination. */
  get variables(): Readonly<Record<string, string>> {
    return this.#destination?.variables ?? {};
  }

  /** Resolves with the error if a write fails. */
  get broken(): Promise<unknown> {
    return this.#broken.promise;
  }

  addName(name: string): void {
    if (!this.#colours.has(name)) this.#colours.set(name, COLOURS[this.#colours.size % COLOURS.length] ?? 0);
    this.#width = Math.max(this.#width, cellsOf(name));
  }

  /** Each line ends in LF. */
  lines(speaker: Speaker, lines: string): void {
    const prefix = this.#prefix(speaker.name, "|");
    this.#say(speaker, `${prefix}${lines.slice(0, -1).split("\n").join(`\n${prefix}`)}\n`);
  }

  /** Shows the lines at the start of a UTF-8 chunk that need no composing, and says how many bytes they were. */
  cleanLines(speaker: Speaker, chunk: Uint8Array): number {
    const prefix = Buffer.from(this.#prefix(speaker.name, "|"));
    let taken = 0;
    this.#queue(speaker, () => taken = addCleanLines(chunk, prefix, this.hasColours, this.#queued));
    return taken;
  }

  /** A returned promise is backpressure. */
  roomFor(speaker: Speaker): void | Promise<void> {
    if (this.isBehind(speaker)) return this.#written.wait();
  }

  isBehind(speaker: Speaker): boolean {
    return (this.#queuedBy.get(speaker) ?? 0) > MOST_UNWRITTEN;
  }

  /** On a terminal, the speaker's next line or draft takes its place, unless another has come between. */
  draft(speaker: Speaker, line: string): void {
    // A row that wraps could not be erased.
    const cells = this.#width + " | ".length + cellsOf(line);
    const staysOpen = cells < (this.#destination?.columns() ?? 0);
    this.#say(speaker, this.#prefix(speaker.name, "|") + line + (staysOpen ? "" : "\n"));
    if (staysOpen) this.#drafter = speaker;
  }

  holdsDraftOf(speaker: Speaker): boolean {
    return this.#drafter === speaker;
  }

  closeDraft(speaker: Speaker): void {
    if (this.#drafter === speaker) this.#say(null, "");
  }

  notice(name: string, text: string): void {
    this.#say(null, `${this.#prefix(name, "*")}${this.#paint(DIM, text)}\n`);
  }

  report(name: string, message: string): void {
    const lines = message.split("\n").map((line, index) => index === 0 ? this.#paint(RED, line) : line);
    this.#say(null, lines.map((line) => `${this.#prefix(name, "!")}${line}\n`).join(""));
  }

  /** A notice about the whole group. On a terminal it replaces the `^C` that has been echoed. */
  announce(text: string): void {
    const erasure = this.#destination?.columns() && !this.#drafter ? ERASE_LINE : "";
    this.#say(null, `${erasure}${this.#paint(DIM, text)}\n`);
  }

  /** Waits until all that is queued now has been written. Once `cancelled` has resolved, a stalled reader is given up. */
  async flush(cancelled: Promise<void>): Promise<void> {
    // One write is under way, and the next takes the whole queue.
    for (let writes = this.#queued.length === 0 ? 1 : 2; writes > 0 && this.#isWriting; writes--) {
      const written = this.#written.wait();
      await Promise.race([written, cancelled]);
      if (!await within(this.clock, STALL_MS, written)) this.#abandon();
    }
  }

  /** Lets what is queued come before the caller's own next output, unless the reader is slow. */
  async catchUp(): Promise<void> {
    if (this.#isWriting) await within(this.clock, CATCH_UP_MS, this.flush(defer().promise));
  }

  #prefix(name: string, separator: string): string {
    const padded = name + " ".repeat(this.#width - cellsOf(name));
    return `${this.#paint(`\x1b[${this.#colours.get(name)}m`, `${padded} ${separator}`)} `;
  }

  #paint(colour: string, text: string): string {
    return this.hasColours ? colour + text + RESET : text;
  }

  #say(speaker: Speaker | null, text: string): void {
    this.#queue(speaker, () => this.#queued.add(text));
  }

  #queue(speaker: Speaker | null, add: () => void): void {
    if (!this.#destination || this.#abandoned.signal.aborted) return;
    if (this.#drafter) this.#queued.add(this.#drafter === speaker ? ERASE_LINE : "\n");
    this.#drafter = null;
    const before = this.#queued.length;
    add();
    this.#queuedBy.set(speaker, (this.#queuedBy.get(speaker) ?? 0) + this.#queued.length - before);
    if (!this.#isWriting) void this.#writeAll(this.#destination);
  }

  async #writeAll(destination: Destination): Promise<void> {
    this.#isWriting = true;
    while (this.#queued.length > 0) {
      this.#queuedBy.clear();
      try {
        await destination.write(this.#queued.take(), this.#abandoned.signal);
      } catch (error) {
        if (!this.#abandoned.signal.aborted) this.#broken.resolve(error);
        this.#abandon();
      }
      this.#written.notify();
    }
    this.#isWriting = false;
  }

  #abandon(): void {
    this.#abandoned.abort();
    this.#queued.length = 0;
    this.#queuedBy.clear();
    this.#isWriting = false;
    this.#written.notify();
  }
}
