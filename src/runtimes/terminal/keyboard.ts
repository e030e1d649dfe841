import type { ByteSink } from "../../core/backend.ts";
import { ignore } from "../../core/promises.ts";
import { systemError } from "../system/builtins.ts";
import { clock } from "../system/clock.ts";

/** The input side of a terminal. */
export interface LineDiscipline {
  /** The bytes of input that it holds. */
  readonly capacity: number;
  /** It may be given up once the signal aborts. */
  send(keys: Uint8Array, signal: AbortSignal): Promise<void>;
  /** In canonical mode, the terminal itself edits lines. In raw mode, the program gets each key. */
  state(): Promise<{ readonly isCanonical: boolean; readonly unread: number } | null>;
}

const [EOF, LF, CR, DEL] = [4, 10, 13, 127];
const EOF_KEY = Uint8Array.of(EOF);
/** Room for the control characters that may come before a line can be broken. */
const MARGIN = 95;
/** A program that wants raw mode has mostly set it by this time after its start. */
const START_UP_MS = 250;
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 500];

/** Types on a terminal, so that neither a long line nor the end of the input is lost. */
export class Keyboard implements ByteSink {
  readonly #terminal: LineDiscipline;
  readonly #startedAt: number = clock.now();
  readonly #aborted: AbortController = new AbortController();
  #lineBytes = 0;
  /** The EOF key has been typed, perhaps before a line editor was there to read it. */
  #mayRepeatEof = false;
  #pauseMs: number = SHORTEST_PAUSE_MS;
  #cancelRepeat: (() => void) | undefined;

  constructor(terminal: LineDiscipline) {
    this.#terminal = terminal;
  }

  /** In canonical mode, the EOF key in the middle of a line hands that part over and is no input itself. */
  async write(chunk: Uint8Array): Promise<void> {
    const longestPart = this.#terminal.capacity - MARGIN;
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const key = chunk[at] as number;
      if (key === LF || key === CR || key === EOF) this.#lineBytes = 0;
      // A control character may have emptied the line, and then the key would end the input.
      else if (++this.#lineBytes >= longestPart && (key >= 32 || key === 9 || key === 0) && key !== DEL) {
        await this.#send(chunk.subarray(from, from = at + 1));
        this.#lineBytes = 0;
        if (await this.#wouldCutLine()) await this.#send(EOF_KEY);
      }
    }
    await this.#send(chunk.subarray(from));
  }

  close(): void {
    this.#mayRepeatEof = true;
    this.#send(this.#lineBytes > 0 ? Uint8Array.of(EOF, EOF) : EOF_KEY).catch(ignore);
  }

  abort(): void {
    this.#mayRepeatEof = false;
    this.#cancelRepeat?.();
    // Without a reason, it would make an error, which takes longer than all the rest.
    this.#aborted.abort(null);
  }

  /** The change to raw mode destroys an EOF that is unread, so it is typed once more at the first prompt in that mode. */
  onOutput(chunk: Uint8Array): void {
    if (!this.#mayRepeatEof) return;
    this.#cancelRepeat?.();
    this.#cancelRepeat = chunk.at(-1) === LF ? undefined : clock.schedule(() => void this.#repeatEof(), this.#pauseMs);
  }

  async #repeatEof(): Promise<void> {
    this.#pauseMs = Math.min(this.#pauseMs * 2, LONGEST_PAUSE_MS);
    if ((await this.#terminal.state())?.isCanonical !== false || !this.#mayRepeatEof) return;
    this.#mayRepeatEof = false;
    await this.#send(EOF_KEY).catch(ignore);
  }

  /** Keys that wait behind a full queue get the mode of a later time, so the answer waits until there are none. */
  async #wouldCutLine(): Promise<boolean> {
    for (let pauseMs = SHORTEST_PAUSE_MS;; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
      const state = await this.#terminal.state();
      if (this.#aborted.signal.aborted) return false;
      if (!state) throw new Error("The terminal's mode could not be read, so a long line might be cut");
      const isSettled = state.isCanonical
        ? clock.now() - this.#startedAt > START_UP_MS
        : state.unread < this.#terminal.capacity;
      if (isSettled) return state.isCanonical;
      await new Promise<void>((resolve) => clock.schedule(resolve, pauseMs));
    }
  }

  async #send(keys: Uint8Array): Promise<void> {
    await this.#terminal.send(keys, this.#aborted.signal);
    if (this.#aborted.signal.aborted) throw systemError("EPIPE", "The terminal is closed");
  }
}
