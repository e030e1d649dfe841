import type { ByteSink, ByteSource, Exit, SpawnedProcess, SpawnRequest, Stdio } from "../../core/backend.ts";
import { codeOf, messageOf } from "../../core/fault.ts";
import { ignore } from "../../core/promises.ts";
import { pullSource } from "../../core/stdio/sources.ts";
import { asPipeError, errorName, fs, IS_OLD_DENO, systemError } from "../system/builtins.ts";
import { soon } from "../system/clock.ts";
import { deno, type DenoChild } from "./api.ts";
import { countedWrite } from "./counted-write.ts";
import { withTerminals } from "../terminal/pseudo-terminal.ts";
import { DenoHelper } from "./helper.ts";
import { environment, hasProc, lacks, variable } from "./permissions.ts";
import { needsHeldPipes, spawnWithHeldPipes } from "./pipes.ts";
import { withLauncher, wrap } from "../launcher/launcher.ts";
import { newSession, systemProgram } from "../launcher/wrappers.ts";
import { leaveToGuardian } from "./keep-alive.ts";
import { PIPE_BUF, retryIfBusy, writeFile } from "../system/files.ts";
import { NamedPipes } from "../pipes/named-pipes.ts";
import { withRealPipes } from "../pipes/real-pipes.ts";
import { PipeSupply } from "../pipes/pipe-supply.ts";
import { CAPABILITIES, type Runtime, toolRequest } from "../runtime.ts";

const READ_BYTES = 64 * 1024;
const MOST_SPARE_BUFFERS = 64;

export function denoRuntime(): Runtime {
  const pipes = new PipeSupply(spawnNative);
  const spawnGuarded = (request: SpawnRequest): SpawnedProcess =>
    spawnNative(request, process.platform !== "win32" && !lacks("run"));
  const named = new NamedPipes(spawnNative);
  const spawnNamed = withRealPipes(spawnGuarded, (names) => usesNamedPipes() ? named.open(names) : []);
  const launch = withLauncher(
    (request) => hasProc() ? spawnWithHeldPipes(request, spawnGuarded, spawnNative) : spawnNamed(request),
    // Deno forks to start a session, which is slow in a large host, and drops root's supplementary groups.
    { hasProc, avoidsDetached: !IS_OLD_DENO, copiesStreams, confusesStreams: IS_OLD_DENO, delegatesArgv0: mayWrap },
  );
  const spawn = withTerminals(launch, { spawnNative, missingFlag: () => lacks("proc"), write: countedWrite });
  let guardian: DenoHelper | undefined;
  const backend = {
    local: true,
    capabilities: CAPABILITIES,
    // No child starts before the guardian has heard of its run.
    spawn: (request: SpawnRequest) => guardian?.backlog?.then(() => spawn(request)) ?? spawn(request),
    // A copy of a pipe that only perl could close would hold the next stage up.
    openPipe: () => hasProc() && !IS_OLD_DENO && systemProgram("perl") ? pipes.openPipe() : Promise.resolve(null),
  };
  const startHelper: Runtime["startHelper"] = (argv, env, detached) => {
    const request: SpawnRequest = { ...toolRequest(argv, "pipe", env), stdout: "ignore", detached };
    const session = detached && hasProc() && !IS_OLD_DENO && newSession();
    const helper = new DenoHelper(spawnGuarded(session ? wrap(request, [session]) : request));
    return detached ? guardian = helper : helper;
  };
  const isTerminal = (fd: 0 | 1): boolean => deno()[fd ? "stdout" : "stdin"].isTerminal();
  return {
    backend,
    spawnNative,
    startHelper,
    lacks,
    environment,
    variable,
    isTerminal,
    pipeFolder: () => usesNamedPipes() ? named.folder() : null,
    runBlocking: (file, args) => void new (deno().Command)(file, { args }).outputSync(),
    leavesModes: true,
    losesPartialWrites: true,
    writeFile: writeWithoutBlocking,
  };
}

function mayWrap(): boolean {
  return process.platform !== "win32" && !lacks("proc");
}

/** A copy of a named pipe that only perl could close would let a daemon hold the run up. */
function usesNamedPipes(): boolean {
  return mayWrap() && !hasProc() && !IS_OLD_DENO && systemProgram("perl") !== undefined;
}

/** Deno leaves each descriptor that it is given for a stream open in the child a second time, under a high number. */
function copiesStreams(request: SpawnRequest): boolean {
  const { stdin, stdout, stderr } = request;
  if (!mayWrap()) return false;
  if ([stdin, stdout, stderr].some((each) => typeof each === "object")) return true;
  const { merges, mayBlock } = needsHeldPipes(request);
  return hasProc() ? merges || mayBlock : stdout === "pipe" || stderr === "pipe";
}

function spawnNative(request: SpawnRequest, isGuarded: boolean = false): SpawnedProcess {
  const [stdin, stdout, stderr] = [request.stdin, request.stdout, request.stderr].map(denoStdio);
  const { args, cwd, env, detached, uid, gid, verbatimArguments: windowsRawArguments } = request;
  if (request.argv0 !== undefined) throw systemError("ENOTSUP", "on Deno, argv0 needs perl and --allow-all");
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
      uid,
      gid,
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
    unref: isGuarded && !detached ? leaveToGuardian(child) : () => child.unref(),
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
  // Before 2.8, Deno starts nothing once the host's own directory is gone. The program is not to blame.
  if (message.includes("failed resolving cwd")) return "";
  const [, errno] = /\(os error (\d+)\)/.exec(message) ?? [];
  return codeOf(error) ?? errorName(Number(errno)) ?? CODES_BY_NAME[(error as Error).name] ?? "";
}

/** Deno has no names for the real-time signals, and rejects instead. */
function exitByUnnamedSignal(error: unknown): Exit {
  const [, number] = /Invalid signal: (\d+)/.exec(messageOf(error)) ?? [];
  if (number === undefined) throw error;
  return { code: null, signal: `SIG${Number(number)}` };
}

/** Deno would allocate 64 KiB for each chunk, however small, so it is given a buffer to read into. */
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
    write: (chunk) => writer.write(chunk).catch((error: unknown) => Promise.reject(asPipeError(error))),
    close: () => void writer.close().catch(ignore),
    abort: () => void writer.abort().catch(ignore),
  };
}

/** Deno's `fs.write` blocks the thread, which a stalled reader of the host's output must not be able to do. */
async function writeWithoutBlocking(fd: number, bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
  if (fd > 2) return await writeFile(fd, bytes, signal, fs.fstatSync(fd).isFIFO() ? PIPE_BUF : Infinity);
  const stream = fd === 1 ? deno().stdout : deno().stderr;
  for (let at = 0; at < bytes.length;) at += await stream.write(bytes.subarray(at)).catch(retryIfBusy);
}
