import { Buffer } from "node:buffer";
import type { ByteSink, ByteSource, Exit, SpawnedProcess, SpawnRequest, Stdio } from "../core/backend.ts";
import { codeOf, messageOf } from "../core/fault.ts";
import { ignore } from "../core/promises.ts";
import { pullSource } from "../core/supervise/sources.ts";
import { closeQuietly, fs, hasOwnProc, orNull, soon, systemError } from "./builtins.ts";
import { deno, type DenoChild } from "./deno-globals.ts";
import { environment, lacks, variable } from "./deno-permissions.ts";
import { spawnWithLentPipes } from "./deno-pipes.ts";
import { withSetsid } from "./deno-sessions.ts";
import { retryIfBusy, writeFile } from "./files.ts";
import { PipeSlots } from "./pipe-slots.ts";
import { type HelperProcess, type Runtime, toolRequest } from "./runtime.ts";

const READ_BYTES = 64 * 1024;
const MOST_SPARE_BUFFERS = 64;
const KEEP_ALIVE_MS = 3_600_000;

export function denoRuntime(): Runtime {
  const slots = new PipeSlots(spawnNative);
  const spawnInSession = withSetsid(spawnToOutlive);
  const backend = {
    local: true,
    spawn: (request: SpawnRequest) =>
      hasProc() ? spawnWithLentPipes(request, spawnInSession, spawnNative) : spawnInSession(request),
    openPipe: () => hasProc() ? slots.openPipe() : Promise.resolve(null),
  };
  const stdinIsTerminal = (): boolean => deno().stdin.isTerminal();
  return {
    backend,
    spawnNative,
    spawnHelper: (argv, env, stdout) => asHelper(spawnInSession({ ...toolRequest(argv, "pipe", env), stdout })),
    lacks,
    environment,
    variable,
    stdinIsTerminal,
    writeFile: writeWithoutBlocking,
  };
}

function hasProc(): boolean {
  return !lacks("proc") && hasOwnProc();
}

/**
 * When the host crashes, Deno sends SIGKILL to each child that is neither detached nor unref'd, and so gets ahead of
 * the guardian's SIGTERM. Where there is a guardian, such a child is unref'd, and a timer keeps the host alive instead.
 */
function spawnToOutlive(request: SpawnRequest): SpawnedProcess {
  const child = spawnNative(request);
  if (request.detached || process.platform === "win32" || lacks("run")) return child;
  child.unref?.();
  const timer = setInterval(ignore, KEEP_ALIVE_MS);
  const unref = (): void => clearInterval(timer);
  child.exited.then(unref, unref);
  return { ...child, unref };
}

function spawnNative(request: SpawnRequest): SpawnedProcess {
  const [stdin, stdout, stderr] = [request.stdin, request.stdout, request.stderr].map(denoStdio);
  const { args, cwd, env, detached, verbatimArguments: windowsRawArguments } = request;
  let child: DenoChild;
  try {
    const options = {
      args,
      cwd,
      env,
      clearEnv: !request.extendEnv,
      stdin,
      stdout,
      stderr,
      detached,
      windowsRawArguments,
    };
    child = new (deno().Command)(request.file, options).spawn();
  } catch (error) {
    throw systemError(startErrorCode(error), messageOf(error), error);
  }
  return {
    pid: child.pid,
    stdin: stdin === "piped" ? sinkOf(child) : undefined,
    stdout: stdout === "piped" ? sourceOf(child.stdout) : undefined,
    stderr: stderr === "piped" ? sourceOf(child.stderr) : undefined,
    exited: child.status.then(({ code, signal }) => ({ code: signal ? null : code, signal }), exitByUnnamedSignal),
    kill: (signal) => child.kill(signal),
    unref: () => child.unref(),
  };
}

function denoStdio(stdio: Stdio | "stdout"): string | number {
  return typeof stdio === "object" ? stdio.fd : stdio === "ignore" ? "null" : stdio === "inherit" ? stdio : "piped";
}

