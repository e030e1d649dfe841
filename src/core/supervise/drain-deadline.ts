import type { Writing } from "../containment.ts";
import { defer, type Deferred } from "../promises.ts";
import type { Host } from "../system.ts";
import { Timer } from "../timer.ts";

/** Looks at one of the run's outputs. */
export type Probe = () => Writing;

const TICK_MS = 50;

/** `drainTimeout`, without the time that a leftover spends waiting for a slow reader. */
export class DrainDeadline {
  isOver = false;
  readonly #over: Deferred = defer();
  readonly #host: Host;
  readonly #ms: number;
  #counted = 0;
  #timer: Timer | undefined;
  /** For each output: its count of bytes, and how much time had counted when it last showed life. */
  readonly #outputs: Map<Probe, { bytes: number; activeAt: number }> = new Map();

  constructor(host: Host, ms: number) {
    this.#host = host;
    this.#ms = ms;
    this.#tick();
  }

  get over(): Promise<void> {
    return this.#over.promise;
  }

  /** Whatever comes from here on is taken to be a leftover's. */
  watch(probe: Probe): void {
    this.#outputs.set(probe, { bytes: probe().bytes, activeAt: -Infinity });
  }

  /** Whether the output was still in use in the second half of the wait. */
  wasWriting(probe: Probe): boolean {
    this.#sample();
    return (this.#outputs.get(probe)?.activeAt ?? -Infinity) >= this.#counted - this.#ms / 2;
  }

  cancel(): void {
    this.#timer?.cancel();
  }

  #tick(): void {
    const step = Math.min(this.#ms - this.#counted, TICK_MS);
    this.#timer = new Timer(this.#host.clock, step, () => {
      if (!this.#sample().isAnyBlocked) this.#counted += step;
      if (this.#counted < this.#ms) return this.#tick();
      this.isOver = true;
      this.#over.resolve();
    });
  }

  #sample(): { isAnyBlocked: boolean } {
    let isAnyBlocked = false;
    for (const [probe, seen] of this.#outputs) {
      const { bytes, isBlocked } = probe();
      if (bytes > seen.bytes || isBlocked) seen.activeAt = this.#counted;
      seen.bytes = bytes;
      isAnyBlocked ||= isBlocked;
    }
    return { isAnyBlocked };
  }
}
