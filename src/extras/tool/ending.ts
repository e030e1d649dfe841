import { CommandError } from "../../core/report/errors.ts";
import type { RunResult } from "../../core/report/result.ts";
import { exitCodeOf } from "../exit-code.ts";

/** How a command ended, as a model is told. */
export type Ending = {
  /** `success` says that the process completed, whatever its code. */
  readonly status: "success" | "timeout" | "not_found" | "runtime_error";
  /** The code, 128+n for a signal, 127 for a missing program or folder, or `null`. */
  readonly exit_code: number | null;
  /** What went wrong. */
  readonly error?: string;
};

/** A result, with the first line of its error if it is not ok. */
export interface Settled {
  readonly result: RunResult;
  readonly error?: string | undefined;
}

/** Both throw again whatever is not a command's failure. */
export function settle(running: Promise<RunResult>): Promise<Settled> {
  return running.then((result) => ({ result }), settledBy);
}

export function settledBy(thrown: unknown): Settled {
  if (thrown instanceof CommandError) return { result: thrown.result, error: thrown.message.split("\n")[0] };
  throw thrown;
}

export function endingOf({ result, error }: Settled): Ending {
  const isComplete = (result.status === "exited" || result.status === "signaled") &&
    result.termination !== "unconfirmed" && result.monitorFailures.length === 0;
  if (isComplete) return { status: "success", exit_code: exitCodeOf(result) };
  const why = error === undefined ? {} : { error };
  const isMissing = result.fault?.code === "not-found" || result.fault?.code === "cwd-not-found";
  if (isMissing) return { status: "not_found", exit_code: 127, ...why };
  return { status: result.status === "timeout" ? "timeout" : "runtime_error", exit_code: null, ...why };
}
