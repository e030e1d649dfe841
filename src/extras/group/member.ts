import type { Clock } from "../../core/backend.ts";
import type { Runner, RunningProcess } from "../../core/calls/api.ts";
import { show } from "../../core/fault.ts";
import { formatDuration } from "../../core/plan/units.ts";
import { Condition, defer, ignore } from "../../core/promises.ts";
import { CommandError } from "../../core/report/errors.ts";
import type { RunResult } from "../../core/report/result.ts";
import { onAbort } from "../../core/supervise/cancellation.ts";
import { within } from "../../core/timer.ts";
import type { Health } from "../health/wait.ts";
import type { Readiness } from "./readiness.ts";
import type { Backoff } from "./restart.ts";

/** What a member is made of. */
export interface MemberParts {
  readonly name: string;
  readonly readiness: Readiness | null;
  readonly backoff: Backoff;
  readonly clock: Clock;
  /** The member's own abort signal. */
  readonly signal: AbortSignal | undefined;
  readonly adoptsLeftovers: boolean;
  /** Each start has its own, so that what it adopts can be stopped apart from the rest. */
  newRunner(): Runner;
  launch(runner: Runner): Promise<RunningProcess>;
  notice(text: string): void;
  /** It has ended, and will not be restarted. */
  onEnd(failure: Failure | null): void;
}

/** Anything can be thrown, so it is boxed. */
export interface Failure {
  readonly error: unknown;
}

/** How one start of a member ended. */
interface Attempt {
  readonly failure: Failure | null;
  /** Another start could go better. */
  readonly mayRecover: boolean;
  readonly readyForMs: number;
}

/** Takes one member through its starts, its waits for readiness and its backoffs. */
export class MemberLife {
  readonly name: string;
  process: RunningProcess | undefined;
  health: Health | null = null;
  restarts = 0;
  /** That of the latest process to end. */
  result: RunResult | undefined;
  failure: Failure | null = null;
  isActive = false;
  /** Its latest process has left something that lives until the member is stopped. */
  hasAdopted = false;
  readonly #parts: MemberParts;
  readonly #changed: Condition = new Condition();
  #phase: "launching" | "starting" | "ready" | "between" = "between";
  #request: "restart" | "stop" | null = null;
  /** Ends the current wait for readiness, or the backoff. */
  #waits: AbortController = new AbortController();
  /** It was still running when it was asked to end, so how it ends is no failure. */
  #isExcused = false;
  #timesReady = 0;
  #timesStopped = 0;
  #runner: Runner | undefined;

  constructor(parts: MemberParts) {
    this.name = parts.name;
    this.#parts = parts;
  }

