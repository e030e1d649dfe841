import { Buffer } from "node:buffer";
import xterm from "@xterm/headless";
import type { TerminalFeed } from "../../core/calls/handle/terminal-feed.ts";
import { StreamDecoder, textEncoding } from "../../core/output/characters.ts";
import { Condition, ignore } from "../../core/promises.ts";
import { BoundedText } from "./bounded-text.ts";

const SCROLLBACK_ROWS = 1000;
/** A program that asks faster than it reads gets no more answers. */
const MOST_UNREAD_ANSWERS = 64;
/** Of the output from before the screen, only a query at the very end can still be waiting for its answer. */
const OPEN_QUERY_BYTES = 64;
/** The queries for the colours of the text and the background, which xterm leaves to a display. */
const COLOURS = { 10: "ffff/ffff/ffff", 11: "0000/0000/0000" };

/** xterm's public `write` draws on a later timer, which a test's fake timers would hold up. Its version is pinned for this. */
interface Internals {
  readonly _core: { writeSync(text: string): void };
}

/** Draws a process's output with xterm, and types that terminal's answers back. */
export class Emulator {
  readonly terminal: xterm.Terminal;
  /** Notified after each drawing, and at the end. */
  readonly changed: Condition = new Condition();
  hasEnded = false;
  readonly #feed: TerminalFeed;
  readonly #decoder: StreamDecoder;
  readonly #bounded: BoundedText = new BoundedText();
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

    const backlog = feed.follow({ write: (chunk) => this.#draw(chunk), end: () => this.#end() }, (size) => {
      this.terminal.resize(size.columns, size.rows);
      this.changed.notify();
    });
    this.#draw(backlog.subarray(0, -OPEN_QUERY_BYTES));
    this.#answers = true;
    this.#draw(backlog.subarray(-OPEN_QUERY_BYTES));
  }

  #draw(chunk: Uint8Array): void {
    const { cols: columns, rows } = this.terminal;
    const text = this.#bounded.write(this.#decoder.write(chunk), { columns, rows });
    if (text !== "") (this.terminal as unknown as Internals)._core.writeSync(text);
    this.changed.notify();
  }

  #end(): void {
    this.hasEnded = true;
    this.changed.notify();
  }

  #answer(keys: string): void {
    if (!this.#answers || this.#unreadAnswers >= MOST_UNREAD_ANSWERS) return;
    this.#unreadAnswers++;
    void this.#feed.answer(Buffer.from(keys)).catch(ignore).then(() => this.#unreadAnswers--);
  }
}
