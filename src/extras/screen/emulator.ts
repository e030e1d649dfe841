import { Buffer } from "node:buffer";
import xterm from "@xterm/headless";
import type { TerminalSize } from "../../core/backend.ts";
import type { TerminalFeed } from "../../core/calls/handle/terminal-feed.ts";
import { StreamDecoder, textEncoding } from "../../core/output/characters.ts";
import { Condition, ignore } from "../../core/promises.ts";

const SCROLLBACK_ROWS = 1000;
/** Past this much that is still to be drawn, the program waits. */
const MOST_UNDRAWN = 256 * 1024;
/** A program that asks faster than it reads gets no more answers. */
const MOST_UNREAD_ANSWERS = 64;
/** Of the output from before the screen, only a query at the very end can still be waiting for its answer. */
const OPEN_QUERY_BYTES = 64;
/** xterm keeps the host to itself for a whole write, and refuses to queue more than 50 MB. */
const SLICE_BYTES = 64 * 1024;
const LONGEST_BACKLOG = 16 * 2 ** 20;
/** The queries for the colours of the text and the background, which xterm leaves to a display. */
const COLOURS = { 10: "ffff/ffff/ffff", 11: "0000/0000/0000" };

/** Draws a process's output with xterm, and types that terminal's answers back. */
export class Emulator {
  readonly terminal: xterm.Terminal;
  /** Notified after each drawing, and at the end. */
  readonly changed: Condition = new Condition();
  /** The output has ended, and all of it is drawn. */
  hasEnded = false;
  readonly #feed: TerminalFeed;
  readonly #decoder: StreamDecoder;
  #drawn: Promise<void> = Promise.resolve();
  #undrawn = 0;
  #unreadAnswers = 0;
  #answers = false;

  constructor(feed: TerminalFeed) {
    const { columns: cols, rows } = feed.size;
    this.#feed = feed;
    this.#decoder = new StreamDecoder(textEncoding(feed.encoding));
    // At its default level, it logs each sequence that it cannot parse.
    const options = { cols, rows, scrollback: SCROLLBACK_ROWS, allowProposedApi: true, logLevel: "off" } as const;
    this.terminal = new xterm.Terminal(options);
    this.terminal.onData((keys) => this.#answer(keys));
    for (const [code, colour] of Object.entries(COLOURS)) {
      this.terminal.parser.registerOscHandler(Number(code), (data) => {
        if (data === "?") this.#answer(`\x1b]${code};rgb:${colour}\x1b\\`);
        return data === "?";
      });
    }

    const write = (chunk: Uint8Array): void | Promise<void> => {
      this.#draw(chunk);
      if (this.#undrawn > MOST_UNDRAWN) return this.#drawn;
    };
    // An output that has ended says so at once, before its backlog is queued.
    const end = (): void => queueMicrotask(() => this.#inOrder("", () => this.hasEnded = true));
    const backlog = feed.follow({ write, end }, (size) => this.#resize(size)).subarray(-LONGEST_BACKLOG);
    const settled = backlog.subarray(0, -OPEN_QUERY_BYTES);
    for (let at = 0; at < settled.length; at += SLICE_BYTES) this.#draw(settled.subarray(at, at + SLICE_BYTES));
    this.#inOrder("", () => this.#answers = true);
    this.#draw(backlog.subarray(settled.length));
  }

  /** Resolves when all output so far is drawn. */
  get drawn(): Promise<void> {
    return this.#drawn;
  }

  #draw(chunk: Uint8Array): void {
    const { length } = chunk;
    this.#undrawn += length;
    this.#inOrder(this.#decoder.write(chunk), () => this.#undrawn -= length);
  }

  #resize({ columns, rows }: TerminalSize): void {
    this.#inOrder("", () => this.terminal.resize(columns, rows));
  }

  #inOrder(text: string, then: () => unknown): void {
    this.#drawn = new Promise((resolve) => {
      // xterm takes an empty string for the end of its queue.
      this.terminal.write(text || new Uint8Array(), () => {
        then();
        resolve();
        this.changed.notify();
      });
    });
  }

  #answer(keys: string): void {
    if (!this.#answers || this.#unreadAnswers >= MOST_UNREAD_ANSWERS) return;
    this.#unreadAnswers++;
    void this.#feed.answer(Buffer.from(keys)).catch(ignore).then(() => this.#unreadAnswers--);
  }
}
