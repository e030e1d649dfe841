// deno-lint-ignore-file no-control-regex -- keys are control characters.
import type { RunningProcess } from "../../../core/calls/api.ts";
import { formatSize } from "../../../core/plan/units.ts";

const [INTERRUPT, END_OF_INPUT] = ["\x03", "\x04"];
/** How models spell those two keys when they fail to escape them. */
const SPELLED_KEY = /^(?:(?:\^|ctrl[-+])([cd])|\\(?:x0|u000)([34]))$/i;
const MOST_UNREAD = 2 ** 20;

/** Types a model's input, so that Enter, Ctrl-C and Ctrl-D mean the same on pipes as on a terminal. */
export class Keyboard {
  readonly #process: RunningProcess;
  readonly #hasTerminal: boolean;
  #unread = 0;

  constructor(process: RunningProcess, hasTerminal: boolean) {
    this.#process = process;
    this.#hasTerminal = hasTerminal;
  }

  /** Resolves when the input has been taken, which may be never. `readsKeys`: a menu on pipes wants CR for Enter. */
  async type(input: string, readsKeys: boolean): Promise<void> {
    const [, letter, digit] = SPELLED_KEY.exec(input.trim()) ?? [];
    const spelled = letter ?? digit;
    const keys = spelled ? /[c3]/i.test(spelled) ? INTERRUPT : END_OF_INPUT : input;
    const typed = keys.replace(/\r\n?|\n/g, this.#hasTerminal || readsKeys ? "\r" : "\n");
    // On a terminal, the key would wait behind what is unread.
    const parts = this.#hasTerminal && this.#unread === 0 ? [this.#write(typed)] : this.#typeApart(typed);
    await Promise.all(parts);
  }

  #typeApart(keys: string): Promise<void>[] {
    return keys.split(/([\x03\x04])/).filter(Boolean).map((part) => {
      if (part === INTERRUPT) return this.#process.kill("SIGINT");
      return part === END_OF_INPUT && !this.#hasTerminal ? this.#process.closeStdin() : this.#write(part);
    });
  }

  async #write(text: string): Promise<void> {
    if (this.#unread + text.length > MOST_UNREAD) {
      throw new RangeError(`No more than ${formatSize(MOST_UNREAD)} can wait for the job to read it`);
    }
    this.#unread += text.length;
    await this.#process.write(text).finally(() => this.#unread -= text.length);
  }
}
