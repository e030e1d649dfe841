import type { Exit, StreamName } from "../backend.ts";
import type { Interruption } from "../fault.ts";
import type { Containment } from "../plan/options.ts";
import type { Termination } from "./escalation.ts";
import type { Kept } from "../stdio/streams.ts";

/** What became of background jobs after a natural exit. */
export type Leftovers = "none" | "stopped" | "kept";

/** All that the supervisor saw of one run. Apart from how it holds the output, it is plain data. */
export interface Outcome<Output = () => Kept> {
  readonly pid: number | null;
  readonly exit: Exit | null;
  /** The first reason that we stepped in, or never started. */
  readonly interruption: Interruption | null;
  readonly termination: Termination;
  readonly leftovers: Leftovers;
  readonly containment: Containment;
  readonly drainTimedOut: boolean;
  readonly durationMs: number;
  readonly stdout: Output;
  readonly stderr: Output;
  /** How each stream ended when we stepped in, before the child answered our signal. `null` after a good exit. */
  readonly lastWords: Readonly<Record<StreamName, Uint8Array>> | null;
}
