import type { RunOptions } from "../../core/calls/api.ts";
import { messageOf, show } from "../../core/fault.ts";
import { Condition, defer, type Deferred, ignore } from "../../core/promises.ts";
import { CommandAbortedError, CommandError, ProcessKillFailedError } from "../../core/report/errors.ts";
import type { RunResult } from "../../core/report/result.ts";
import { onAbort } from "../../core/supervise/cancellation.ts";
import type { Member } from "./api.ts";
import { exitQuietlyOn, onInterrupt } from "./host-signals.ts";
import { type Failure, MemberLife } from "./member.ts";
import { type GroupContext, readMemberOptions } from "./options.ts";

/** What `createGroup` gives. `Group` documents it. */
export class MemberGroup {
  readonly #context: GroupContext;
  readonly #names: Set<string> = new Set();
  /** In the order of their first starts. */
  readonly #members: Set<MemberLife> = new Set();
  /** Those that have left nothing running, so that another task can take their place and name. */
  readonly #endedTasks: Map<string, MemberLife> = new Map();
  readonly #changed: Condition = new Condition();
  /** Resolves when somebody wants the group back now, and so cannot wait for a stalled reader. */
  readonly #cancelled: Deferred = defer();
  #firstFailure: Failure | null = null;
  /** Present once the group has begun to stop. It never rejects. */
  #stopped: Promise<void> | null = null;
  #survivor: Failure | null = null;
  #interrupt: { readonly signal: string; readonly exitCode: number } | null = null;
  #stopListening: (() => void) | null = null;
  #tasks = 0;

