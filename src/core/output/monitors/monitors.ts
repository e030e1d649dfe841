import type { Bytes, StreamName } from "../../backend.ts";
import { type Interruption, messageOf } from "../../fault.ts";
import type { DisableReason, OutputMonitor, ProcessMonitor } from "../../plan/options.ts";
import type { Plan } from "../../plan/plan.ts";
import type { Settings } from "../../plan/settings.ts";
import { ignore, isThenable } from "../../promises.ts";
import { copyBytes } from "../bytes.ts";
import { type BatchTaker, observeLines } from "../lines/line-batches.ts";
import { type Observer, type Observers, Serialized } from "../observer.ts";
import { maskText } from "../secrets/masker.ts";

/** A monitor or line callback that threw, and was switched off. */
export interface MonitorFailure {
  /** The monitor's `name`, or else its class, or the option that it was given in. */
  readonly name: string;
  /** The method or callback that threw. */
  readonly hook: "process" | "onDisable" | "onStart" | "observe" | "onEnd" | "onStdout" | "onStderr";
  /** Its place in its list; 0 for a line callback. */
  readonly index: number;
  /** The stream that it watched, or `null` for a process monitor. */
  readonly stream: StreamName | null;
  /** The message of what it threw. */
  readonly message: string;
}

/** Monitors that are done with a chunk when `process` returns, and so need no copy of it. */
export const NEEDS_NO_COPY: WeakSet<OutputMonitor> = new WeakSet();

/** What the supervisor calls while a run lasts. */
export interface Hooks {
  readonly observers: Observers;
  readonly ticks: readonly { readonly period: number; readonly tick: () => void }[];
  started(pid: number): void;
}

/** Calls one hook of one monitor, unless that monitor has failed before. Neither throws nor rejects. */
interface Guard {
  call<T>(hook: MonitorFailure["hook"], body: (argument: T) => unknown, argument: T): void | Promise<void>;
  isOff: boolean;
}

/** A user's callbacks and monitors for one run, each kept from harming the run or the others. */
export class Monitors implements Hooks {
  readonly observers: Observers;
  readonly ticks: Hooks["ticks"];
  /** In the order in which they happened. */
  readonly failures: { readonly report: MonitorFailure; readonly thrown: unknown }[] = [];
  readonly #plan: Plan;
  readonly #interrupt: (reason: Interruption) => void;
  readonly #blocking: boolean;
  readonly #processMonitors: {
    readonly monitor: ProcessMonitor;
    readonly guard: Guard;
    pending: void | Promise<void>;
  }[];
  #pid: number | null = null;

  /** A `blocking` call cannot wait for a promise, so there a callback's is no backpressure. */
  constructor(plan: Plan, settings: Settings, interrupt: (reason: Interruption) => void, blocking: boolean = false) {
    this.#plan = plan;
    this.#interrupt = interrupt;
    this.#blocking = blocking;
    this.observers = {
      stdout: this.#observers("stdout", "onStdout", settings),
      stderr: this.#observers("stderr", "onStderr", settings),
    };
    const listed = settings.processMonitors ?? [];
    this.#processMonitors = listed.map(({ monitor }, index) => (
      { monitor, guard: this.#guard(nameOf(monitor, "processMonitors"), index, null), pending: undefined }
    ));
    this.ticks = listed.map(({ period }, index) => ({ period, tick: () => this.#observe(index) }));
  }

  observersWith(others: Observers | undefined): Observers {
    const { stdout, stderr } = this.observers;
    return others ? { stdout: [...stdout, ...others.stdout], stderr: [...stderr, ...others.stderr] } : this.observers;
  }

  readonly started = (pid: number): void => {
    this.#pid = pid;
    for (const [index, { monitor, guard }] of this.#processMonitors.entries()) {
      const command = this.#plan.command.map((word) => maskText(word, this.#plan.secrets));
      this.#track(index, guard.call("onStart", () => monitor.onStart?.(pid, command), undefined));
    }
  };

  /** Tells the process monitors the result, if they were told of a start. */
  ended(result: () => unknown): Promise<unknown> | undefined {
    if (this.#pid === null || this.#processMonitors.length === 0) return;
    const seen = result();
    return Promise.all(this.#processMonitors.flatMap(({ monitor, guard, pending }) => [
      pending,
      guard.call("onEnd", () => monitor.onEnd?.(seen), undefined),
    ]));
  }

  #observe(index: number): void {
    const watched = this.#processMonitors[index];
    if (!watched || watched.pending || this.#pid === null) return;
    this.#track(index, watched.guard.call("observe", (pid) => watched.monitor.observe(pid), this.#pid));
  }

  #track(index: number, pending: void | Promise<void>): void {
    const watched = this.#processMonitors[index];
    if (watched && pending) watched.pending = pending.then(() => watched.pending = undefined);
  }

  #observers(stream: StreamName, hook: "onStdout" | "onStderr", settings: Settings): Observer[] {
    const option = `${stream}Monitors` as const;
    const observers = (settings[option] ?? []).map((monitor, index) =>
      monitorObserver(monitor, this.#guard(nameOf(monitor, option), index, stream))
    );
    const callback = settings[hook];
    if (callback) {
      const guard = this.#guard(hook, 0, stream);
      const { write, quiet, end } = observeLines(
        stream,
        stream,
        this.#plan,
        callForEach(callback, hook, guard),
        this.#interrupt,
      );
      observers.unshift({
        write: (chunk, timeMs) => guard.isOff ? undefined : write(chunk, timeMs),
        quiet,
        end,
        abandon: () => void (guard.isOff = true),
      });
    }
    return observers.map((observer) => new Serialized(observer));
  }

  #guard(name: string, index: number, stream: StreamName | null): Guard {
    const fail = (hook: MonitorFailure["hook"], thrown: unknown): void => {
      guard.isOff = true;
      const message = maskText(messageOf(thrown), this.#plan.secrets);
      this.failures.push({ report: { name, hook, index, stream, message }, thrown });
    };
    const guard: Guard = {
      isOff: false,
      call: (hook, body, argument) => {
        if (guard.isOff) return;
        try {
          const returned = body(argument);
          if (!isThenable(returned)) return;
          const settled = Promise.resolve(returned).then(ignore, (thrown: unknown) => fail(hook, thrown));
          return this.#blocking ? undefined : settled;
        } catch (thrown) {
          fail(hook, thrown);
        }
      },
    };
    return guard;
  }
}

