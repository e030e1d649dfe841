import { Buffer } from "node:buffer";
import type { Observer } from "../output/observer.ts";

/** Private modes that are off in a shell: cursor keys, the alternate screen, mouse and focus reports, pasting. */
const USUALLY_OFF = [1, 47, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1047, 1049, 2004, 2026];
/** Wrapping, and a visible cursor. */
const USUALLY_ON = [7, 25];
// deno-lint-ignore no-control-regex -- it is an escape sequence.
const MODE_CHANGE = /\x1b\[\?([\d;]+)([hl])/g;
const LONGEST_CHANGE = 32;
/** The keypad, the colours and the scrolling region. Setting that moves the cursor, which is saved meanwhile. */
const RESET_REST = "\x1b>\x1b7\x1b[r\x1b8\x1b[0m";

/** Notes the modes that output switches on the host's terminal, for a program that gets no chance to switch them back. */
export class DisplayModes implements Observer {
  readonly #changed: Set<number> = new Set();
  #end = "";

  write(chunk: Uint8Array): void {
    const text = this.#end + Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length).toString("latin1");
    for (const [, modes = "", letter] of text.matchAll(MODE_CHANGE)) {
      for (const mode of modes.split(";").map(Number)) {
        if ((letter === "h" ? USUALLY_OFF : USUALLY_ON).includes(mode)) this.#changed.add(mode);
        else this.#changed.delete(mode);
      }
    }
    this.#end = text.slice(-LONGEST_CHANGE);
  }

  end(): void {}

  /** What puts them back. It is empty after a program that tidied up. */
  get undo(): Uint8Array {
    const changes = [...this.#changed].map((mode) => `\x1b[?${mode}${USUALLY_ON.includes(mode) ? "h" : "l"}`).join("");
    return Buffer.from(changes && changes + RESET_REST);
  }
}
