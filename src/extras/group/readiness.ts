import type { Clock } from "../../core/backend.ts";
import type { Runner, RunningProcess, RunOptions } from "../../core/calls/api.ts";
import { toMatcher, waitFor } from "../../core/calls/handle/waiting.ts";
import { checkFields, isRecord, wrong } from "../../core/plan/checks.ts";
import { type Command, toArgv } from "../../core/plan/command.ts";
import type { Settings } from "../../core/plan/settings.ts";
import { parseTimeout } from "../../core/plan/units.ts";
import { ignore } from "../../core/promises.ts";
import { type CommandError, CommandFailedError, CommandTimeoutError } from "../../core/report/errors.ts";
import { describeCommand } from "../../core/report/message.ts";
import { type HealthOptions, readHealthOptions } from "../health/options.ts";
import { awaitHealth, type Health, unhealthyError } from "../health/wait.ts";

/** Resolves once the process is ready. Otherwise it stops the process and rejects, unless the signal came first. */
export type Readiness = (process: RunningProcess, signal: AbortSignal) => Promise<Health | null>;

/** What a check needs of its member. */
export interface ReadinessContext {
  readonly runner: Runner;
  readonly clock: Clock;
  readonly options: RunOptions;
  /** Those options, over the group's. */
  readonly settings: Settings;
}

const DEFAULT_TIMEOUT_MS = 60_000;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [25, 500];
/** A probe that hangs must not use up the whole wait. */
const LONGEST_PROBE_MS = 10_000;
/** The end of the output is often seen just before the exit, whose code a stop would hide. */
const EXIT_AFTER_OUTPUT_MS = 1000;

/** Throws if `ready` is wrong. Gives `null` for a member that is ready once it has started. */
export function readinessOf(ready: unknown, context: ReadinessContext): Readiness | null {
  if (ready === undefined || ready === false) return null;
  if (ready !== true && (!isRecord(ready) || ready instanceof RegExp || ready instanceof URL)) {
    wrong("ready", "true, health options such as { port } or { url }, { output } or { command }", ready);
  }
  if (ready !== true && "output" in ready) return byOutput(ready, context);
  if (ready !== true && "command" in ready) return byCommand(ready, context);
  const options: HealthOptions = ready === true ? {} : ready;
  const { signal: given } = readHealthOptions(options);
  return (process, signal) =>
    awaitHealth(process, { ...options, signal: given ? AbortSignal.any([signal, given]) : signal }, context.clock, {});
}

/** The options that say where and as whom a probe runs. It takes none that are about a member's streams or limits. */
export function forProbes(options: RunOptions): RunOptions {
  const { cwd, env, inheritEnv, preferLocal, shell, uid, gid, secrets, policy, allowBatchFiles } = options;
  return { cwd, env, inheritEnv, preferLocal, shell, uid, gid, secrets, policy, allowBatchFiles };
}

function byOutput(ready: Record<string, unknown>, { clock, settings }: ReadinessContext): Readiness {
  if (settings.stdout === "inherit") throw new TypeError('ready.output cannot see an inherited stdout; use "tee"');
  const { timeout = DEFAULT_TIMEOUT_MS } = checkFields({ output: ignore, timeout: parseTimeout }, ready, "ready");
  toMatcher(ready.output, "ready.output");
  return async (process, signal) => {
    try {
      await process.waitForOutput(ready.output as string | RegExp, { timeout, signal });
      return null;
    } catch (error) {
      if (signal.aborted || error instanceof TypeError) throw error;
      const isOverdue = (error as Error).name === "TimeoutError";
      const why = (error as Error).message.split("\n")[0] ?? "";
      if (!isOverdue) await waitFor(process.wait(), { timeout: EXIT_AFTER_OUTPUT_MS, signal }, clock).catch(ignore);
      throw unhealthyError(await process.stop(), isOverdue ? timeout : null, why);
    }
  };
}

function byCommand(ready: Record<string, unknown>, { runner, clock, options, settings }: ReadinessContext): Readiness {
  const { timeout = DEFAULT_TIMEOUT_MS } = checkFields({ command: ignore, timeout: parseTimeout }, ready, "ready");
  const command = ready.command as Command;
  const isLine = Boolean(settings.shell) && typeof command === "string";
  if (!isLine) toArgv(command, globalThis.process.platform === "win32");
  const probe: RunOptions = {
    ...forProbes(options),
    ...{ shell: isLine && options.shell, stdin: "ignore", killDelay: 0, leftovers: "stop-all" },
  };
  return async (process, aborted) => {
    const deadline = clock.now() + timeout;
    const ended = new AbortController();
    void process.wait().catch(ignore).then(() => ended.abort());
    const signal = AbortSignal.any([aborted, ended.signal]);
    let outcome = "";
    for (let pause = FIRST_PAUSE_MS, left; (left = deadline - clock.now()) > 0 && process.running; pause *= 2) {
      try {
        // Unlike `run`, `start` takes any amount of output.
        await (await runner.start(command, { ...probe, signal, timeout: Math.min(left, LONGEST_PROBE_MS) })).wait();
        if (process.running) return null;
      } catch (error) {
        if (signal.aborted) break;
        if (!(error instanceof CommandFailedError || error instanceof CommandTimeoutError)) throw error;
        outcome = describeProbe(error);
      }
      const wait = Math.min(pause, LONGEST_PAUSE_MS, Math.max(1, deadline - clock.now()));
      await waitFor(new Promise(ignore), { timeout: wait, signal }, clock).catch(ignore);
    }
    aborted.throwIfAborted();
    const isOverdue = process.running;
    throw unhealthyError(await process.stop(), isOverdue ? timeout : null, outcome);
  };
}

function describeProbe({ message, result }: CommandError): string {
  const lines = message.split("\n");
  const lastWords = result.stdout + result.stderr ? ` (${lines.at(-1)?.trim()})` : "";
  return `${describeCommand(result.command)}: ${lines[0]}${lastWords}`;
}
