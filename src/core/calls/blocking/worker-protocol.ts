import type { StreamName } from "../../backend.ts";
import type { Interruption } from "../../fault.ts";
import type { Launch } from "../../plan/launch.ts";
import type { DisableReason } from "../../plan/options.ts";
import type { Plan } from "../../plan/plan.ts";
import type { CleanInput } from "../../plan/settings.ts";
import type { Outcome, Termination } from "../../supervise/outcome.ts";
import type { Captured } from "../../stdio/streams.ts";

/** One run for the worker to supervise. Callbacks stay behind, so it is told only what they observe. */
export interface RunRequest {
  readonly plan: Plan;
  readonly launch: Launch | Interruption;
  readonly input: CleanInput | undefined;
  readonly observed: readonly StreamName[];
  /** The periods of the process monitors. */
  readonly periods: readonly number[];
}

/** From the blocked thread to the worker. `id` names the run. */
export type Request =
  | { readonly type: "run"; readonly id: number; readonly run: RunRequest }
  | { readonly type: "taken"; readonly id: number }
  | { readonly type: "interrupt"; readonly id: number; readonly reason: Interruption }
  | { readonly type: "close"; readonly id: number }
  | { readonly type: "ping" };

/** From the worker, about one run. */
export type RunEvent =
  | { readonly type: "started"; readonly pid: number }
  | { readonly type: "chunk"; readonly stream: StreamName; readonly bytes: Uint8Array; readonly timeMs: number }
  | { readonly type: "quiet"; readonly stream: StreamName }
  | { readonly type: "end"; readonly stream: StreamName; readonly reason: DisableReason; readonly timeMs: number }
  | { readonly type: "tick"; readonly index: number }
  | { readonly type: "done"; readonly outcome: Outcome<Captured>; readonly hasAdopted: boolean };

export type Reply =
  | { readonly type: "event"; readonly id: number; readonly event: RunEvent }
  | { readonly type: "adopted-gone"; readonly id: number; readonly termination: Termination }
  | { readonly type: "pong" }
  | { readonly type: "crash"; readonly message: string };
