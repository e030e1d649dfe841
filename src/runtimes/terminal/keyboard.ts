import type { ByteSink } from "../../core/backend.ts";
import { ignore } from "../../core/promises.ts";
import { systemError } from "../system/builtins.ts";
import { clock } from "../system/clock.ts";

export interface InputState {
  /** In canonical mode, the terminal itself edits lines. In raw mode, the program gets each key. */
  readonly isCanonical: boolean;
  readonly echoes: boolean;
  /** A read would not wait. In canonical mode, that takes a whole line or an EOF. */
  readonly isReadable: boolean;
  readonly unread: number;
}

/** The input side of a terminal. */
export interface LineDiscipline {
  /** The bytes of input that it holds. */
  readonly capacity: number;
  /** Whether `state` can flush a line. */
  readonly canFlush: boolean;
  /** It may be given up once the signal aborts. */
  send(keys: Uint8Array, signal: Pick<AbortSignal, "aborted">): Promise<void>;
  /** With `flushesLine`, an unfinished line with none before it is then made readable, and no key is added for that. */
  state(flushesLine: boolean): Promise<InputState | null>;
}

const [EOF, LF, CR, SPACE, DEL] = [4, 10, 13, 32, 127];
const EOF_KEY = Uint8Array.of(EOF);
/** Room for the control characters that may come before a line can be broken. */
const MARGIN = 95;
/** A REPL may want one to leave a block and one to exit. A full-screen program takes each for a command. */
const MOST_RAW_EOFS = 3;
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 500];

/** Types on a terminal, so that neither a long line nor the end of the input is lost. */
export class Keyboard implements ByteSink {
  readonly #terminal: LineDiscipline;
  /** An `AbortController` would make an event that nobody listens for. */
  readonly #signal: { aborted: boolean } = { aborted: false };
  #lineBytes = 0;
  #lastKey: number = LF;
  /** Above 0 while the input has ended, and the EOF key may be typed again. */
  #rawEofsLeft = 0;
  #pauseMs: number = SHORTEST_PAUSE_MS;
  #cancelRepeat: (() => void) | undefined;

  constructor(terminal: LineDiscipline) {
    this.#terminal = terminal;
  }

  /** A line is broken only where more of it follows. A read that began during a flush takes no EOF before a byte. */
  async write(chunk: Uint8Array): Promise<void> {
    const { capacity, canFlush } = this.#terminal;
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const key = chunk[at] as number;
      const endsLine = key === LF || key === CR || key === EOF;
      // A control character may have emptied the line, or be about to change the next key.
      const isLong = this.#lineBytes >= capacity - (this.#lastKey >= SPACE && this.#lastKey !== DEL ? MARGIN : 0);
      if (isLong && !endsLine) {
        await this.#send(chunk.subarray(from, from = at));
        // Linux would drop a NUL at the end of a flushed line.
        await this.#handOverLine(canFlush && this.#lastKey !== 0);
      }
      this.#lineBytes = endsLine ? 0 : isLong ? 1 : this.#lineBytes + 1;
      this.#lastKey = key;
    }
    await this.#send(chunk.subarray(from));
  }

  /** In the middle of a line, the first EOF key only hands that over. */
  close(): void {
    this.#rawEofsLeft = MOST_RAW_EOFS;
    this.#send(this.#lineBytes > 0 ? Uint8Array.of(EOF, EOF) : EOF_KEY).catch(ignore);
  }

  abort(): void {
    this.#rawEofsLeft = 0;
    this.#cancelRepeat?.();
    this.#signal.aborted = true;
  }

  /** An EOF key is used up by one read, and destroyed by a change to raw mode. So each later prompt gets another. */
  onOutput(chunk: Uint8Array): void {
    if (this.#rawEofsLeft === 0) return;
    this.#cancelRepeat?.();
    this.#cancelRepeat = chunk.at(-1) === LF ? undefined : clock.schedule(() => void this.#repeatEof(), this.#pauseMs);
  }

  async #repeatEof(): Promise<void> {
    this.#pauseMs = Math.min(this.#pauseMs * 2, LONGEST_PAUSE_MS);
    const state = await this.#terminal.state(false);
    // A password prompt could take it for an empty password.
    if (!state || state.isReadable || (state.isCanonical && !state.echoes) || this.#rawEofsLeft === 0) return;
    if (!state.isCanonical) this.#rawEofsLeft--;
    await this.#send(EOF_KEY).catch(ignore);
  }

  /**
   * Keeps a line in canonical mode from passing the capacity. Keys that wait behind a full queue get the mode of a later
   * time, so it waits until there are none.
   */
  async #handOverLine(flushes: boolean): Promise<void> {
    for (let pauseMs = SHORTEST_PAUSE_MS;; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
      const state = await this.#terminal.state(flushes);
      if (this.#signal.aborted) return;
      if (!state) throw new Error("The terminal's mode could not be read, so a long line might be cut");
      if (state.isCanonical && !state.isReadable) return flushes ? undefined : await this.#send(EOF_KEY);
      if (!state.isCanonical && state.unread < this.#terminal.capacity) return;
      await new Promise<void>((resolve) => clock.schedule(resolve, pauseMs));
    }
  }

  async #send(keys: Uint8Array): Promise<void> {
    await this.#terminal.send(keys, this.#signal);
    if (this.#signal.aborted) throw systemError("EPIPE", "The terminal is closed");
  }
}
