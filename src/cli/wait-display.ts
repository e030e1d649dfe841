import { ignore } from "../core/promises.ts";
import { host } from "../runtimes/host.ts";
import { isTerminal, notice, STDERR, write } from "./terminal.ts";

const REDRAW_MS = 100;
const LOG_EVERY_MS = 5000;
const ERASE_LINE = "\r\x1b[2K";
/** A line that wrapped could not be erased, so the terminal is told to cut it off instead. */
const [NO_WRAP, WRAP] = ["\x1b[?7l", "\x1b[?7h"];

/** Shows what the wait is waiting for: on a terminal as one line that is redrawn, and in a log as plain lines. */
export class WaitDisplay {
  state = "starting";
  readonly #isLive = isTerminal(STDERR) && host.system.variable("TERM") !== "dumb";
  #timer: ReturnType<typeof setInterval> | undefined;
  #isDrawn = false;
  #isMidLine = false;
  #lastOutput: Promise<unknown> = Promise.resolve();

  async begin(what: string, limit: string): Promise<void> {
    const startedAt = performance.now();
    const line = (): string =>
      `waiting for ${what}: ${((performance.now() - startedAt) / 1000).toFixed(1)} s of ${limit} (${this.state})`;
    this.#timer = this.#isLive
      ? setInterval(() => this.#draw(line()), REDRAW_MS)
      : setInterval(() => notice(line()), LOG_EVERY_MS);
    if (!this.#isLive) await notice(`waiting for ${what}, for up to ${limit}`);
  }

  /** Writes the server's output, clear of the waiting line. */
  relay(fd: number, chunk: Uint8Array): Promise<void> {
    if (!this.#timer || !this.#isLive) return write(fd, chunk);
    if (isTerminal(fd)) this.#isMidLine = chunk.at(-1) !== 10;
    this.#erase();
    return this.#inOrder(fd, chunk);
  }

  async end(): Promise<void> {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#erase();
    await this.#lastOutput;
  }

  #draw(line: string): void {
    // Drawing would overwrite the server's unfinished line, which may be a question.
    if (this.#isMidLine) return;
    this.#isDrawn = true;
    void this.#inOrder(STDERR, `${ERASE_LINE}${NO_WRAP}runleash: ${line}${WRAP}`);
  }

  #erase(): void {
    if (this.#isDrawn) void this.#inOrder(STDERR, ERASE_LINE);
    this.#isDrawn = false;
  }

  /** Both descriptors lead to one screen. */
  #inOrder(fd: number, data: string | Uint8Array): Promise<void> {
    const written = this.#lastOutput.then(() => write(fd, data));
    this.#lastOutput = written.catch(ignore);
    return written;
  }
}
