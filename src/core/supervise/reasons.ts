import { type Interruption, isImpatient } from "../fault.ts";
import { defer, type Deferred } from "../promises.ts";

/** The reasons that one run has had to step in. The first one wins. */
export class Reasons {
  /** What the result will report. */
  first: Interruption | null = null;
  /** A deadline or cancellation that came after the child's own exit. It is reported only if it costs something. */
  late: Interruption | null = null;
  /** What is left of `killDelay` is to be skipped. */
  isHurried = false;
  readonly #any: Deferred = defer();
  readonly #impatient: Deferred = defer();

  add(reason: Interruption, hasExited: boolean): void {
    if (isImpatient(reason) && hasExited) this.late ??= reason;
    else this.first ??= reason;
    if (isImpatient(reason)) this.#impatient.resolve();
    this.#any.resolve();
  }

  /** Makes the late reason the run's own. */
  admitLate(): void {
    this.first ??= this.late;
  }

  get hasAny(): boolean {
    return this.first !== null || this.late !== null;
  }

  /** Resolves at the first reason of any kind. */
  get any(): Promise<void> {
    return this.#any.promise;
  }

  /** Resolves once the caller wants the call back, whatever readers and callbacks are doing. */
  get impatient(): Promise<void> {
    return this.#impatient.promise;
  }
}
