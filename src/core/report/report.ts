import type { StreamName } from "../backend.ts";
import type { Interruption } from "../fault.ts";
import { concatBytes, copyBytes } from "../output/bytes.ts";
import { decode, textEncoding } from "../output/characters.ts";
import { plainText } from "../output/plain-text.ts";
import { maskText } from "../output/secrets.ts";
import type { Monitors } from "../output/monitors/monitors.ts";
import type { Plan } from "../plan/plan.ts";
import { formatDuration } from "../plan/units.ts";
import type { Outcome } from "../supervise/outcome.ts";
import {
  CommandAbortedError,
  CommandBlockedError,
  type CommandError,
  CommandFailedError,
  CommandNotFoundError,
  CommandStartError,
  CommandTimeoutError,
  MonitorFailedError,
  OutputLimitError,
  ProcessKillFailedError,
  SupervisionFailedError,
} from "./errors.ts";
import { describeCommand, describeTail, shorten, TAIL_WINDOW, visible } from "./message.ts";
import { detectPrompt } from "./prompts.ts";
import type { AnyResult, StreamReport } from "./result.ts";
import { findStall } from "./stalls.ts";

const ERROR_CLASSES: Readonly<Record<Interruption["status"], typeof CommandError>> = {
  "supervision-failed": SupervisionFailedError,
  "blocked": CommandBlockedError,
  "start-failed": CommandStartError,
  "timeout": CommandTimeoutError,
  "aborted": CommandAbortedError,
  "stopped": CommandAbortedError,
  "output-limit": OutputLimitError,
};

const LONGEST_REASON = 500;
/** Below this, a copy that fits exactly is cheaper to hold than the store's larger buffer. */
const LARGEST_COPY = 2 ** 20;

/** Turns an outcome into what the caller sees. Output is decoded only once the result is asked for. */
export class Report {
  readonly outcome: Outcome;
  readonly #plan: Plan;
  readonly #failures: Monitors["failures"];
  readonly #isExcused: boolean;
  #result: AnyResult | undefined;

  /** `isExcused`: whatever the exit, it is no failure, since a pipeline no longer wanted this stage's output. */
  constructor(plan: Plan, outcome: Outcome, failures: Monitors["failures"], isExcused: boolean = false) {
    this.#plan = plan;
    this.outcome = outcome;
    this.#failures = failures;
    this.#isExcused = isExcused;
  }

  get ok(): boolean {
    return this.#endedWell && this.#failures.length === 0 && !this.hasSurvivor;
  }

  /** Something was still alive after SIGKILL. */
  get hasSurvivor(): boolean {
    return this.outcome.termination === "unconfirmed";
  }

