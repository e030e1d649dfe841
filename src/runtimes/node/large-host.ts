import type { SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import { MARKER } from "../../core/plan/environment.ts";
import { fs, hasOwnProc, orNull } from "../system/builtins.ts";
import { clock } from "../system/clock.ts";
import { readText } from "../system/files.ts";
import type { Spawn } from "../runtime.ts";
import { SpawnHelper } from "./spawn-helper.ts";

/** `always` or `never`. By default the helper is used once direct spawns are seen to be slow. */
export const HELPER_SWITCH = "RUNLEASH_SPAWN_HELPER";

const SLOW_MS = 2;
const SLOW_IN_A_ROW = 2;
/** In a smaller host, a slow spawn means a busy machine, and a helper would be no faster. */
const LARGE_HOST_BYTES = 128 * 2 ** 20;
const MOST_HELPERS = 8;
const INHERITED_TRAITS = /^(Uid|Gid|Groups|Cap\w+|NoNewPrivs|Seccomp|Cpus_allowed):.*/gm;

/**
 * Node forks to spawn, and that blocks the host for longer the more memory it holds. So a large host has a small
 * helper process spawn for it, whenever the child could not tell the difference.
 */
export function withSpawnHelper(spawnDirectly: Spawn): Spawn {
  let mode: string | undefined;
  let helper: SpawnHelper | null = null;
  /** What the helper's children inherit, once it is ready. */
  let helperTraits: string | null = null;
  let helpersStarted = 0;
  let slowInARow = 0;

  function startHelper(): void {
    if (helpersStarted++ >= MOST_HELPERS || !isPlainNode() || !hasOwnProc()) return;
    const started = helper = orNull(() => new SpawnHelper());
    void started?.ready.then((isReady) => helperTraits = isReady && started.pid ? traitsOf(started.pid).traits : null);
  }

  function retireHelper(): void {
    helper?.retire();
    helper = helperTraits = null;
  }

  function spawnAndTime(request: SpawnRequest): SpawnedProcess | Promise<SpawnedProcess> {
    const startedAt = clock.now();
    const child = spawnDirectly(request);
    slowInARow = clock.now() - startedAt > SLOW_MS ? slowInARow + 1 : 0;
    if (!helper && slowInARow >= SLOW_IN_A_ROW && isLargeHost()) startHelper();
    return child;
  }

  function spawnIfReady(request: SpawnRequest): SpawnedProcess | Promise<SpawnedProcess> {
    if (helper?.isGone) retireHelper();
    if (!helper || helperTraits === null) return spawnAndTime(request);
    const { traits, umask } = traitsOf(process.pid);
    if (traits !== helperTraits || Number.isNaN(umask)) retireHelper();
    const stdio = helper && descriptorsOf(request);
    return stdio
      ? helper.spawn(request, stdio, umask).then((child) => child ?? spawnDirectly(request))
      : spawnDirectly(request);
  }

  return (request) => {
    mode ??= process.env[HELPER_SWITCH] ?? "";
    // Should the helper die during a spawn, only the marker could find what it started.
    if (mode === "never" || !request.detached || !(MARKER in request.env)) return spawnDirectly(request);
    if ((request.uid ?? request.gid ?? request.descriptors) !== undefined) return spawnDirectly(request);
    if (mode !== "always") return spawnIfReady(request);
    if (helper?.isGone) retireHelper();
    if (!helper) startHelper();
    const starting = helperTraits === null ? helper : null;
    if (!starting) return spawnIfReady(request);
    starting.hold(1);
    return starting.ready.then(() => {
      starting.hold(-1);
      return spawnIfReady(request);
    });
  };
}

/** Asking needs /proc and a spare descriptor, and must not fail a spawn that has succeeded. */
export function isLargeHost(): boolean {
  return (orNull(() => process.memoryUsage.rss()) ?? 0) > LARGE_HOST_BYTES;
}

/** Anything else at `execPath` might take the helper's script for a reason to run the user's application again. */
function isPlainNode(): boolean {
  return /\/node(js)?-?\d*$/.test(process.execPath) && !process.versions.electron &&
    !Object.hasOwn(process, "pkg") && !Object.hasOwn(process, "permission") &&
    !process.getBuiltinModule("node:sea")?.isSea();
}

/** What a child inherits and no spawn option can set: user, capabilities, limits and priority. And the umask. */
function traitsOf(pid: number): { traits: string; umask: number } {
  const status = readText(`/proc/${pid}/status`, 8192) ?? "";
  const priority = orNull(() => process.getBuiltinModule("node:os").getPriority(pid));
  const traits = `${status.match(INHERITED_TRAITS)} ${readText(`/proc/${pid}/limits`, 8192)} ${priority}`;
  return { traits, umask: parseInt(/^Umask:\s*(\d+)/m.exec(status)?.[1] ?? "", 8) };
}

/** `null` unless the helper can give the child the very same streams: a file that is opened again is not the same. */
function descriptorsOf({ stdin, stdout, stderr }: SpawnRequest): (number | null)[] | null {
  const descriptors = [stdin, stdout, stderr].map((stdio, index) => {
    if (typeof stdio !== "object") return stdio === "ignore" ? null : stdio === "inherit" ? index : NaN;
    return stdio.fd < 3 || orNull(() => fs.readlinkSync(`/proc/self/fd/${stdio.fd}`))?.startsWith("pipe:")
      ? stdio.fd
      : NaN;
  });
  return descriptors.includes(NaN) ? null : descriptors;
}
