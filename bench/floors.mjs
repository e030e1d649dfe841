// The least that a job can be done with: the runtime's own call, with no supervision, no limit and nothing kept.
import { RUNTIME } from "./runtimes.mjs";

/** Starts a program, and gives functions that read its next chunk and write to it. */
export const openBare = {
  node([file, ...args]) {
    const { stdin, stdout } = process.getBuiltinModule("node:child_process").spawn(file, args);
    const chunks = stdout[Symbol.asyncIterator]();
    return { read: async () => (await chunks.next()).value, write: (bytes) => stdin.write(bytes) };
  },
  bun(argv) {
    const { stdin, stdout } = Bun.spawn(argv, { stdin: "pipe" });
    const reader = stdout.getReader();
    return { read: async () => (await reader.read()).value, write: (bytes) => (stdin.write(bytes), stdin.flush()) };
  },
  deno([file, ...args]) {
    const { stdin, stdout } = new Deno.Command(file, { args, stdin: "piped", stdout: "piped" }).spawn();
    const [reader, writer] = [stdout.getReader({ mode: "byob" }), stdin.getWriter()];
    let buffer = new ArrayBuffer(2 ** 16);
    async function read() {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      buffer = value.buffer;
      return done ? undefined : value;
    }
    return { read, write: (bytes) => writer.write(bytes) };
  },
}[RUNTIME];

/** It knows only of LF, and of output that ends with one. */
export class BareLines {
  #read;
  #decoder = new TextDecoder();
  #text = "";
  #at = 0;

  constructor(argv) {
    this.#read = openBare(argv).read;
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
      [this.#text, this.#at] = [this.#decoder.decode(chunk, { stream: chunk.at(-1) > 127 }), 0];
      const end = this.#cut();
      if (end !== null) return { value: start + end, done: false };
    }
    return { value: undefined, done: true };
  }
}
