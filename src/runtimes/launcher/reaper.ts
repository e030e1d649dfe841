import type { Exit, Reaper, Signal, SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import { Child } from "../../core/child.ts";
import { defer } from "../../core/promises.ts";
import { within } from "../../core/timer.ts";
import type { Spawn } from "../runtime.ts";
import { closeQuietly, errorName, fs, openOwn, orNull, systemError } from "../system/builtins.ts";
import { clock } from "../system/clock.ts";
import { readText } from "../system/files.ts";
import { reserveDescriptor } from "../system/reserve.ts";
import { kill, signalName } from "../system/signals.ts";
import { HEARD_SIGNAL, NOTHING_RAN, REAPER_TITLE } from "./reaper-script.ts";

const TITLE = new RegExp(`^${REAPER_TITLE} (\\d+) (\\d+) (\\d+) \\.`);
const POLL_MS = 1;
const LONGEST_LOG = 256;

/** Starts a request that is wrapped in a reaper, and gives the reaper's child. With `null`, nothing has run. */
export async function spawnUnderReaper(spawn: Spawn, request: SpawnRequest): Promise<SpawnedProcess | null> {
  reserveDescriptor();
  // It holds the place of the log, which has to be opened once the command is running.
  const placeholder = openOwn("/dev/null", fs.constants.O_RDONLY);
  const { spawned, parent, title } = await awaitTitle(spawn, request).finally(() => closeQuietly(placeholder));
  const [, fd, pid = 0, errno] = title?.map(Number) ?? [];
  const log = title && !errno ? orNull(() => openOwn(`/proc/${parent.pid}/fd/${fd}`, fs.constants.O_RDONLY)) : null;
  if (log !== null) {
    parent.kill(HEARD_SIGNAL);
    return { ...spawned, ...childOf(parent, pid, log) };
  }

  spawned.stdin?.abort();
  for (const output of [spawned.stdout, spawned.stderr]) void output?.cancel();
  parent.kill(errno ? HEARD_SIGNAL : "SIGKILL");
  await parent.ended;
  if (errno) throw systemError(errorName(errno) ?? "", `exec failed with ${errorName(errno) ?? errno}`);
  if (parent.exit?.code === NOTHING_RAN) return null;
  throw systemError("ELOST", "the process that measures it has died");
}

async function awaitTitle(
  spawn: Spawn,
  request: SpawnRequest,
): Promise<{ spawned: SpawnedProcess; parent: Child; title: RegExpExecArray | null }> {
  const spawned = await spawn(request);
  const parent = new Child(spawned);
  let title: RegExpExecArray | null = null;
  while (!title && !await within(clock, POLL_MS, parent.ended)) {
    title = TITLE.exec(readText(`/proc/${parent.pid}/cmdline`, 64) ?? "");
  }
  return { spawned, parent, title };
}

function childOf(parent: Child, pid: number, log: number): Pick<SpawnedProcess, "pid" | "exited" | "kill" | "reaper"> {
  const exited = defer<Exit>();
  const buffer = new Uint8Array(LONGEST_LOG);
  let count: ReturnType<Reaper["read"]> = null;
  let isOpen = true;

  function read(): typeof count {
    const length = isOpen ? orNull(() => fs.readSync(log, buffer, 0, buffer.length, 0)) : null;
    const line = length ? String.fromCharCode(...buffer.subarray(0, length)).split("\n").at(-2) : undefined;
    // One that a child has stopped would never report.
    if (line === undefined && parent.isRunning) parent.kill("SIGCONT");
    if (line === undefined) return count;
    const [status = 0, wallMs = 0, cpuMs = 0, kibibytes = 0] = line.split(" ").map(Number);
    const signal = status & 0x7f;
    const exit = signal ? { code: null, signal: signalName(signal) } : { code: status >> 8, signal: null };
    exited.resolve(exit);
    return count = { exit, wallMs, cpuMs, largestMemory: kibibytes * 1024 };
  }

  const ended = parent.ended.then(() => {
    if (!read()) exited.reject(new Error("the process that measures it has died"));
    isOpen = false;
    closeQuietly(log);
  });
  return {
    pid,
    exited: exited.promise,
    // Its pid can be another's only once the reaper has collected it.
    kill: (signal: Signal) => void (parent.isRunning && !read() && kill(pid, signal)),
    reaper: {
      get pid(): number | null {
        return parent.isRunning ? parent.pid : null;
      },
      ended,
      read,
      dismiss: () => parent.kill("SIGKILL"),
    },
  };
}
