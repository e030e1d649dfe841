import type { OperatingSystem } from "../os.ts";
import { type Forks, ForkWatch } from "./fork-watch.ts";

export interface Sampled {
  /** When it next wants a sample, on the system's clock. */
  readonly dueAt: number;
  /** How soon it has to hear that its tree has forked. */
  readonly forkCheckMs: number;
  /** The processes whose children are its own. */
  readonly pids: readonly number[];
  /** With no `pid`, those forks may as well be another's. This may bring `dueAt` forward. */
  onForks(count: number, pid?: number): void;
  sample(now: number): void;
}

/** Timers fire a little early or late. */
const GATHER_MS = 1;
/** Every longer interval is a multiple of this, and every shorter one a half, a quarter and so on. */
const GRID_MS = 40;

/** The one timer of all measured runs. */
export class Sampler {
  readonly #os: OperatingSystem;
  readonly #all: Set<Sampled> = new Set();
  readonly #forkWatch: ForkWatch;
  #cancelTimer: (() => void) | undefined;
  #wakesAt = Infinity;
  /** The least of all runs', so that a poll with nothing to do looks at none of them. */
  #dueAt = Infinity;
  #forkCheckMs = Infinity;
  #owners: Map<number, Sampled> | null = null;

  constructor(os: OperatingSystem) {
    this.#os = os;
    this.#forkWatch = new ForkWatch(os);
  }

  /** Also to be called after a sample that it took by itself. */
  add(sampled: Sampled): void {
    this.#all.add(sampled);
    this.#note(sampled);
    this.#schedule(this.#os.clock.now());
  }

  remove(sampled: Sampled): void {
    this.#all.delete(sampled);
    this.#owners = null;
    if (this.#all.size > 0) return;
    this.#cancelTimer?.();
    this.#wakesAt = this.#dueAt = this.#forkCheckMs = Infinity;
  }

  #note({ dueAt, forkCheckMs }: Sampled): void {
    this.#dueAt = Math.min(this.#dueAt, dueAt);
    this.#forkCheckMs = Math.min(this.#forkCheckMs, forkCheckMs);
    this.#owners = null;
  }

  #schedule(now: number): void {
    const time = Math.min(this.#dueAt, this.#forkCheckMs === Infinity ? Infinity : onGrid(now, this.#forkCheckMs));
    if (time >= this.#wakesAt) return;
    const { clock } = this.#os;
    this.#cancelTimer?.();
    this.#wakesAt = time;
    this.#cancelTimer = clock.schedule(() => this.#poll(), Math.max(1, time - clock.now()));
  }

  #poll(): void {
    const now = this.#os.clock.now() + GATHER_MS;
    const isAnyTold = this.#tellOwners(this.#forkWatch.read(now, this.#all.size));
    if (isAnyTold || this.#dueAt <= now) {
      this.#dueAt = this.#forkCheckMs = Infinity;
      for (const sampled of this.#all) {
        if (sampled.dueAt <= now) sampled.sample(now);
        this.#note(sampled);
      }
    }
    this.#wakesAt = Infinity;
    this.#schedule(now);
  }

  #tellOwners({ seen, unseen }: Forks): boolean {
    let isAnyTold = unseen !== 0;
    if (isAnyTold) { for (const sampled of this.#all) sampled.onForks(unseen); }
    for (const { pid, parent } of seen) {
      this.#owners ??= new Map([...this.#all].flatMap((each) => each.pids.map((own) => [own, each] as const)));
      const owner = this.#owners.get(parent);
      if (!owner) continue;
      this.#owners.set(pid, owner);
      owner.onForks(1, pid);
      isAnyTold = true;
    }
    return isAnyTold;
  }
}

/** A time at most `ms` away, on a grid that all runs share, so that they are sampled together. */
export function onGrid(now: number, ms: number): number {
  const step = GRID_MS * (ms >= GRID_MS ? Math.floor(ms / GRID_MS) : 2 ** Math.floor(Math.log2(ms / GRID_MS)));
  return (Math.floor(now / step) + 1) * step;
}