  constructor(context: GroupContext) {
    this.#context = context;
    void context.printer.broken.then((error) => this.#abort(error));
  }

  async start(name: unknown, command: unknown, options: unknown): Promise<Member> {
    const life = this.#add(name, command, options, "start");
    this.#begin(life);
    await this.#requireReady(life, life.nextReady());
    return {
      name: life.name,
      get url(): string | null {
        return life.health?.url ?? null;
      },
      get health(): Member["health"] {
        return life.health;
      },
      get process(): Member["process"] {
        return life.process as Member["process"];
      },
      get restarts(): number {
        return life.restarts;
      },
      restart: () => this.#restart(life),
      stop: () => this.#stopOne(life),
    };
  }

  async run(name: unknown, command: unknown, options: unknown): Promise<RunResult> {
    const { config, printer } = this.#context;
    const life = this.#add(name, command, options, "run");
    const { check = config.defaults.check, signal } = (options ?? {}) as RunOptions;
    const stopListening = signal ? onAbort(signal, () => this.#changed.notify()) : ignore;
    while (this.#tasks >= config.concurrency && !this.#stopped && !signal?.aborted) await this.#changed.wait();
    stopListening();
    if (this.#stopped) throw await this.#whyStopped();
    this.#tasks++;
    this.#begin(life);
    await life.ended();
    this.#tasks--;
    if (this.#members.has(life) && !life.hasAdopted) this.#endedTasks.set(life.name, life);
    this.#changed.notify();
    // Tests that pass say nothing if their server has just died.
    await Promise.all([...this.#members].map((other) => other.judged()));
    const wasCutShort = !life.result || (life.result.status === "stopped" && check !== false);
    const hasGroupFailed = this.#stopped && this.#firstFailure;
    if (life.failure || wasCutShort || hasGroupFailed) throw await this.#whyEnded(life);
    await printer.flush(this.#cancelled.promise);
    return life.result as RunResult;
  }

  async wait(): Promise<Record<string, RunResult>> {
    // A task that waits its turn begins a moment after another has ended.
    while (this.#isActive() || (this.#names.size > this.#members.size && !this.#stopped)) await this.#changed.wait();
    await this.#stopped;
    await this.#context.printer.flush(this.#cancelled.promise);
    if (this.#firstFailure) throw this.#quietly(this.#firstFailure.error);
    return Object.fromEntries([...this.#members].flatMap(({ name, result }) => result ? [[name, result]] : []));
  }

  async stop(): Promise<void> {
    this.#cancelled.resolve();
    await this.#stopAll();
    if (this.#survivor) throw this.#survivor.error;
  }

  #add(name: unknown, command: unknown, options: unknown, call: "start" | "run"): MemberLife {
    const parts = readMemberOptions({ name, command, options, call }, this.#context);
    const earlier = this.#endedTasks.get(parts.name);
    if (earlier && call === "run") this.#forget(earlier);
    if (this.#names.has(parts.name)) throw new TypeError(`The group has a member named ${show(parts.name)} already`);
    this.#names.add(parts.name);
    this.#context.printer.addName(parts.name);
    const life: MemberLife = new MemberLife({ ...parts, onEnd: (failure) => this.#onEnd(life, failure) });
    return life;
  }

  #forget(life: MemberLife): void {
    this.#names.delete(life.name);
    this.#members.delete(life);
    this.#endedTasks.delete(life.name);
    this.#dropFailure(life.failure);
  }

  #begin(life: MemberLife): void {
    this.#listen();
    if (this.#stopped) return;
    this.#members.add(life);
    life.begin();
  }

  /** Listeners are kept only while there is something to stop, so that an idle group changes nothing for its host. */
  #listen(): void {
    const { config: { signal, hostSignals }, system, printer } = this.#context;
    if (signal?.aborted) this.#abort(signal.reason);
    if (this.#stopListening || this.#stopped) return;
    const stop = (name: string, exitCode: number): void => {
      this.#interrupt = { signal: name, exitCode };
      printer.announce(`Stopping for ${name}. Another one kills.`);
      this.stop().catch(ignore);
    };
    const kill = (): void => this.#members.forEach((life) => void life.stop(0).catch(ignore));
    const stops = [
      hostSignals && onInterrupt(system, stop, kill),
      signal && onAbort(signal, (why) => this.#abort(why)),
    ];
    this.#stopListening = () => {
      for (const stopListening of stops) if (stopListening) stopListening();
      this.#stopListening = null;
    };
  }

  #isActive(): boolean {
    return [...this.#members].some(({ isActive }) => isActive);
  }

  #onEnd(life: MemberLife, failure: Failure | null): void {
    const { config, printer } = this.#context;
    if (failure && !life.process && !(failure.error instanceof CommandError)) {
      // The call itself was wrong, and nothing has started.
      this.#forget(life);
    } else if (failure) {
      if (failure.error instanceof ProcessKillFailedError) this.#survivor ??= failure;
      const report = (): void => printer.report(life.name, messageOf(failure.error));
      const isFirst = !this.#firstFailure;
      this.#firstFailure ??= failure;
      if (config.keepGoing || this.#stopped) (config.keepGoing || isFirst) && report();
      else void this.#stopAll(report);
    }
    this.#stopListeningIfIdle();
    this.#changed.notify();
  }

  #stopListeningIfIdle(): void {
    const isIdle = !this.#isActive() && ![...this.#members].some(({ hasAdopted }) => hasAdopted);
    if (isIdle && !this.#stopped) this.#stopListening?.();
  }

  #abort(error: unknown): void {
    this.#firstFailure ??= { error };
    this.stop().catch(ignore);
  }

  #stopAll(lastly: () => void = ignore): Promise<void> {
    if (this.#stopped) return this.#stopped;
    for (const life of this.#members) life.retire();
    this.#changed.notify();
    return this.#stopped = this.#stopInOrder(lastly);
  }

  async #stopInOrder(lastly: () => void): Promise<void> {
    const { probeRunner, printer } = this.#context;
    const onSurvivor = (error: unknown): Failure => this.#survivor ??= { error };
    for (const life of [...this.#members].reverse()) await life.stop().catch(onSurvivor);
    await probeRunner.close().catch(onSurvivor);
    lastly();
    await printer.flush(this.#cancelled.promise);
    this.#stopListening?.();
  }

  async #restart(life: MemberLife): Promise<void> {
    this.#listen();
    const { failure } = life;
    await this.#requireReady(life, life.restart(() => !this.#stopped));
    this.#dropFailure(failure);
  }

  /** Only `keepGoing` lets a member come back from a failure. */
  #dropFailure(failure: Failure | null): void {
    if (!failure || failure !== this.#firstFailure || this.#stopped) return;
    this.#firstFailure = [...this.#members].find((other) => other.failure)?.failure ?? null;
  }

  async #stopOne(life: MemberLife): Promise<RunResult> {
    await life.stop();
    this.#stopListeningIfIdle();
    if (life.failure?.error instanceof ProcessKillFailedError) throw life.failure.error;
    return life.result as RunResult;
  }

  async #requireReady(life: MemberLife, ready: Promise<boolean>): Promise<void> {
    const isReady = await ready;
    if (isReady) await this.#context.printer.catchUp();
    if (!isReady || (this.#stopped && this.#firstFailure)) throw await this.#whyEnded(life);
  }

  async #whyEnded(life: MemberLife): Promise<unknown> {
    const ownCounts = !this.#stopped || this.#context.config.keepGoing || !this.#members.has(life);
    if (!life.failure || !ownCounts) return await this.#whyStopped(life);
    await this.#context.printer.flush(this.#cancelled.promise);
    return life.failure.error;
  }

  /** What a call that the stop has cut short rejects with. It waits until everything is gone. */
  async #whyStopped(life?: MemberLife): Promise<unknown> {
    await this.#stopped;
    if (this.#stopped && this.#firstFailure && !this.#interrupt) return this.#firstFailure.error;
    const cause = this.#interrupt ? ` by ${this.#interrupt.signal} to the host` : "";
    const error = life?.result
      ? new CommandAbortedError(`${show(life.name)} was stopped${cause}`, life.result)
      : new Error(`The group was stopped${cause}, and starts nothing more`);
    return this.#quietly(error);
  }

  /** After a signal to the host, an error that nothing catches prints no stack trace. */
  #quietly(error: unknown): unknown {
    if (this.#interrupt && error instanceof Error) exitQuietlyOn(error, this.#interrupt.exitCode);
    return error;
  }
}