const CODES_BY_NAME: Readonly<Record<string, string>> = {
  NotCapable: "EPERM",
  NotFound: "ENOENT",
  PermissionDenied: "EACCES",
};

function startErrorCode(error: unknown): string {
  const message = messageOf(error);
  if (/No such cwd|cwd is not a directory/.test(message)) return "ENOCWD";
  const [, errno] = /\(os error (\d+)\)/.exec(message) ?? [];
  const codes = process.platform === "win32" ? [] : Object.entries(process.getBuiltinModule("node:os").constants.errno);
  return codeOf(error) ?? codes.find(([, number]) => number === Number(errno))?.[0] ??
    CODES_BY_NAME[(error as Error).name] ?? "";
}

/** Deno has no names for the real-time signals, and rejects instead. */
function exitByUnnamedSignal(error: unknown): Exit {
  const [, number] = /Invalid signal: (\d+)/.exec(messageOf(error)) ?? [];
  if (number === undefined) throw error;
  return { code: null, signal: `SIG${number}` };
}

/** Deno would allocate 64 KiB for each chunk, however small, so it is lent a buffer instead. */
const spareBuffers: ArrayBuffer[] = [];

function sourceOf(stream: ReadableStream<Uint8Array>): ByteSource {
  const reader = stream.getReader({ mode: "byob" });
  let buffer = spareBuffers.pop() ?? new ArrayBuffer(READ_BYTES);
  const read = async (): Promise<Uint8Array | undefined> => {
    const { done, value } = await reader.read(new Uint8Array(buffer));
    if (value) buffer = value.buffer;
    if (done && value && spareBuffers.length < MOST_SPARE_BUFFERS) spareBuffers.push(buffer);
    return done ? undefined : value;
  };
  return pullSource(read, reader, soon);
}

function sinkOf(child: DenoChild): ByteSink {
  const writer = child.stdin.getWriter();
  writer.closed.catch(ignore);
  return {
    write: (chunk) => writer.write(chunk),
    close: () => void writer.close().catch(ignore),
    abort: () => void writer.abort().catch(ignore),
  };
}

/** Deno's `fs.write` blocks the thread, which a stalled reader of the host's output must not be able to do. */
async function writeWithoutBlocking(fd: number, bytes: Uint8Array): Promise<void> {
  if (fd > 2) return await writeFile(fd, bytes);
  const stream = fd === 1 ? deno().stdout : deno().stderr;
  for (let at = 0; at < bytes.length;) at += await stream.write(bytes.subarray(at)).catch(retryIfBusy);
}

function asHelper(helper: SpawnedProcess): HelperProcess {
  helper.unref?.();
  const native = helper.stdin as ByteSink;
  // A write to Deno's own stream is lost if the host dies in the same tick. One to a descriptor is not.
  const flags = fs.constants.O_WRONLY | fs.constants.O_NONBLOCK;
  const fd = hasProc() ? orNull(() => fs.openSync(`/proc/${helper.pid}/fd/0`, flags)) : null;
  const sink = fd === null ? native : immediateSink(fd, native);
  return {
    write: (text) => void sink.write(Buffer.from(text)).catch(ignore),
    ended: helper.exited.then(sink.abort),
  };
}

function immediateSink(fd: number, native: ByteSink): ByteSink {
  let backlog: Promise<void> | null = null;
  const close = (): void => {
    native.abort();
    void Promise.resolve(backlog).then(() => closeQuietly(fd));
  };
  return {
    write(chunk: Uint8Array): Promise<void> {
      const written = backlog ? 0 : orNull(() => fs.writeSync(fd, chunk)) ?? 0;
      if (written === chunk.length) return Promise.resolve();
      const rest: Promise<void> = Promise.resolve(backlog).then(() => writeFile(fd, chunk.subarray(written))).catch(
        ignore,
      ).then(() => {
        if (backlog === rest) backlog = null;
      });
      return backlog = rest;
    },
    close,
    abort: close,
  };
}
