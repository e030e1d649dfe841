import { Buffer } from "node:buffer";
import type { Environment, SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import { codeOf } from "../../core/fault.ts";
import { interpreterOf } from "../../core/plan/launch.ts";
import type { Spawn } from "../runtime.ts";
import { fs, orNull, systemError } from "../system/builtins.ts";
import { clock } from "../system/clock.ts";
import { readText } from "../system/files.ts";
import { type RawVariable, rawVariables } from "../system/raw-variables.ts";
import { stillLaunching, watchExec } from "./exec-watch.ts";
import { checkInheritedSignals } from "./inherited-signals.ts";
import { reaperRequest } from "./reaper-script.ts";
import { spawnUnderReaper } from "./reaper.ts";
import { SYSTEM_CALLS } from "./system-calls.ts";
import {
  type FinalSteps,
  finalSteps,
  hasSteps,
  markInLimit,
  newSession,
  systemProgram,
  type Wrapper,
} from "./wrappers.ts";

/** What a runtime leaves to the launcher. */
export interface Shortcomings {
  hasProc(): boolean;
  /** Its own way to start a session is worse than an extra exec. */
  readonly avoidsDetached?: boolean;
  /** Its children ignore no signal, whatever the host does. */
  readonly clearsIgnoredSignals?: boolean;
  /** Whether the child would get a second copy of a standard stream. */
  copiesStreams?(request: SpawnRequest): boolean;
  /** Given the host's stdout for a child's stderr, it passes on the host's stderr. */
  readonly confusesStreams?: boolean;
  /** Whether `argv0` is for a wrapper to set, since the runtime cannot. */
  delegatesArgv0?(): boolean;
}

/** A backend whose children have another parent calls `watchExec` there, with `execPattern`. */
export interface WrappedRequest extends SpawnRequest {
  readonly execPattern?: string;
}

export interface WrappedProcess extends SpawnedProcess {
  readonly afterExec?: string | undefined;
}

/**
 * Does what has to happen between fork and exec, which no runtime offers. The program is started through a chain of
 * wrappers, each of which execs the next, so its pid, arguments, variables and exit status stay its own.
 */
export function withLauncher(spawnBare: Spawn, runtime: Shortcomings): Spawn {
  /** The wrappers that have turned out unable to set the mark. */
  const refusing = new Set<string>();

  function spawn(request: SpawnRequest): ReturnType<Spawn> {
    const spawning = spawnBare(request);
    const startedAt = clock.now();
    return "then" in spawning ? spawning : { ...spawning, ageMs: () => clock.now() - startedAt };
  }

  function launch(request: SpawnRequest, skipped: ReadonlySet<string> = refusing): ReturnType<Spawn> {
    const { argv0, env, stderr, terminal } = request;
    const hasProc = runtime.hasProc();
    const reaps = request.isMeasured && hasProc && SYSTEM_CALLS && !skipped.has("perl") && systemProgram("perl");
    const outermost = reaps ? reaperRequest(request) : request;
    const session = hasProc && request.detached && runtime.avoidsDetached ? newSession() : null;
    const mark = hasProc && request.mark ? markInLimit(request.mark, outermost.env, skipped) : null;
    const closesCopies = runtime.copiesStreams?.(request) ?? false;
    const steps: FinalSteps = {
      closesCopies,
      wantsSession: session !== null,
      terminal,
      resetsTerminalSignals: terminal !== undefined && !runtime.clearsIgnoredSignals,
      reaper: reaps ? request : undefined,
      mergesStderr: closesCopies && Boolean(runtime.confusesStreams) && typeof stderr === "object" && stderr.fd === 1,
      resetsSignals: checkInheritedSignals(hasProc),
      rawVariables: hasProc ? rawVariables().filter(({ name, value }) => env[name] === value) : [],
    };
    if (!(session ?? mark) && !hasSteps(steps) && (argv0 === undefined || !runtime.delegatesArgv0?.())) {
      return spawn(request);
    }
    const last = finalSteps(request.file, { ...steps, argv0, ...!hasProc && { rawVariables: loaderVariables(env) } });
    const wrappers = [last?.startsSession ? null : session, mark, last].filter((wrapper) => wrapper !== null);
    const without = (name: string): ReturnType<Spawn> => launch(request, new Set([...skipped, name]));
    // A reaper, and the step that takes a terminal, each report on the exec themselves.
    if (reaps || terminal) {
      const wrapped = wrap(outermost, wrappers);
      return Promise.resolve(reaps ? spawnUnderReaper(spawnBare, wrapped) : spawnBare(wrapped))
        .then((child) => child ? { ...child, isMarked: mark !== null } : without(mark?.name ?? "perl"));
    }
    if ((argv0 !== undefined && !last) || !seemsRunnable(request.file)) return spawn(request);
    const retry = (isForGood: boolean): ReturnType<Spawn> => {
      if (mark && isForGood) refusing.add(mark.name);
      return mark ? without(mark.name) : spawn(request);
    };
    return launchThrough(wrappers, request, mark !== null, retry);
  }

  /** `retry` is called if the program has not run, for a fault of the wrappers'. */
  async function launchThrough(
    wrappers: Wrapper[],
    request: SpawnRequest,
    marks: boolean,
    retry: (isForGood: boolean) => ReturnType<Spawn>,
  ): Promise<SpawnedProcess> {
    // A program with a wrapper's name cannot be told from it.
    const names = wrappers.map(({ name }) => request.file.endsWith(`/${name}`) ? "" : name);
    const execPattern = stillLaunching(names);
    const wrapped: WrappedRequest = { ...wrap(request, wrappers), execPattern };
    let child: WrappedProcess;
    try {
      // Thanks to this await, runs that start in one tick wait for their execs together.
      child = await spawn(wrapped);
    } catch (error) {
      if (!/^E(ACCES|PERM|NOENT|NOEXEC)$/.test(codeOf(error) ?? "")) throw error;
      // The first wrapper could not start, so nothing has run.
      return await retry(false);
    }
    const seen = child.afterExec ?? (runtime.hasProc() ? watchExec(child.pid, execPattern) : "");
    const [, name = "?", status, limits] = /^\d+ \((\w+)\) Z .* (\d+)\n([^]*)/.exec(seen) ?? [];
    const code = Number(status) >> 8;
    // Without the mark, the chain has not got as far as the program. gVisor, for one, refuses the limit.
    const lacksMark = marks && names.includes(name) && code > 0 && limits && !limits.includes(`${request.mark}`);
    if (!lacksMark && !(name === names.at(-1) && (code === 126 || code === 127))) return { ...child, isMarked: marks };

    child.stdin?.abort();
    for (const stream of [child.stdout, child.stderr]) void stream?.cancel();
    if (!lacksMark) {
      // `seemsRunnable` has checked the host's own right to run it, but not another user's.
      const cause = code === 127 ? "ENOENT" : request.uid === undefined ? "ETXTBSY" : "EACCES";
      throw systemError(cause, "the file is open for writing, or cannot be executed");
    }
    return await retry(code === 1);
  }

  return (request) => launch(request);
}

export function wrap(request: SpawnRequest, wrappers: readonly Wrapper[]): SpawnRequest {
  const [file = "", ...args] = [...wrappers.flatMap(({ argv }) => argv), request.file, ...request.args];
  const env = wrappers.reduce((all, { env }) => env ? { ...all, ...env } : all, request.env);
  const detached = request.detached && !wrappers.some(({ startsSession }) => startsSession);
  return { ...request, file, args, env, detached, argv0: undefined };
}

/** macOS takes these from its own perl, so they have to be put back. */
function loaderVariables(env: Environment): RawVariable[] {
  return Object.entries(env).filter(([name]) => /^(DYLD_|LD_LIBRARY_PATH$)/.test(name))
    .map(([name, value]) => ({ name, value, bytes: Buffer.from(`${name}=${value}`) }));
}

/** What would plainly fail is left to the runtime, which has the exact error, and prints nothing. */
function seemsRunnable(file: string): boolean {
  if (!file.startsWith("/")) return false;
  const interpreter = interpreterOf(readText(file, 256) ?? "") ?? file;
  return orNull(() => [file, interpreter].forEach((each) => fs.accessSync(each, fs.constants.X_OK))) !== null;
}
