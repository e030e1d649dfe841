import { defer, type Deferred } from "../core/promises.ts";
import type { OperatingSystem } from "./os.ts";
import { readProc } from "./proc.ts";
import type { ProcessTable } from "./process-table.ts";
import { readPs } from "./ps.ts";

/** Reads the process table on first use, and gives the same one to all who polled together. */
type TableReader = () => Promise<ProcessTable | null>;

const [SHORTEST_INTERVAL_MS, LONGEST_INTERVAL_MS] = [250, 2000];
/** Timers that are due together may fire this far apart. */
const GATHER_MS = 3;

/** Whether to expect a table, without reading one. On Linux, `ps` needs the very `/proc` that may be missing. */
export function hasProcessTable(os: OperatingSystem): boolean {
  return os.hasProc() || os.platform !== "linux" || os.lacks("proc") !== null || os.isProcOff();
}

/** Times the polling of all runs together, so that a thousand of them scan the process table as often as one. */
export class Poller {
  readonly #os: OperatingSystem;
  #next: Deferred<TableReader> | null = null;
  #dueAt = Infinity;
  #cancelTimer: (() => void) | undefined;

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  /** The next poll, which is `withinMs` away at most. */
  next(withinMs: number): Promise<TableReader> {
    const next = this.#next ??= defer();
    const { clock, soon } = this.#os;
    const dueAt = withinMs === 0 ? -Infinity : clock.now() + withinMs;
    if (dueAt < this.#dueAt) {
      this.#dueAt = dueAt;
      this.#cancelTimer?.();
      if (withinMs === 0) soon(() => this.#poll(next));
      else this.#cancelTimer = clock.schedule(() => this.#poll(next), withinMs);
    }
    return next.promise;
  }

  /** Polls at growing intervals, on a grid that all runs share. It never keeps the host alive. */
  async *occasionally(): AsyncGenerator<TableReader> {
    const { clock, later } = this.#os;
    for (let interval = SHORTEST_INTERVAL_MS;; interval = Math.min(interval * 2, LONGEST_INTERVAL_MS)) {
      await new Promise<void>((resolve) => later(resolve, interval - clock.now() % interval));
      yield await this.next(GATHER_MS);
    }
  }

  /** Brings the next poll forward, if anyone waits for it. */
  wake(): void {
    if (this.#next) void this.next(0);
  }

  #poll(next: Deferred<TableReader>): void {
    const os = this.#os;
    this.#next = null;
    this.#dueAt = Infinity;
    let table: ReturnType<TableReader> | undefined;
    next.resolve(() => table ??= os.hasProc() || !hasProcessTable(os) ? Promise.resolve(readProc(os)) : readPs(os));
  }
}
