// The least that a job can be done with: the runtime's own call, with no supervision, no limit and nothing kept.
import { RUNTIME } from "./runtimes.mjs";

/** Starts a program, and gives a function that reads its next chunk. */
const OPENERS = {
  node([file, ...args]) {
    const chunks = process.getBuiltinModule("node:child_process").spawn(file, args).stdout[Symbol.asyncIterator]();
    return async () => (await chunks.next()).value;
  },
  bun(argv) {
    const reader = Bun.spawn(argv).stdout.getReader();
    return async () => (await reader.read()).value;
  },
  deno([file, ...args]) {
    const reader = new Deno.Command(file, { args, stdout: "piped" }).spawn().stdout.getReader({ mode: "byob" });
    let buffer = new ArrayBuffer(2 ** 16);
    return async () => {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      buffer = value.buffer;
      return done ? undefined : value;
    };
  },
};

/** It knows only of LF, and of output that ends with one. */
export class BareLines {
  #read;
  #decoder = new TextDecoder();
  #text = "";
  #at = 0;

  constructor(argv) {
    this.#read = OPENERS[RUNTIME](argv);
  }

  next() {
    const value = this.#cut();
    return value === null ? this.#nextChunk() : Promise.resolve({ value, done: false });
  }

  [Symbol.asyncIterator]() {
    return this;
  }

  #cut() {
    const at = this.#at;
    const end = this.#text.indexOf("\n", at);
    if (end < 0) return null;
    this.#at = end + 1;
    return this.#text.slice(at, end);
  }

  async #nextChunk() {
    for (let start = "", chunk; (chunk = await this.#read());) {
      start += this.#text.slice(this.#at);
      [this.#text, this.#at] = [this.#decoder.decode(chunk, { stream: true }), 0];
      const end = this.#cut();
      if (end !== null) return { value: start + end, done: false };
    }
    return { value: undefined, done: true };
  }
}