function nameOf(monitor: { readonly name?: string | undefined }, option: string): string {
  const className = monitor.constructor?.name;
  return String(monitor.name ?? (className && className !== "Object" ? className : option));
}

function monitorObserver(given: OutputMonitor, guard: Guard): Observer {
  let monitor = given;
  guard.call("process", () => void (monitor = given.fork?.() ?? given), undefined);
  let lastTimeMs = 0;
  let isDisabled = false;
  const disable = (reason: DisableReason, timeMs: number): void | Promise<void> => {
    if (isDisabled) return;
    isDisabled = true;
    // A monitor that failed still hears that it is switched off, so that it can let go of what it holds.
    const failed = guard.isOff;
    guard.isOff = false;
    return guard.call("onDisable", () => monitor.onDisable?.(failed ? "error" : reason, timeMs), undefined);
  };
  const afterChunk = (): void | Promise<void> => guard.isOff ? disable("error", lastTimeMs) : undefined;
  return {
    write(chunk: Uint8Array, timeMs: number): void | Promise<void> {
      if (isDisabled) return;
      lastTimeMs = timeMs;
      const pending = guard.call(
        "process",
        (bytes) => monitor.process(bytes, timeMs),
        NEEDS_NO_COPY.has(monitor) ? chunk as Bytes : copyBytes(chunk),
      );
      return pending ? pending.then(afterChunk) : afterChunk();
    },
    end: disable,
    abandon: () => void disable("drain-timeout", lastTimeMs),
  };
}

/** Calls back for each line of a batch. A promise from the callback holds up the rest. */
function callForEach(callback: (line: string) => unknown, hook: "onStdout" | "onStderr", guard: Guard): BatchTaker {
  type Lines = Parameters<BatchTaker>[0];
  const untilPromise = (lines: Lines): unknown => {
    while (!lines.isEmpty && !guard.isOff) {
      const returned = callback(lines.take() as string);
      if (isThenable(returned)) return returned;
    }
  };
  const resume = async (lines: Lines): Promise<void> => {
    while (!lines.isEmpty && !guard.isOff) await guard.call(hook, untilPromise, lines);
  };
  return (lines) => {
    while (!lines.isEmpty && !guard.isOff) {
      const pause = guard.call(hook, untilPromise, lines);
      if (pause) return pause.then(() => resume(lines));
    }
  };
}
