import { Buffer } from "node:buffer";
import type { ByteSource, SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import { codeOf, messageOf } from "../../core/fault.ts";
import { ignore } from "../../core/promises.ts";
import { toSource } from "../../core/stdio/sources.ts";
import { systemProgram } from "../launcher/wrappers.ts";
import { lateReader, type ReadFrom } from "../pipes/late-reader.ts";
import { pollingSource, writeAll } from "../pipes/polling.ts";
import { type Spawn, toolRequest } from "../runtime.ts";
import {
  closeQuietly,
  errorName,
  fs,
  IS_OLD_DENO,
  isShortage,
  openOwn,
  orNull,
  systemError,
} from "../system/builtins.ts";
import { soon } from "../system/clock.ts";
import { IOCTLS, type Ioctls, printState, setSize } from "./ioctls.ts";
import { type InputState, Keyboard } from "./keyboard.ts";

/** What a runtime does in its own way. */
export interface MasterAccess {
  readonly spawnNative: Spawn;
  /** The flag that the host lacks to open a terminal. */
  missingFlag?(): string | null;
  /** How to wait for output on the event loop. With `null`, it is polled. */
  reader?(): ReadFrom | null;
  /** Writes what the master takes now, and gives the count. */
  write?(master: number, keys: Uint8Array): number;
}

/** Serves requests for a terminal. The host opens the master, and `launch` has a wrapper of the child's take the slave. */
export function withTerminals(launch: Spawn, runtime: MasterAccess): Spawn {
  async function spawnOnTerminal(request: SpawnRequest): Promise<SpawnedProcess> {
    const ioctls = availableIoctls(runtime);
    const master = openMaster();
    let started: Started | null = null;
    try {
      const wrapped = { ...request, stdin: "pipe", inputBytes: 0, stdout: "pipe", stderr: { fd: master } } as const;
      started = await awaitExec(await launch({ ...wrapped, detached: true }), request.uid);
    } finally {
      if (!started) closeQuietly(master);
    }
    if (started) return attach(started, master, ioctls, runtime);
    if (request.mark === undefined) throw systemError("ENOTTY", "perl ended before it had set one up");
    // The wrapper that sets the mark has failed, so nothing has run.
    return await spawnOnTerminal({ ...request, mark: undefined });
  }
  return (request) => request.terminal ? spawnOnTerminal(request) : launch(request);
}

function availableIoctls(runtime: MasterAccess): Ioctls {
  const flag = runtime.missingFlag?.();
  if (!IOCTLS) throw systemError("ENOTTY", 'on this system, it takes a backend that declares "terminal"');
  if (flag) throw systemError("ENOTTY", `it needs ${flag}`);
  if (!systemProgram("perl")) throw systemError("ENOTTY", "it needs the system's perl; install that");
  return IOCTLS;
}

function openMaster(): number {
  try {
    return openOwn("/dev/ptmx", fs.constants.O_RDWR | fs.constants.O_NOCTTY);
  } catch (error) {
    if (isShortage(error)) throw error;
    const remedy = codeOf(error) === "ENOSPC" ? "all are in use; set concurrency" : "it needs /dev/ptmx and /dev/pts";
    throw systemError("ENOTTY", `${remedy} (${messageOf(error)})`, error);
  }
}

interface Started {
  readonly child: SpawnedProcess;
  /** While the host holds this, the child keeps its terminal even if it closes all three streams. */
  readonly slave: number;
}

/** Reads the wrapper's report, which ends at the exec. Gives `null` if there was none. */
async function awaitExec(child: SpawnedProcess, uid: number | undefined): Promise<Started | null> {
  let [report, slave] = ["", undefined as number | undefined];
  let failure: unknown;
  const openSlave = (path: string): void => {
    // Opened for writing only, it cannot become the host's controlling terminal.
    slave = IS_OLD_DENO ? fs.openSync(path, "a") : openOwn(path, fs.constants.O_WRONLY | fs.constants.O_NOCTTY);
    if (uid !== undefined) fs.chownSync(path, uid, fs.fstatSync(slave).gid);
    child.stdin?.close();
  };
  await toSource(child.stdout as ByteSource, soon).pump((chunk) => {
    const [path = "", rest] = (report += Buffer.from(chunk).toString()).split("\n");
    try {
      if (rest !== undefined && slave === undefined) openSlave(path);
    } catch (error) {
      failure = error;
      child.kill("SIGKILL");
    }
  }).catch((error: unknown) => failure = error);
  const problem = report.replace(/^.*\n/, "");
  if (slave !== undefined && !problem && !failure) return { child, slave };

  if (slave !== undefined) closeQuietly(slave);
  if (failure) orNull(() => child.kill("SIGKILL"));
  child.stdin?.abort();
  await child.exited.catch(ignore);
  if (failure) throw isShortage(failure) ? failure : systemError("ENOTTY", messageOf(failure), failure);
  if (problem.startsWith("!")) throw systemError("ENOTTY", `the system refused to set it up (${problem.slice(1)})`);
  if (problem) throw systemError(errorName(Number(problem)) ?? "", `exec failed with error ${problem}`);
  return null;
}

function attach({ child, slave }: Started, master: number, ioctls: Ioctls, runtime: MasterAccess): SpawnedProcess {
  const readFrom = runtime.reader?.();
  const source = readFrom
    ? lateReader(master, child.exited, readFrom)
    : pollingSource(master, child.exited, () => closeQuietly(master));
  let isSlaveOpen = true;

  async function ask(code: string): Promise<string> {
    if (!isSlaveOpen) return "";
    const tool = await runtime.spawnNative(toolRequest([`${systemProgram("perl")}`, "-e", code], { fd: slave }));
    let answer = "";
    await toSource(tool.stdout as ByteSource, soon).pump((chunk) => void (answer += Buffer.from(chunk).toString()));
    await tool.exited;
    return answer;
  }

  const keyboard = new Keyboard({
    capacity: ioctls.inputQueue,
    send: (keys, signal) =>
      writeAll(keys, (at) => {
        source.expectOutput?.();
        return runtime.write?.(master, keys.subarray(at)) ?? fs.writeSync(master, keys, at);
      }, signal),
    canFlush: ioctls.flushesByMode,
    async state(flushesLine: boolean): Promise<InputState | null> {
      const answer = await ask(printState(ioctls, flushesLine)).catch(() => "");
      const [canonical, echo, readable, unread] = answer.split(" ").map(Number);
      return unread === undefined
        ? null
        : { isCanonical: canonical !== 0, echoes: echo !== 0, isReadable: readable !== 0, unread };
    },
  });
  const release = (): void => {
    keyboard.abort();
    if (isSlaveOpen) closeQuietly(slave);
    isSlaveOpen = false;
    source.expectOutput?.();
  };
  child.exited.then(release, release);

  return {
    ...child,
    pipePaths: [],
    stdin: keyboard,
    stdout: {
      async pump(accept: (chunk: Uint8Array) => void | Promise<void>): Promise<void> {
        await source.pump((chunk) => {
          keyboard.onOutput(chunk);
          return accept(chunk);
        }).catch((error: unknown) => {
          // That is how Linux says that the last slave is closed.
          if (codeOf(error) !== "EIO") throw error;
        }).finally(release);
      },
      expectOutput: () => source.expectOutput?.(),
      cancel(): void {
        release();
        source.cancel();
      },
    },
    resize: (size) => ask(setSize(size, ioctls)).then(ignore),
  };
}
