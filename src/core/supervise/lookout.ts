import { defer, type Deferred } from "../promises.ts";
import { perSystem, type System } from "../system.ts";
import { type ProcessTable, readProcessTable } from "./process-table.ts";

/** A moment at which to look. The table is read on first use, and shared by all who look at that moment. */
export type Moment = () => Promise<ProcessTable | null>;

/** Times the polling of all runs together, so that a thousand of them scan the process table as often as one. */
export class Lookout {
  readonly #system: System;
  #next: Deferred<Moment> | null = null;
  #dueAt = Infinity;
  #cancelTimer: (() => void) | undefined;

  private constructor(system: System) {
    this.#system = system;
  }

  static readonly of: (system: System) => Lookout = perSystem((system) => new Lookout(system));

  /** The next moment, which is `withinMs` away at most. */
  next(withinMs: number): Promise<Moment> {
    const next = this.#next ??= defer();
    const { clock } = this.#system;
    const dueAt = withinMs === 0 ? -Infinity : clock.now() + withinMs;
    if (dueAt < this.#dueAt) {
      this.#dueAt = dueAt;
      this.#cancelTimer?.();
      if (withinMs === 0) this.#system.soon(() => this.#arrive(next));
      else this.#cancelTimer = clock.schedule(() => this.#arrive(next), withinMs);
    }
    return next.promise;
  }

  /** Brings the next moment forward, if anyone waits for it. */
  wake(): void {
    if (this.#next) void this.next(0);
  }

  #arrive(next: Deferred<Moment>): void {
    this.#next = null;
    this.#dueAt = Infinity;
    let table: Promise<ProcessTable | null> | undefined;
    next.resolve(() => table ??= readProcessTable(this.#system));
  }
}
