// Each library's fastest fair form of each job. Every loader imports only its own library.
import { RUNTIME, SUBJECT } from "./runtimes.mjs";

const NO_LIMIT = 2 ** 28;

/**
 * `text` gives stdout, `feed` the same for a text as input, `lines` an async iterable, and `drain` the number of bytes
 * that it threw away.
 */
export const CONTENDERS = {
  async runleash(entry = SUBJECT) {
    const { lines, run } = await import(entry);
    return {
      text: async (argv) => (await run(argv)).stdout,
      feed: async (argv, input) => (await run(argv, { input })).stdout,
      lines,
    };
  },
  async execa() {
    const { execa } = await import("execa");
    return {
      text: async ([file, ...args]) =>
        (await execa(file, args, { stdin: "ignore", stripFinalNewline: false, maxBuffer: NO_LIMIT })).stdout,
      feed: async ([file, ...args], input) => (await execa(file, args, { input })).stdout,
      lines: ([file, ...args]) => execa(file, args, { stdin: "ignore", buffer: false }),
    };
  },
  async tinyexec() {
    const { x } = await import("tinyexec");
    const start = ([file, ...args]) =>
      x(file, args, { nodePath: false, nodeOptions: { stdio: ["ignore", "pipe", "pipe"] } });
    return {
      text: async (argv) => (await start(argv)).stdout,
      feed: async ([file, ...args], stdin) => (await x(file, args, { nodePath: false, stdin })).stdout,
      lines: start,
    };
  },
  async "nano-spawn"() {
    const { default: spawn } = await import("nano-spawn");
    const start = ([file, ...args]) => spawn(file, args, { stdin: "ignore" });
    return {
      text: async (argv) => (await start(argv)).stdout,
      feed: async ([file, ...args], input) => (await spawn(file, args, { input })).stdout,
      lines: (argv) => start(argv).stdout,
    };
  },
  async zx() {
    const { $ } = await import("zx/core");
    const quiet = $({ quiet: true, shell: "/bin/sh", prefix: "exec ", stdio: ["ignore", "pipe", "pipe"] });
    return {
      text: async (argv) => (await quiet`${argv}`).stdout,
      feed: async (argv, input) => (await quiet({ input, stdio: "pipe" })`${argv}`).stdout,
      lines: (argv) => quiet`${argv}`,
    };
  },
  async dax() {
    const { $ } = await import("dax");
    return {
      text: async (argv) => (await $`${argv}`.stdin("null").stdout("piped")).stdout,
      feed: async (argv, input) => (await $`${argv}`.stdinText(input).stdout("piped")).stdout,
      lines: (argv) => $`${argv}`.stdin("null").linesIter(),
    };
  },
  native: () => NATIVE[RUNTIME](),
  /** Deno's `detached` forks, which is slower still. */
  async "native, own session"() {
    const { text } = await NATIVE[RUNTIME]({ detached: true });
    return { text: RUNTIME === "deno" ? (argv) => text(["/usr/bin/setsid", ...argv]) : text };
  },
};

async function count(stream) {
  let bytes = 0;
  for await (const chunk of stream) bytes += chunk.length;
  return bytes;
}

const NATIVE = {
  deno: () => ({
    text: async ([file, ...args]) => new TextDecoder().decode((await new Deno.Command(file, { args }).output()).stdout),
    drain: ([file, ...args]) => count(new Deno.Command(file, { args, stdout: "piped" }).spawn().stdout),
  }),
  bun: (options) => ({
    async text(argv) {
      const child = Bun.spawn(argv, { stderr: "pipe", ...options });
      return (await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]))[0];
    },
    drain: (argv) => count(Bun.spawn(argv).stdout),
  }),
  async node(options) {
    const { spawn } = await import("node:child_process");
    const { Buffer } = await import("node:buffer");
    const each = ([file, ...args], onChunk) =>
      new Promise((resolve) =>
        spawn(file, args, { stdio: ["ignore", "pipe", "pipe"], ...options }).on("close", resolve).stdout.on(
          "data",
          onChunk,
        )
      );
    return {
      async text(argv) {
        const chunks = [];
        await each(argv, (chunk) => chunks.push(chunk));
        return Buffer.concat(chunks).toString();
      },
      async drain(argv) {
        let bytes = 0;
        await each(argv, (chunk) => bytes += chunk.length);
        return bytes;
      },
    };
  },
};

export const PEERS = ["execa", "tinyexec", "nano-spawn", "zx", "dax"];