  get result(): AnyResult {
    const result = this.#result ??= this.#build();
    if (result.monitorFailures.length === this.#failures.length) return result;
    // A monitor has failed on being shown the result.
    return this.#result = Object.freeze({ ...result, ok: false, monitorFailures: this.#monitorFailures() });
  }

  /** The error for a result that is not ok, with the stack of the call that was made at `site`. */
  error(site: Error, result: AnyResult = this.result): CommandError {
    const error = this.#classify(result);
    const frames = (site.stack ?? "").replace(/^Error.*\n/, "");
    error.stack = `${error.name}: ${error.message}\n${frames}`;
    return error;
  }

  get #endedWell(): boolean {
    const { interruption, exit } = this.outcome;
    return !interruption && (this.#isExcused || this.#plan.okCodes.includes(exit?.code ?? -1));
  }

  #mask(text: string): string {
    return maskText(text, this.#plan.secrets);
  }

  #monitorFailures(): AnyResult["monitorFailures"] {
    return Object.freeze(this.#failures.map(({ report }) => Object.freeze(report)));
  }

  #build(): AnyResult {
    const { outcome } = this;
    const { interruption, exit } = outcome;
    const [stdout, stdoutReport] = this.#stream("stdout");
    const [stderr, stderrReport] = this.#stream("stderr");
    const endings = this.#endedWell ? null : [this.#ending("stderr"), this.#ending("stdout")];
    const prompt = endings?.map(detectPrompt).find(Boolean) ?? null;
    return Object.freeze({
      ok: this.ok,
      status: interruption?.status ?? (exit?.signal ? "signaled" : "exited"),
      termination: outcome.termination,
      exitCode: exit?.code ?? null,
      signal: exit?.signal ?? null,
      fault: interruption?.code
        ? Object.freeze({ code: interruption.code, message: this.#reasonOf(interruption) })
        : null,
      stdout,
      stderr,
      output: Object.freeze({ stdout: stdoutReport, stderr: stderrReport, drainTimedOut: outcome.drainTimedOut }),
      leftovers: outcome.leftovers,
      containment: outcome.containment,
      command: Object.freeze(this.#plan.command.map((word) => this.#mask(word))),
      cwd: this.#mask(this.#plan.cwd),
      pid: outcome.pid,
      durationMs: Math.round(outcome.durationMs * 1000) / 1000,
      monitorFailures: this.#monitorFailures(),
      prompt,
      stall: endings && findStall(prompt, endings),
      leftoverProcesses: Object.freeze(
        outcome.leftoverProcesses.map((each) => Object.freeze({ ...each, name: this.#mask(each.name) })),
      ),
    });
  }

  #stream(stream: StreamName): [string | Uint8Array, StreamReport] {
    const { head, tail, bytes, dropped } = this.outcome[stream]();
    const { encoding } = this.#plan;
    const start = encoding === "bytes" ? head : decode(head, encoding, true);
    const report = Object.freeze({ bytes, dropped, gapAt: dropped > 0 ? start.length : null });
    if (typeof start === "string") return [start + decode(tail, encoding, false), report];
    const kept = concatBytes(head, tail);
    return [kept.length < LARGEST_COPY || kept.byteOffset > 0 ? copyBytes(kept) : kept, report];
  }

  #ending(stream: StreamName): string {
    const bytes = this.outcome.endings?.[stream];
    return bytes ? this.#mask(plainText(decode(bytes, textEncoding(this.#plan.encoding), true))) : "";
  }

  #reasonOf({ message }: Interruption): string {
    // A message may have quoted, and so respelled, a name with a secret in it.
    const spellings = this.#plan.secrets.flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
    return shorten(visible(maskText(message, spellings)), LONGEST_REASON);
  }

  #classify(result: AnyResult): CommandError {
    const { interruption, exit } = this.outcome;
    const [failure] = this.#failures;
    const reason = interruption
      ? this.#reasonOf(interruption)
      : !this.#endedWell
      ? exit?.signal ? `Command was killed by ${exit.signal}` : `Command failed with exit code ${exit?.code}`
      : failure
      ? `Command ran, but ${
        visible(`${failure.report.name} threw in ${failure.report.hook}: ${failure.report.message.slice(0, 300)}`)
      }`
      : "Command left a process behind";
    const options = this.#causeOption();
    if (this.hasSurvivor) {
      const survived = `${reason}, and a process was still alive ${
        formatDuration(this.#plan.killTimeout)
      } after SIGKILL`;
      return new ProcessKillFailedError(survived + this.#details(), result, options);
    }
    if (interruption?.status === "blocked") return new CommandBlockedError(reason, result);
    const message = reason + this.#details();
    if (interruption?.code === "not-found") return new CommandNotFoundError(message, result, options);
    if (interruption) return new ERROR_CLASSES[interruption.status](message, result, options);
    if (!this.#endedWell) return new CommandFailedError(message, result);
    return new MonitorFailedError(message, result, this.#failures.map(({ thrown }) => thrown));
  }

  /** A system error lists the arguments that it was given, so with secrets about it is passed on as masked text. */
  #causeOption(): { readonly cause: unknown } | undefined {
    const { cause, status } = this.outcome.interruption ?? {};
    if (cause === undefined) return;
    const mayLeak = status === "start-failed" && this.#plan.secrets.length > 0 && cause instanceof Error;
    return { cause: mayLeak ? new Error(this.#mask(cause.message)) : cause };
  }

  #details(): string {
    const { command, stall, prompt } = this.result;
    const stream = this.#plan.mergeStderr ? "stdout" : "stderr";
    const output = this.result[stream];
    const text = typeof output === "string" ? output : decode(output.subarray(-TAIL_WINDOW), "utf-8", false);
    const waitedFor = stall ? `\n${stall.message}.${prompt ? `\nprompt: ${prompt.text}` : ""}` : "";
    return `\ncommand: ${describeCommand(command)}${waitedFor}${describeTail(stream, text, this.#plan.secrets)}`;
  }
}
