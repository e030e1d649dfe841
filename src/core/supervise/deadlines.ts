import type { Interruption } from "../fault.ts";
import type { Plan } from "../plan/plan.ts";
import { formatDuration } from "../plan/units.ts";
import { ignore } from "../promises.ts";
import type { Host } from "../system.ts";
import { Timer } from "../timer.ts";
import { onAbort, onHostSignal } from "./cancellation.ts";
import { HostStalls } from "./host-stalls.ts";
import { Budget } from "./meter.ts";

/** A run that deadlines apply to. */
export interface Interruptible {
  interrupt(reason: Interruption): void;
  /** Skips what is left of `killDelay`. */
  hurry(): void;
}

export function aborted(cause: unknown): Interruption {
  return { status: "aborted", message: "Command was aborted", cause };
}

/** Everything outside a run that can end it: timeouts, limits, abort signals and the host's signals. A pipeline has one. */
export class Deadlines {
  /** The first reason to stop. */
  reason: Interruption | null = null;
  /** Present if there is a timeout that a stall could count against. */
  readonly stalls: HostStalls | undefined;
  /** Present if the call is measured. */
  readonly budget: Budget | null;
  readonly #plan: Plan;
  readonly #host: Host;
  readonly #runs: Set<Interruptible> = new Set();
  readonly #cleanups: (() => void)[] = [];
  #idle: Timer | null = null;
  #idlePauses = 0;
  #hasStarted = false;

  /** Listens for cancellation at once, so that it works in a queue. `close` must follow. */
  constructor(plan: Plan, signals: readonly AbortSignal[] | undefined, host: Host) {
    this.#plan = plan;
    this.#host = host;
    this.stalls = Math.min(plan.timeout, plan.idleTimeout) === Infinity ? undefined : new HostStalls(host.clock);
    this.budget = plan.limits && new Budget(plan.limits, (reason) => this.interrupt(reason));
    for (const signal of signals ?? []) {
      if (signal.aborted) this.reason ??= aborted(signal.reason);
      else this.#cleanups.push(onAbort(signal, (cause) => this.interrupt(aborted(cause))));
    }
    if (!plan.hostSignals) return;
    let count = 0;
    this.#cleanups.push(onHostSignal(host.system, (signal) => {
      this.interrupt({ ...aborted(signal), message: `Command was aborted by ${signal} to the host` });
      if (++count > 1) { for (const run of this.#runs) run.hurry(); }
    }));
  }

  /** Applies to the run until the returned function is called. */
  bind(run: Interruptible): () => void {
    this.#runs.add(run);
    if (this.reason) run.interrupt(this.reason);
    return () => this.#runs.delete(run);
  }

  /** Starts the clocks, if no other stage has. */
  start(): void {
    if (this.#hasStarted) return;
    this.#hasStarted = true;
    const { timeout, idleTimeout } = this.#plan;
    if (timeout !== Infinity) {
      const timer = new Timer(this.#host.clock, timeout, () => {
        this.interrupt({ status: "timeout", message: `Command timed out after ${formatDuration(timeout)}` });
      }, this.stalls?.watch);
      this.#cleanups.push(() => timer.cancel());
    }
    if (idleTimeout === Infinity) return;
    this.#idle = new Timer(this.#host.clock, idleTimeout, () => {
      if (this.#idlePauses > 0) return;
      const message = `Command wrote nothing for ${formatDuration(idleTimeout)}, its idleTimeout`;
      this.interrupt({ status: "timeout", code: "idle-timeout", message });
    }, this.stalls?.watch);
  }

  interrupt(reason: Interruption): void {
    this.reason ??= reason;
    for (const run of [...this.#runs]) run.interrupt(reason);
  }

  onOutput(bytes: number): void {
    this.stalls?.onOutput(bytes);
    this.#idle?.restart();
  }

  /** Idle time does not count until the returned function is called. */
  pauseIdle(): () => void {
    if (!this.#idle) return ignore;
    this.#idlePauses++;
    return () => {
      this.#idlePauses--;
      this.#idle?.restart();
    };
  }

  close(): void {
    this.#idle?.cancel();
    this.#idle = null;
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }
}
