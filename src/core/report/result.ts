import type { Bytes, Signal } from "../backend.ts";
import type { Containment } from "../containment.ts";
import type { Fault, Status } from "../fault.ts";
import type { MonitorFailure } from "../output/monitors/monitors.ts";
import type { LeftoverProcess, Leftovers, Termination, Usage } from "../supervise/outcome.ts";
import type { Prompt } from "./prompts/question.ts";
import type { Stall } from "./prompts/stalls.ts";

/** The type of captured output for an `encoding`. */
export type OutputOf<Encoding extends string> = Encoding extends "bytes" ? Bytes : string;

/** How much of one stream there was, and what is missing from the result. */
export interface StreamReport {
  /** Bytes seen. It is 0 for a stream that did not come through the host. */
  readonly bytes: number;
  /** Bytes that were not kept. */
  readonly dropped: number;
  /** The index in what was kept where they are missing, or `null` when none are. */
  readonly gapAt: number | null;
}

/** What happened to a run. It is frozen plain data, and JSON keeps all of a text result. */
export interface RunResult<Output extends string | Uint8Array = string> {
  /** The child exited by itself with one of `okCodes`, no monitor failed, and nothing survived SIGKILL. */
  readonly ok: boolean;
  /** How it ended, or the first reason that we stopped it for. */
  readonly status: Status;
  /** How far we went. */
  readonly termination: Termination;
  /** The child's exit code, as observed. */
  readonly exitCode: number | null;
  /** The signal that ended the child, as observed. */
  readonly signal: Signal | null;
  /** What went wrong, where the status alone does not say. */
  readonly fault: Fault | null;
  /** What was kept of stdout. */
  readonly stdout: Output;
  /** What was kept of stderr. */
  readonly stderr: Output;
  /** What was seen and dropped. `drainTimedOut`: a writer still held a pipe at the deadline. */
  readonly output: { readonly stdout: StreamReport; readonly stderr: StreamReport; readonly drainTimedOut: boolean };
  /** What became of background jobs after a natural exit. */
  readonly leftovers: Leftovers;
  /** What we could reach. */
  readonly containment: Containment;
  /** The argv, with secrets masked. */
  readonly command: readonly string[];
  /** The absolute working directory. */
  readonly cwd: string;
  /** The child's pid, or `null` if nothing started. */
  readonly pid: number | null;
  /** From the launch to the end of the call. */
  readonly durationMs: number;
  /** Monitors and line callbacks that threw, in the order in which they did. */
  readonly monitorFailures: readonly MonitorFailure[];
  /** The question that the output ended in, if the run did not end well. */
  readonly prompt: Prompt | null;
  /** What the command seems to have been waiting for, if the run did not end well. */
  readonly stall: Stall | null;
  /** The first 32 processes that outlived the child after a natural exit, and were stopped, spared or kept. */
  readonly leftoverProcesses: readonly LeftoverProcess[];
  /** What the whole tree used, with `measure` or a limit on resources. */
  readonly usage: Usage | null;
}

/** The last stage's output, with the status and stderr of the stage that failed, if one did. */
export interface PipelineResult<Output extends string | Uint8Array = string> extends RunResult<Output> {
  /** Each stage's own result. */
  readonly stages: readonly RunResult<Output>[];
}

/** A call that checks gives only a result that is ok, and so has an exit code. */
export type CheckedIf<Check extends boolean, Result> = [Check] extends [true] ? Result & { readonly exitCode: number }
  : Result;

/** A result of either encoding. */
export type AnyResult = RunResult<string | Uint8Array>;
