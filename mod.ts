/**
 * Runs other programs under supervision on Deno, Bun and Node: the call comes back, memory stays bounded, nothing is
 * left running, and the result tells the truth.
 *
 * @example
 * ```ts
 * import { cmd, run } from "runleash";
 * const { stdout } = await run(cmd`echo ${"one argument; no shell"}`, { timeout: "30s" });
 * ```
 *
 * @module
 */
import type { Runner, RunnerOptions, RunningProcess } from "./src/core/calls/api.ts";
import { makeRunner } from "./src/core/calls/runner.ts";
import {
  type Argument,
  checkArgument,
  type CommandValue,
  fillTemplate,
  splitCommand,
} from "./src/core/plan/command.ts";
import { listOf } from "./src/core/plan/checks.ts";
import type { Trace } from "./src/core/plan/options.ts";
import { joinCmd, joinPosix } from "./src/core/plan/quoting.ts";
import { callSiteOf } from "./src/core/report/call-site.ts";
import { makeTracer, type TracerOptions } from "./src/core/report/tracer.ts";
import type { Group, GroupOptions } from "./src/extras/group/api.ts";
import { makeGroup } from "./src/extras/group/create.ts";
import type { HealthOptions } from "./src/extras/health/options.ts";
import { awaitHealth, type Health } from "./src/extras/health/wait.ts";
import { host } from "./src/runtimes/host.ts";

const windows = host.system.platform === "win32";

/**
 * The calls with defaults bound. A call's `env` merges by name; its secrets, monitors, signals, `spare` and policy add up.
 *
 * @example
 * ```ts
 * import { createRunner } from "runleash";
 * const ci = createRunner({ timeout: "10 min", env: { CI: "true" }, concurrency: 4 });
 * await Promise.all(["echo lint", "echo test"].map((task) => ci.run(task)));
 * ```
 */
export function createRunner<Encoding extends string = string, Check extends boolean = true>(
  defaults?: RunnerOptions<Encoding, Check>,
): Runner<Encoding, Check> {
  return makeRunner(host, defaults) as Runner<Encoding, Check>;
}

const plain = makeRunner(host, {}, false) as Runner<string, true>;

/**
 * Runs a command to its end. A result that is not ok throws a {@link CommandError}, unless `check` is `false`.
 *
 * @example
 * ```ts
 * import { run } from "runleash";
 * const { status, stdout } = await run(["sleep", "10"], { timeout: "50ms", check: false });
 * ```
 */
export const run: Runner<string, true>["run"] = plain.run;

/**
 * Runs a command, and gives its stdout without the final line ending.
 *
 * @example
 * ```ts
 * import { text } from "runleash";
 * const version = await text("git --version");
 * ```
 */
export const text: Runner["text"] = plain.text;

/**
 * Runs a command as its lines are read. Leaving the loop stops the tree; a failed run throws after its last line.
 *
 * @example
 * ```ts
 * import { lines } from "runleash";
 * for await (const line of lines("seq 3")) console.log(line);
 * ```
 */
export const lines: Runner["lines"] = plain.lines;

/**
 * Starts a command in the background. Rejects if nothing started.
 *
 * @example
 * ```ts
 * import { start } from "runleash";
 * await using cat = await start("cat");
 * await cat.write("ping\n");
 * await cat.waitForOutput("ping");
 * ```
 */
export const start: Runner["start"] = plain.start;

/**
 * Runs commands with each one's stdout as the next one's stdin, under one deadline. It fails if any stage does.
 *
 * @example
 * ```ts
 * import { pipeline } from "runleash";
 * const { stdout, stages } = await pipeline(["yes", "head -n 2"]);
 * ```
 */
export const pipeline: Runner<string, true>["pipeline"] = plain.pipeline;

/**
 * Starts a program that is meant to outlive this one, and gives its pid. Its streams are the null device or files.
 *
 * @example
 * ```ts
 * import { startDetached } from "runleash";
 * const { pid } = await startDetached("git gc", { stderr: { file: "gc.log" } });
 * ```
 */
export const startDetached: Runner["startDetached"] = plain.startDetached;

/** {@link run}, blocking, with the same supervision. */
export const runSync: Runner<string, true>["runSync"] = plain.runSync;

/** {@link text}, blocking, with the same supervision. */
export const textSync: Runner["textSync"] = plain.textSync;

/** {@link lines}, blocking, with the same supervision. */
export const linesSync: Runner["linesSync"] = plain.linesSync;

/** The path of the executable that a command of this name would run, or `null`. */
export const which: Runner["which"] = plain.which;

