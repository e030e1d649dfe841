import { Buffer } from "node:buffer";
import fs from "node:fs";
import { type PrivateFolder, removeFile } from "./folder.ts";
import { LONGEST_RECORD, parseState, type SavedState } from "./saved-state.ts";

/** The file to which one command's shell appends its directory and variables. */
export class StateFile {
  readonly path: string;
  readonly #fd: number;

  constructor(folder: PrivateFolder, name: string) {
    ({ file: this.path, fd: this.#fd } = folder.create(name));
  }

  seed(text: string): void {
    if (text !== "") fs.writeFileSync(this.#fd, text);
  }

  read(): SavedState | null {
    const { size } = fs.fstatSync(this.#fd);
    const bytes = Buffer.alloc(Math.min(size, 2 * LONGEST_RECORD));
    return parseState(bytes.toString("latin1", 0, fs.readSync(this.#fd, bytes, 0, bytes.length, size - bytes.length)));
  }

  remove(): void {
    fs.closeSync(this.#fd);
    removeFile(this.path);
  }
}
