import { Buffer } from "node:buffer";
import type { RunOptions } from "../core/calls/api.ts";
import { codeOf } from "../core/fault.ts";
import { formatDuration } from "../core/plan/units.ts";
import { ignore } from "../core/promises.ts";
import { CommandAbortedError, CommandError, CommandTimeoutError } from "../core/report/errors.ts";
import { visible } from "../core/report/message.ts";
import type { AnyResult } from "../core/report/result.ts";
import type { Usage } from "../core/supervise/outcome.ts";
import { within } from "../core/timer.ts";
import { exitCodeOf } from "../extras/exit-code.ts";
import { host } from "../runtimes/host.ts";

export const STDOUT = 1;
export const STDERR = 2;

export const EXIT = {
  failed: 1,
  usage: 2,
  timeout: 124,
  limit: 125,
  notStarted: 126,
  cancelled: 130,
  brokenPipe: 141,
} as const;

const EXIT_BY_STATUS: Partial<Record<AnyResult["status"], number>> = {
  "timeout": EXIT.timeout,
  "output-limit": EXIT.limit,
  "resource-limit": EXIT.limit,
  "blocked": EXIT.notStarted,
  "start-failed": EXIT.notStarted,
  "aborted": EXIT.cancelled,
  "supervision-failed": EXIT.failed,
};

/** After a timeout or a signal, how long a stalled reader can still keep us from exiting. */
const LAST_NOTICE_MS = 1000;

/** The last write to each descriptor, so that writes keep their order. */
const lastWrites = new Map<number, Promise<unknown>>();

export function write(fd: number, data: string | Uint8Array): Promise<void> {
  const bytes = typeof data === "string" ? Buffer.from(data) : data;
  const written = Promise.resolve(lastWrites.get(fd)).then(() => host.system.writeFile(fd, bytes));
  lastWrites.set(fd, written.catch(ignore));
  return written;
}

/** There is nowhere to report that a notice could not be written. */
export function notice(message: string): Promise<void> {
  return write(STDERR, `runleash: ${message}\n`).catch(ignore);
}

/** An error's message without the output's tail, which the user has already been given. */
export async function noticeOf(error: CommandError): Promise<void> {
  await lastNotice(error.message.replace(/\n(stderr|stdout):\n[^]*/, ""), isCutShort(error));
}

export async function lastNotice(message: string, isUrgent: boolean): Promise<void> {
  await within(host.clock, isUrgent ? LAST_NOTICE_MS : Infinity, notice(message));
}

function isCutShort(error: CommandError | undefined): boolean {
  return error instanceof CommandTimeoutError || error instanceof CommandAbortedError;
}

function describeUsage({ wallMs, cpuMs, peakMemory, peakProcesses }: Usage): string {
  const time = (ms: number | null): string => ms === null ? "unknown" : formatDuration(Math.ceil(ms));
  const memory = peakMemory === null ? "unknown" : `${(peakMemory / 2 ** 20).toFixed(1)} MiB`;
  return `wall ${time(wallMs)}, CPU ${time(cpuMs)}, peak memory ${memory}, peak processes ${
    peakProcesses ?? "unknown"
  }`;
}

export function printJson(value: unknown): Promise<void> {
  return write(STDOUT, `${JSON.stringify(value)}\n`);
}

/** A run's result whether or not it is ok, with the error that says why not. */
export async function settle<Result extends AnyResult>(
  running: Promise<Result>,
): Promise<{ result: Result; error?: CommandError }> {
  try {
    return { result: await running };
  } catch (error) {
    if (error instanceof CommandError) return { result: error.result as AnyResult as Result, error };
    throw error;
  }
}

/** Says what the command's own output and exit code do not, and gives our exit code. */
export async function conclude(
  { result, error }: { result: AnyResult; error?: CommandError | undefined },
): Promise<number> {
  // Whoever reads our output has had enough, which is how a pipeline ends.
  if (codeOf(error?.cause) === "EPIPE") return EXIT.brokenPipe;
  if (error && (result.status in EXIT_BY_STATUS || result.termination === "unconfirmed")) await noticeOf(error);
  else if (result.leftovers === "stopped") {
    const stopped = new Set(result.leftoverProcesses.filter((each) => each.stopped).map(({ name }) => visible(name)));
    const which = stopped.size > 0 ? ` (${[...stopped].join(", ")})` : "";
    await notice(`The command left background jobs, which were stopped${which}; see --keep-leftovers`);
  }
  if (result.usage && result.pid !== null) await lastNotice(describeUsage(result.usage), isCutShort(error));
  return exitCodeFor(result);
}

export function exitCodeFor(result: AnyResult): number {
  return EXIT_BY_STATUS[result.status] ??
    (exitCodeOf(result) || (result.termination === "unconfirmed" ? EXIT.failed : 0));
}

export function isTerminal(fd: number): boolean {
  return process.getBuiltinModule("node:tty").isatty(fd);
}

/** The options that pass our own stdin and terminal on to a command. */
export async function ownInput(): Promise<Pick<RunOptions, "stdin" | "input" | "interactive">> {
  const state = await host.trees.jobState();
  // From the background, a read of the terminal would stop us along with the command, or take the shell's keys.
  if (state === "background" && isTerminal(0)) return { input: new ReadableStream(), interactive: false };
  return { stdin: "inherit", interactive: state === "foreground" };
}
