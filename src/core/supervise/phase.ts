import type { Interruption } from "../fault.ts";
import type { Plan } from "../plan/plan.ts";
import type { Streams } from "../stdio/streams.ts";
import type { Host } from "../system.ts";

/** What a phase may know of its run. It changes none of this, and returns what it found. */
export interface RunState {
  readonly plan: Plan;
  readonly host: Host;
  readonly streams: Streams;
  /** The first reason to stop. */
  readonly interruption: Interruption | null;
  /** A cancellation that came after the child's own exit. It is reported only if it costs something. */
  readonly lateCancellation: Interruption | null;
  /** Resolves at the first of either. */
  readonly interrupted: Promise<void>;
  /** The plan's, unless `stop` was given another. */
  readonly killDelay: number;
  /** What is left of `killDelay` is to be skipped. */
  readonly isHurried: boolean;
}
