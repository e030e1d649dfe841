import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import type { Environment, Exit, SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import type { Helper } from "../../containment/os.ts";
import { codeOf } from "../../core/fault.ts";
import { MARKER } from "../../core/plan/environment.ts";
import { ignore } from "../../core/promises.ts";
import { withLauncher } from "../launcher/launcher.ts";
import { closeQuietly, fs, hasOwnProc } from "../system/builtins.ts";
import { isLargeHost, withSpawnHelper } from "./large-host.ts";
import { withTerminals } from "../terminal/pseudo-terminal.ts";
import { descriptorSink, descriptorSource, sinkOf, sourceOf } from "./streams.ts";
import { PipeSupply } from "../pipes/pipe-supply.ts";
import { withOwnPipes } from "../pipes/own-pipes.ts";
import { windowsOptions } from "../system/windows.ts";
import { argv0Of, CAPABILITIES, type Runtime, type Spawn, stdioOf } from "../runtime.ts";

export function nodeRuntime(isOwnWorker: boolean): Runtime {
  // A large host must not fork for the shell that makes pipes either. The helper takes only marked sessions.
  const spawnPipeShell: Spawn = (request) =>
    isLargeHost() && mayUseDescriptors()
      ? withPipes.spawn({ ...request, detached: true, env: { [MARKER]: "" } })
      : spawnNative(request);
  const supply = new PipeSupply(spawnNative, spawnPipeShell);
  const withPipes = withOwnPipes(withSpawnHelper(spawnNative), spawnNative, supply, {
    readFrom: (fd) => descriptorSource(fd, "pipe"),
    writeTo: descriptorSink,
  });
  // When a user's worker thread ends, Node closes every descriptor that `fs` opened there and did not close. Ours are
  // closed by sockets, so that number could be another file's by then. Such threads get Node's own pipes.
  const mayUseDescriptors = (): boolean => {
    const { isMainThread, workerData } = process.getBuiltinModule("node:worker_threads");
    return isMainThread || (isOwnWorker && workerData.servesMainThread);
  };
  const spawn: Spawn = (request) =>
    ![request.stdin, request.stdout, request.stderr].includes("pipe") || mayUseDescriptors()
      ? withPipes.spawn(request)
      : spawnNative(request);
  const { openPipe, pipeFolder } = withPipes;
  const backend = {
    local: true,
    capabilities: CAPABILITIES,
    openPipe,
    spawn: withTerminals(withLauncher(spawn, { hasProc: hasOwnProc, clearsIgnoredSignals: true }), {
      spawnNative,
      reader: () => hasOwnProc() && mayUseDescriptors() ? (master) => descriptorSource(master, "terminal") : null,
    }),
  };
  return { backend, spawnNative, startHelper, environment, pipeFolder };
}

function spawnNative(request: SpawnRequest): SpawnedProcess | Promise<SpawnedProcess> {
  const { file, args, cwd, env, detached, uid, gid } = request;
  const stdio = stdioOf(request);
  ensureDescriptors(stdio.filter((each) => each === "pipe").length);
  const child = process.getBuiltinModule("node:child_process").spawn(file, args, {
    cwd,
    env,
    stdio,
    detached,
    argv0: argv0Of(request),
    uid,
    gid,
    ...windowsOptions(request),
  });
  // Most failures to start come a tick later, as an event.
  if (child.pid === undefined) return new Promise((_, reject) => child.on("error", reject));
  return {
    pid: child.pid,
    stdin: child.stdin ? sinkOf(child.stdin) : undefined,
    stdout: child.stdout ? sourceOf(child.stdout) : undefined,
    stderr: child.stderr ? sourceOf(child.stderr) : undefined,
    exited: exitOf(child),
    kill: (signal) => void child.kill(signal as NodeJS.Signals),
    unref: () => child.unref(),
  };
}

/** When a spawn runs out of descriptors half way, Node leaks those that it has made. This throws before it can. */
function ensureDescriptors(pipes: number): void {
  if (pipes === 0 || process.platform === "win32") return;
  const probes: number[] = [];
  try {
    // A pair for each pipe, and one through which the child reports a failed exec.
    while (probes.length < 2 * (pipes + 1)) probes.push(fs.openSync("/dev/null", "r"));
  } catch (error) {
    if (codeOf(error) === "EMFILE") throw error;
  } finally {
    probes.forEach(closeQuietly);
  }
}

function exitOf(child: ChildProcess): Promise<Exit> {
  // After the start, an error only says that a signal could not be sent.
  return new Promise((resolve) => child.on("error", ignore).on("exit", (code, signal) => resolve({ code, signal })));
}

function startHelper([file = "", ...args]: readonly string[], env: Environment, detached: boolean): Helper {
  const { spawn } = process.getBuiltinModule("node:child_process");
  ensureDescriptors(1);
  const child = spawn(file, args, { cwd: "/", env, stdio: ["pipe", "ignore", "ignore"], detached });
  const ended = exitOf(child);
  if (child.pid === undefined) throw new Error(`Could not start ${file}`);
  child.unref();
  const stdin = (child.stdin as Socket).unref().on("error", ignore);
  return { pid: child.pid, write: (text) => void stdin.write(text), ended };
}

/** A spread would take twice as long: it asks the system about each name once more. */
function environment(): Record<string, string> {
  const { env } = process;
  const copy: Record<string, string> = {};
  for (const name of Object.getOwnPropertyNames(env)) {
    // Node lists names that it cannot read, such as those that are not UTF-8.
    const value = env[name];
    if (value !== undefined) copy[name] = value;
  }
  return copy;
}
