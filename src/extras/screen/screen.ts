import { TERMINAL, type TerminalFeed } from "../../core/calls/handle/terminal-feed.ts";
import { describePattern, timeoutError, toMatcher, WAIT_CHECKS, waitFor } from "../../core/calls/handle/waiting.ts";
import { maskText } from "../../core/output/secrets/masker.ts";
import { checkBoolean, checkFields, isRecord, wrong } from "../../core/plan/checks.ts";
import { type Duration, formatDuration } from "../../core/plan/units.ts";
import { callSiteOf, withStackOf } from "../../core/report/call-site.ts";
import { Emulator } from "./emulator.ts";

/** A place on the screen. The top left is column 0 of row 0. */
export interface Position {
  /** Cells from the left. */
  readonly column: number;
  /** Rows from the top. */
  readonly row: number;
}

/** What `text` gives. */
export interface TextOptions {
  /** Begin with the last 1,000 rows that have scrolled off the top. */
  readonly scrollback?: boolean | undefined;
}

/** How `waitFor` waits. */
export interface ScreenWaitOptions {
  /** How long to wait. By default, until the output ends. */
  readonly timeout?: Duration | undefined;
  /** Ends the wait with the signal's reason. */
  readonly signal?: AbortSignal | undefined;
}

/** What a person would see on a process's terminal. It can still be read after the process has ended. */
export interface Screen {
  /** The rows, without the blanks at their ends and the empty rows at the bottom. */
  text(options?: TextOptions): Promise<string>;
  /** Where the cursor is. */
  readonly cursor: Position;
  /** Whether the program has taken the whole screen over, as vi and less do. */
  readonly isFullScreen: boolean;
  /** The first match on the screen, now or later. It rejects with the screen in its message, and stops nothing. */
  waitFor(pattern: string | RegExp, options?: ScreenWaitOptions): Promise<RegExpExecArray>;
}

/** It is kept on the process, where every copy of this module finds it. Two screens would both answer each query. */
const SCREEN = Symbol.for("runleash.screen");

export function makeScreen(process: unknown): Screen {
  if (!isRecord(process) || !(TERMINAL in process)) wrong("The process", "what start gives", process);
  const handle = process as { [TERMINAL](): TerminalFeed; [SCREEN]?: Screen };
  if (!handle[SCREEN]) Object.defineProperty(handle, SCREEN, { value: new EmulatedScreen(handle[TERMINAL]()) });
  return handle[SCREEN] as Screen;
}

class EmulatedScreen implements Screen {
  readonly #feed: TerminalFeed;
  readonly #emulator: Emulator;

  constructor(feed: TerminalFeed) {
    this.#feed = feed;
    this.#emulator = new Emulator(feed);
  }

  get cursor(): Position {
    const { buffer: { active }, cols } = this.#emulator.terminal;
    return { column: Math.min(active.cursorX, cols - 1), row: active.cursorY };
  }

  get isFullScreen(): boolean {
    return this.#emulator.terminal.buffer.active.type === "alternate";
  }

  text(options: unknown = {}): Promise<string> {
    return new Promise((resolve) => {
      resolve(this.#render(checkFields({ scrollback: checkBoolean }, options).scrollback ? "scrollback" : "rows"));
    });
  }

  async waitFor(pattern: unknown, options: unknown = {}): Promise<RegExpExecArray> {
    const site = callSiteOf(this.waitFor);
    const [matcher, limits] = [toMatcher(pattern), checkFields(WAIT_CHECKS, options)];
    const emulator = this.#emulator;
    let isOver = false;
    const search = async (): Promise<RegExpExecArray | null> => {
      for (; !isOver; await emulator.changed.wait()) {
        const match = matcher.exec(this.#render("rows")) ?? matcher.exec(this.#render("lines"));
        if (match || emulator.hasEnded) return match;
      }
      return null;
    };
    const match = await waitFor(search(), limits, this.#feed.clock).finally(() => {
      isOver = true;
      emulator.changed.notify();
    });
    if (match && match !== "timeout") return match;

    const wanted = describePattern(pattern, this.#feed.secrets);
    const shown = `\nscreen:\n${this.#render("rows").replace(/^/gm, "  | ")}`;
    const error = match
      ? timeoutError(`The screen did not show ${wanted} within ${formatDuration(limits.timeout ?? 0)}${shown}`)
      : new Error(`The output ended, and the screen does not show ${wanted}${shown}`);
    throw withStackOf(site, error);
  }

  /** As `lines`, a row that wrapped goes on in the next, and the blanks that the program wrote are kept. */
  #render(form: "rows" | "scrollback" | "lines"): string {
    const { buffer: { active }, cols } = this.#emulator.terminal;
    const { secrets } = this.#feed;
    const first = form === "scrollback" ? 0 : active.baseY;
    let [text, stretch] = ["", ""];
    for (let index = first; index < active.length; index++) {
      const row = active.getLine(index);
      const cells = row?.translateToString(true) ?? "";
      const isContinued = form === "lines" && active.getLine(index + 1)?.isWrapped;
      stretch += (form === "lines" ? cells : cells.trimEnd()) + (isContinued ? "" : "\n");
      // A program such as less wraps a line by itself, so any row that is full may go on in the next.
      if (secrets.length > 0 && row?.getCell(cols - 1)?.getChars() && index + 1 < active.length) continue;
      [text, stretch] = [text + maskAcrossRows(stretch, secrets), ""];
    }
    // Moves of the cursor can join the halves of a secret.
    return maskText(form === "lines" ? text.replace(/\n+$/, "") : text.trimEnd(), secrets);
  }
}

/** Rows with a secret that runs from one into the next become one line. */
function maskAcrossRows(rows: string, secrets: readonly string[]): string {
  if (!/\n./s.test(rows)) return rows;
  const join = (text: string): string => text.replace(/\n(?=.)/gs, "");
  const joined = maskText(join(rows), secrets);
  return joined === join(maskText(rows, secrets)) ? rows : joined;
}
