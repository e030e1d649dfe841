import type { StreamName } from "../backend.ts";
import type { Interruption } from "../fault.ts";
import { concatBytes, copyBytes } from "../output/bytes.ts";
import { decode, textEncoding } from "../output/characters.ts";
import { maskText } from "../output/secrets/masker.ts";
import type { Monitors } from "../output/monitors/monitors.ts";
import type { Plan } from "../plan/plan.ts";
import { formatDuration } from "../plan/units.ts";
import type { Outcome } from "../supervise/outcome.ts";
import { type CallSite, withStackOf } from "./call-site.ts";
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
  ResourceLimitError,
  SupervisionFailedError,
} from "./errors.ts";
import { describeCommand, describeTail, shorten, visible } from "./message.ts";
import { promptOf, readQuestion } from "./prompts/prompts.ts";
import type { AnyResult, StreamReport } from "./result.ts";
import { findStall } from "./prompts/stalls.ts";

const ERROR_CLASSES: Readonly<Record<Interruption["status"], typeof CommandError>> = {
  "supervision-failed": SupervisionFailedError,
  "blocked": CommandBlockedError,
  "start-failed": CommandStartError,
  "timeout": CommandTimeoutError,
  "aborted": CommandAbortedError,
  "stopped": CommandAbortedError,
  "output-limit": OutputLimitError,
  "resource-limit": ResourceLimitError,
};

const LONGEST_REASON = 500;
/** Below this, a copy that fits exactly is cheaper to hold than the store's larger buffer. */
const LARGEST_COPY = 2 ** 20;

/** What a call concludes from its run, or from all stages of its pipeline. */
export interface Verdict {
  readonly ok: boolean;
  /** Something was still alive after SIGKILL. */
  readonly hasSurvivor: boolean;
  readonly outcome: Outcome;
  readonly result: AnyResult;
  /** The error for a result that is not ok. */
  error(site: CallSite): CommandError;
}

/** Turns an outcome into what the caller sees. Output is decoded only once the result is asked for. */
export class Report implements Verdict {
  readonly outcome: Outcome;
  readonly #plan: Plan;
  readonly #failures: Monitors["failures"];
  readonly #isExcused: boolean;
  #result: AnyResult | undefined;

  /** `isExcused`: whatever the exit, it is no failure, since its output was no longer wanted. */
  constructor(plan: Plan, outcome: Outcome, failures: Monitors["failures"], isExcused: boolean = false) {
    this.#plan = plan;
    this.outcome = outcome;
    this.#failures = failures;
    this.#isExcused = isExcused;
  }

  get ok(): boolean {
    return this.#endedWell && this.#failures.length === 0 && !this.hasSurvivor;
  }

  get hasSurvivor(): boolean {
    return this.outcome.termination === "unconfirmed";
  }

  get result(): AnyResult {
    const result = this.#result ??= this.#build();
    if (result.monitorFailures.length === this.#failures.length) return result;
    // A monitor has failed on being shown the result.
    return this.#result = Object.freeze({ ...result, ok: false, monitorFailures: this.#monitorFailures() });
  }

  error(site: CallSite, result: AnyResult = this.result): CommandError {
    return withStackOf(site, this.#classify(result));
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
    const prompt = promptOf(endings?.map((text) => readQuestion(text, this.#plan.secrets)).find(Boolean));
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
      usage: outcome.usage && Object.freeze(outcome.usage),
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
    return bytes ? decode(bytes, textEncoding(this.#plan.encoding), true) : "";
  }

  #reasonOf({ message }: Interruption): string {
    return shorten(visible(this.#mask(message)), LONGEST_REASON);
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
    const { command, cwd, stall, prompt, stdout, stderr } = this.result;
    const { isInHostFolder, secrets } = this.#plan;
    const where = isInHostFolder ? "" : `\ncwd: ${shorten(visible(cwd), LONGEST_REASON)}`;
    const waitedFor = stall ? `\n${stall.message}.${prompt ? `\nprompt: ${prompt.text}` : ""}` : "";
    // tsc, git commit and others give their reasons on stdout.
    const tail = describeTail("stderr", stderr, secrets) || describeTail("stdout", stdout, secrets);
    return `\ncommand: ${describeCommand(command)}${where}${waitedFor}${tail}`;
  }
}