  begin(): void {
    [this.isActive, this.#request, this.failure] = [true, null, null];
    void this.#live().catch((error: unknown) => ({ error })).then((failure) => {
      [this.isActive, this.failure] = [false, failure];
      this.#parts.onEnd(failure);
      this.#changed.notify();
    });
  }

  /** Says whether it next became ready, or ended first. */
  async nextReady(): Promise<boolean> {
    const before = this.#timesReady;
    await this.#until(() => this.#timesReady > before);
    return this.#timesReady > before;
  }

  ended(): Promise<void> {
    return this.#until(() => false);
  }

  /** If its process has exited, waits until that has been judged. */
  judged(): Promise<void> {
    return this.#until(() => this.#phase === "between" || this.process?.running !== false);
  }

  /** From here on it starts nothing and waits for nothing. Its process is left running. */
  retire(): void {
    this.#ask("stop");
  }

  /** Rejects if something that it has adopted survives. */
  async stop(killDelay?: number): Promise<void> {
    this.#timesStopped++;
    this.#ask("stop");
    await this.#stopProcess(killDelay);
    await this.ended();
    await this.#stopAdopted();
  }

  /** `mayStart` is asked again after a stop that is under way. A later stop wins. */
  async restart(mayStart: () => boolean): Promise<boolean> {
    const timesStopped = this.#timesStopped;
    if (this.#request === "stop") await this.ended();
    await this.#stopAdopted();
    if (this.#timesStopped > timesStopped || !mayStart()) return false;
    this.#parts.backoff.count = 0;
    if (!this.isActive) {
      this.restarts++;
      this.begin();
      return await this.nextReady();
    }
    this.#ask("restart");
    return (await Promise.all([this.nextReady(), this.#stopProcess()]))[0];
  }

  #ask(request: "restart" | "stop"): void {
    if (!this.#request) this.#isExcused = this.#phase === "launching" || Boolean(this.process?.running);
    this.#request = request;
    this.#waits.abort();
  }

  async #stopProcess(killDelay?: number): Promise<void> {
    if (this.#phase === "launching") await this.#until(() => this.#phase !== "launching");
    // A survivor is reported through `wait`.
    await this.process?.stop({ killDelay }).catch(ignore);
  }

  async #stopAdopted(): Promise<void> {
    if (!this.hasAdopted) return;
    await this.#runner?.close();
    if (this.hasAdopted) this.#parts.notice("stopped what it left running");
    this.hasAdopted = false;
  }

  async #until(isDone: () => boolean): Promise<void> {
    while (this.isActive && !isDone()) await this.#changed.wait();
  }

  #enter(phase: "launching" | "starting" | "ready" | "between"): void {
    this.#phase = phase;
    this.#changed.notify();
  }

  async #live(): Promise<Failure | null> {
    const { backoff, notice } = this.#parts;
    for (;; this.restarts++) {
      [this.#request, this.#waits, this.#isExcused] = [null, new AbortController(), false];
      const { failure, mayRecover, readyForMs } = await this.#attempt();
      // The old tree has to be gone before a new one starts.
      if (this.result?.termination === "unconfirmed") return failure;
      if (!this.#isExcused && !this.#isAsked("restart")) {
        const delay = mayRecover ? backoff.next(Boolean(failure) || !this.result?.ok, readyForMs) : null;
        if (delay === null) return failure;
        const { count, rules: { times } } = backoff;
        const progress = times === Infinity ? "" : ` (${count} of ${times})`;
        if (!this.#request) notice(`restarting in ${formatDuration(delay)}${progress}`);
        await this.#pause(delay);
      } else if (this.#isAsked("restart")) notice("restarting");
      if (!this.#isAsked("stop")) await this.#stopAdopted();
      if (this.#isAsked("stop")) return null;
    }
  }

  #isAsked(request: "restart" | "stop"): boolean {
    return this.#request === request;
  }

  async #pause(ms: number): Promise<void> {
    this.#enter("between");
    const signals = [this.#waits.signal, this.#parts.signal].filter((signal) => signal !== undefined);
    if (signals.some(({ aborted }) => aborted)) return;
    const interrupted = defer<unknown>();
    const stops = signals.map((signal) => onAbort(signal, interrupted.resolve));
    await within(this.#parts.clock, ms, interrupted.promise);
    for (const stopListening of stops) stopListening();
  }

  async #attempt(): Promise<Attempt> {
    const { newRunner, launch, adoptsLeftovers, notice, clock } = this.#parts;
    let process: RunningProcess;
    this.#enter("launching");
    try {
      process = this.process = await launch(this.#runner = newRunner());
    } catch (error) {
      if (error instanceof CommandError) notice(describeEnd(this.result = error.result));
      // A program that has run before may be missing only while it is rebuilt.
      const mayRecover = this.process !== undefined && this.result?.status === "start-failed";
      return { failure: { error }, mayRecover, readyForMs: 0 };
    }
    this.#enter("starting");
    const ending = process.wait().then((result) => ({ result, failure: null }), (error: CommandError) => (
      { result: error.result, failure: { error } }
    ));
    const notReady = await this.#becomeReady(process);
    const readyAt = this.#phase === "ready" ? clock.now() : Infinity;
    const { result, failure } = await ending;
    notice(describeEnd(this.result = result));
    this.hasAdopted = adoptsLeftovers && result.leftovers === "kept";
    // A check that is wrong, or whose command cannot start, would fail again.
    const isUnready = notReady?.error instanceof CommandError && notReady.error.result.pid !== null;
    const mayRecover = result.status !== "aborted" && (notReady ? isUnready : result.status !== "stopped");
    const hasSurvivor = result.termination === "unconfirmed";
    return { failure: hasSurvivor ? failure : notReady ?? failure, mayRecover, readyForMs: clock.now() - readyAt };
  }

  async #becomeReady(process: RunningProcess): Promise<Failure | null> {
    const { readiness, notice, clock } = this.#parts;
    const [{ signal }, startedAt] = [this.#waits, clock.now()];
    try {
      this.health = await readiness?.(process, signal) ?? null;
    } catch (error) {
      if (signal.aborted) return null;
      await process.stop().catch(ignore);
      return { error };
    }
    if (signal.aborted) return null;
    const took = formatDuration(Math.round(clock.now() - startedAt));
    if (readiness) notice(`ready${this.health ? ` at ${this.health.url}` : ""} after ${took}`);
    this.#timesReady++;
    this.#enter("ready");
    return null;
  }
}

function describeEnd({ status, exitCode, signal, fault, leftoverProcesses }: RunResult): string {
  const names = new Set(leftoverProcesses.filter(({ stopped }) => stopped).map(({ name }) => show(name)));
  const leftovers = names.size > 0 ? `; stopped what it left running: ${[...names].join(", ")}` : "";
  if (status === "exited") return `exited with code ${exitCode}${leftovers}`;
  if (status === "signaled") return `exited by ${signal}${leftovers}`;
  if (status === "start-failed" || status === "blocked") return `could not start (${fault?.code})`;
  return status === "stopped" ? status : `stopped (${fault?.code ?? status})`;
}
