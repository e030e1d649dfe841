import { Buffer } from "node:buffer";
import type {
  ByteSink,
  ByteSource,
  Environment,
  Exit,
  Signal,
  SpawnedProcess,
  SpawnRequest,
} from "../../core/backend.ts";
import type { Helper } from "../../containment/os.ts";
import { codeOf } from "../../core/fault.ts";
import { ignore } from "../../core/promises.ts";
import { pullSource } from "../../core/stdio/sources.ts";
import { withLauncher } from "../launcher/launcher.ts";
import { asPipeError, closeQuietly, hasOwnProc, isShortage, systemError } from "../system/builtins.ts";
import { soon } from "../system/clock.ts";
import { PipeSupply } from "../pipes/pipe-supply.ts";
import { withOwnPipes } from "../pipes/own-pipes.ts";
import { pollingSink, pollingSource } from "../pipes/polling.ts";
import { withTerminals } from "../terminal/pseudo-terminal.ts";
import { windowsOptions } from "../system/windows.ts";
import { isBefore } from "../system/versions.ts";
import { argv0Of, CAPABILITIES, type Runtime, stdioOf, toolRequest } from "../runtime.ts";
import { joinReads } from "./joined-reads.ts";

interface FileSink {
  write(chunk: Uint8Array): unknown;
  flush(): unknown;
  end(): unknown;
}

interface Subprocess {
  readonly pid: number;
  readonly stdin: FileSink;
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
  readonly exited: Promise<number>;
  readonly exitCode: number | null;
  readonly signalCode: Signal | number | null;
  kill(signal: Signal): void;
  unref(): void;
}

declare const Bun: {
  spawn(argv: readonly string[], options: object): Subprocess;
  file(fd: number): { stream(): ReadableStream<Uint8Array> };
};

/** Bun 1.3 ignores `uid` and `gid`, and reads a pipe without bound however slow its reader is. */
const IS_OLD_BUN = isBefore("bun", 1, 4);

export function bunRuntime(): Runtime {
  // Before Bun 1.5, a `net.Socket` on a pipe loses input or never writes it.
  const ends = { readFrom, writeTo: pollingSink };
  const { spawn, openPipe, pipeFolder } = withOwnPipes(spawnNative, spawnNative, new PipeSupply(spawnNative), ends);
  const capabilities = CAPABILITIES.filter((each) => !IS_OLD_BUN || (each !== "uid" && each !== "gid"));
  // Bun's own terminal cannot be paused, so a slow reader would not hold its child up.
  const spawnAnywhere = withTerminals(withLauncher(spawn, { hasProc: hasOwnProc }), {
    spawnNative,
    reader: () => hasOwnProc() && !IS_OLD_BUN ? (master, exited) => readFrom(master, exited, "terminal") : null,
  });
  const backend = { local: true, capabilities, openPipe, spawn: spawnAnywhere };
  return { backend, spawnNative, startHelper, pipeFolder };
}

function spawnNative(request: SpawnRequest): SpawnedProcess {
  const { file, args, cwd, env, detached, uid, gid } = request;
  const stdio = stdioOf(request);
  const options = { cwd, env, stdio, detached, uid, gid, ...windowsOptions(request) };
  let child: Subprocess;
  try {
    child = Bun.spawn([file, ...args], { ...options, argv0: argv0Of(request) });
  } catch (error) {
    // The other runtimes, like any shell, take a file with no shebang for a shell script.
    if (codeOf(error) !== "ENOEXEC") throw error;
    child = Bun.spawn(["/bin/sh", file, ...args], options);
  }
  return {
    pid: child.pid,
    stdin: stdio[0] === "pipe" ? sinkOf(child) : undefined,
    // Output is buffered without bound until it has a reader, so it gets one at once.
    stdout: stdio[1] === "pipe" ? sourceOf(child.stdout) : undefined,
    stderr: stdio[2] === "pipe" ? sourceOf(child.stderr) : undefined,
    exited: child.exited.then(() => exitOf(child)),
    kill: (signal) => child.kill(signal),
    unref: () => child.unref(),
  };
}

function exitOf({ exitCode, signalCode }: Subprocess): Exit {
  return { code: exitCode, signal: typeof signalCode === "number" ? `SIG${signalCode}` : signalCode };
}

/** Each chunk has a buffer of its own. Freeing that at once, not at the next collection, keeps a flood's memory flat. */
function sourceOf(stream: ReadableStream<Uint8Array>, kind?: "terminal"): ByteSource {
  const reader = stream.getReader();
  let last: Uint8Array | undefined;
  const read = async (): Promise<Uint8Array | undefined> => {
    if (last && last.length === last.buffer.byteLength) {
      (last.buffer as unknown as { transfer(size: 0): void }).transfer(0);
    }
    return last = (await reader.read()).value;
  };
  return pullSource(kind === "terminal" ? joinReads(read) : read, reader, soon);
}

function sinkOf(child: Subprocess): ByteSink {
  const { stdin } = child;
  const close = (): void => void (async () => await stdin.end())().catch(ignore);
  return {
    async write(chunk: Uint8Array): Promise<void> {
      // A write after the exit would succeed silently.
      if (child.exitCode !== null || child.signalCode !== null) throw systemError("EPIPE", "The process has exited");
      try {
        await Promise.all([stdin.write(chunk), stdin.flush()]);
      } catch (error) {
        throw asPipeError(error);
      }
    },
    close,
    abort: close,
  };
}

function startHelper(argv: readonly string[], env: Environment, detached: boolean): Helper {
  const helper = spawnNative({ ...toolRequest(argv, "pipe", env), stdout: "ignore", detached });
  helper.unref?.();
  const write = (text: string): void => void helper.stdin?.write(Buffer.from(text)).catch(ignore);
  return { pid: helper.pid, write, ended: helper.exited };
}

/** Bun reads from a copy of the descriptor. A host that has none left for that polls. */
function readFrom(fd: number, exited: Promise<unknown>, kind?: "terminal"): ByteSource {
  const polling = pollingSource(fd, exited, () => closeQuietly(fd));
  if (IS_OLD_BUN) return polling;
  let source: ByteSource = polling;
  return {
    async pump(accept: (chunk: Uint8Array) => void | Promise<void>): Promise<void> {
      try {
        await (source = sourceOf(Bun.file(fd).stream(), kind)).pump(accept);
      } catch (error) {
        if (!isShortage(error)) throw error;
        await (source = polling).pump(accept);
      } finally {
        polling.cancel();
      }
    },
    cancel: () => source.cancel(),
  };
}