/**
 * An argv from a template. A value is one argument or part of one, whatever it holds; an array alone is several.
 *
 * @example
 * ```ts
 * import { cmd } from "runleash";
 * cmd`git commit -m ${"Fix it; now"} ${["a.ts", "b c.ts"]}`; // ["git", "commit", "-m", "Fix it; now", "a.ts", "b c.ts"]
 * ```
 */
export function cmd(parts: TemplateStringsArray, ...values: readonly CommandValue[]): string[] {
  return fillTemplate(parts, values, windows);
}

/** Splits text into an argv as a string command is split. Throws on anything that only a shell could act on. */
export function shellSplit(line: string): string[] {
  return splitCommand(line, windows);
}

/** Quotes one word, or a whole argv, for the shell of `shell: true`. */
export function shellQuote(words: Argument | readonly Argument[]): string {
  const argv = listOf(checkArgument)(Array.isArray(words) ? words : [words], "words");
  // One word may be meant for any place in a command line, so on Windows it is quoted as an argument.
  if (windows) return Array.isArray(words) ? joinCmd(argv) : joinCmd(["x", ...argv]).slice(2);
  return joinPosix(argv);
}

/**
 * A `tracer` that logs each command as a line to paste into a shell. By default it logs no environment value.
 *
 * @example
 * ```ts
 * import { commandTracer, run } from "runleash";
 * await run("echo hi", { tracer: commandTracer(console.error) });
 * ```
 */
export function commandTracer(log: (line: string) => unknown, options: TracerOptions = {}): (trace: Trace) => void {
  return makeTracer(log, options, windows);
}

/**
 * Waits until a started server answers, and says where. It finds the port by itself if none is given. It rejects at
 * once if the process exits, and on timeout it stops the tree.
 *
 * @example
 * ```ts
 * import { start, waitUntilHealthy } from "runleash";
 * await using server = await start("python3 -u -m http.server 0 --bind 127.0.0.1");
 * const { url } = await waitUntilHealthy(server);
 * ```
 */
export function waitUntilHealthy(
  server: RunningProcess<string | Uint8Array>,
  options?: HealthOptions,
): Promise<Health> {
  return awaitHealth(server, options, host.clock, callSiteOf(waitUntilHealthy));
}

/**
 * Named commands that start in order, show their lines behind their names, are restarted, and are stopped together.
 *
 * @example
 * ```ts
 * import { createGroup } from "runleash";
 * await using group = createGroup({ hostSignals: true });
 * const web = await group.start("web", "npm run dev", { ready: true, restart: 3 });
 * await group.run("test", "npm test", { env: { WEB_URL: web.url } });
 * ```
 */
export function createGroup(options?: GroupOptions): Group {
  return makeGroup(host, createRunner, options);
}

export { LineSplitter } from "./src/core/output/lines/line-splitter.ts";
export { binaryMonitor, textMonitor } from "./src/core/output/monitors/sinks.ts";
export { plainText } from "./src/core/output/plain-text.ts";
export * from "./src/core/report/errors.ts";
export { detectPrompt } from "./src/core/report/prompts/prompts.ts";
export { nonInteractiveEnv } from "./src/core/report/prompts/stalls.ts";

export type * from "./src/core/backend.ts";
export type * from "./src/core/calls/api.ts";
export type { Containment } from "./src/core/containment.ts";
export type { Fault, FaultCode, Status } from "./src/core/fault.ts";
export type { LineOf, LineSource, SourcedLine } from "./src/core/output/lines/line-batches.ts";
export type { LineRecord, LineSplitterOptions } from "./src/core/output/lines/line-splitter.ts";
export type { Sink, TextMonitorOptions } from "./src/core/output/monitors/sinks.ts";
export type { From } from "./src/core/output/readers/readers.ts";
export type { Cursor, Reading } from "./src/core/output/readers/replay.ts";
export type { MonitorFailure } from "./src/core/output/monitors/monitors.ts";
export type { Argument, Command, CommandValue } from "./src/core/plan/command.ts";
export type * from "./src/core/plan/options.ts";
export type { Duration, Size } from "./src/core/plan/units.ts";
export type { Prompt, PromptType } from "./src/core/report/prompts/question.ts";
export type * from "./src/core/report/result.ts";
export type { Stall, StallCode } from "./src/core/report/prompts/stalls.ts";
export type { EnvChanges, TracerOptions } from "./src/core/report/tracer.ts";
export type { LeftoverProcess, Leftovers, Termination, Usage } from "./src/core/supervise/outcome.ts";
export type * from "./src/extras/group/api.ts";
export type { Protocol } from "./src/extras/health/targets.ts";
export type { Health, HealthOptions };
