import type { Exit, StreamName } from "../backend.ts";
import type { Containment } from "../containment.ts";
import type { Interruption } from "../fault.ts";
import type { Captured } from "../stdio/streams.ts";

/** How far we went: nowhere, `killSignal`, SIGKILL, or SIGKILL without seeing everything go. */
export type Termination = "none" | "terminate" | "kill" | "unconfirmed";

/** What became of background jobs after a natural exit. */
export type Leftovers = "none" | "stopped" | "kept";

/** A process that outlived the child. */
export interface LeftoverProcess {
  /** Its pid. */
  readonly pid: number;
  /** The name of its program. */
  readonly name: string;
  /** Whether we stopped it. */
  readonly stopped: boolean;
}

/** What a whole tree used. A figure that could not be had is `null`. */
export interface Usage {
  /** From the child's start to its exit. */
  readonly wallMs: number | null;
  /** User and system time, ended members included. */
  readonly cpuMs: number | null;
  /** The most resident bytes at one time. Shared pages count once. */
  readonly peakMemory: number | null;
  /** The most processes at one time. */
  readonly peakProcesses: number | null;
}

/** The most leftover processes that a result lists. */
export const MOST_LISTED = 32;

/** All that the supervisor saw of one run. Apart from how it holds the output, it is plain data. */
export interface Outcome<Output = () => Captured> {
  readonly pid: number | null;
  readonly exit: Exit | null;
  /** The first reason to stop the run, or not to start it. */
  readonly interruption: Interruption | null;
  readonly termination: Termination;
  readonly leftovers: Leftovers;
  readonly leftoverProcesses: readonly LeftoverProcess[];
  readonly containment: Containment;
  readonly drainTimedOut: boolean;
  readonly durationMs: number;
  readonly usage: Usage | null;
  readonly stdout: Output;
  readonly stderr: Output;
  /** How each stream ended before the child answered our signal. `null` after a good exit. */
  readonly endings: Readonly<Record<StreamName, Uint8Array>> | null;
}
