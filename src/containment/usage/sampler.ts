import type { OperatingSystem } from "../os.ts";
import { countForks } from "../proc.ts";

export interface Sampled {
  /** When it next wants to be looked at, on the system's clock. */
  readonly wakesAt: number;
  /** `forks` is how many processes the machine has started. */
  onPoll(now: number, forks: number): void;
}

/** Timers fire a little early or late. */
const GATHER_MS = 2;

/** The one timer of all measured runs. */
export class Sampler {
  readonly #os: OperatingSystem;
  readonly #all: Set<Sampled> = new Set();
  #cancelTimer: (() => void) | undefined;
  #dueAt = Infinity;

  constructor(os: OperatingSystem) {
    this.#os = os;
  }

  /** Also to be called when its `wakesAt` has come forward. */
  add(sampled: Sampled): void {
    this.#all.add(sampled);
    this.#wakeBy(sampled.wakesAt);
  }

  remove(sampled: Sampled): void {
    this.#all.delete(sampled);
    if (this.#all.size > 0) return;
    this.#cancelTimer?.();
    this.#dueAt = Infinity;
  }

  #wakeBy(time: number): void {
    if (time >= this.#dueAt) return;
    const { clock } = this.#os;
    this.#cancelTimer?.();
    this.#dueAt = time;
    this.#cancelTimer = clock.schedule(() => this.#poll(), Math.max(1, time - clock.now()));
  }

  #poll(): void {
    const [now, forks] = [this.#os.clock.now() + GATHER_MS, countForks(this.#os)];
    let next = this.#dueAt = Infinity;
    for (const sampled of this.#all) {
      if (sampled.wakesAt <= now) sampled.onPoll(now, forks);
      next = Math.min(next, sampled.wakesAt);
    }
    this.#wakeBy(next);
  }
}

/** The next point, at most `ms` away, of a grid whose steps divide one another. So runs are sampled together. */
export function onGrid(now: number, ms: number, shortestStep: number): number {
  const step = shortestStep * 2 ** Math.max(0, Math.floor(Math.log2(ms / shortestStep)) || 0);
  return (Math.floor(now / step) + 1) * step;
}
