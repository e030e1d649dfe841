import { STOPPED } from "../fault.ts";
import type { Verdict } from "../report/report.ts";
import type { AnyResult } from "../report/result.ts";
import { Deadlines } from "../supervise/deadlines.ts";
import { Run } from "../supervise/run.ts";
import { type Call, check, prepareLaunch } from "./call.ts";
import { runStages } from "./pipeline/pipeline.ts";
import { joinBatch } from "./queue.ts";
import { type CallHooks, superviseAndReport } from "./supervision.ts";

/** The runs of one call: that of its command, or one for each stage of its pipeline. */
export interface Runs {
  readonly all: readonly Run[];
  /** The one that takes the input. */
  readonly first: Run;
  /** The one that gives the output. */
  readonly last: Run;
  readonly deadlines: Deadlines;
}

/** It listens for cancellation at once, so `execute` must follow. */
export function newRuns(call: Call): Runs {
  const deadlines = new Deadlines(call.plan, call.settings.signal, call.host);
  const all = (call.stages ?? [call]).map(({ plan, host }) => new Run(plan, host, deadlines));
  return { all, first: all[0] as Run, last: all.at(-1) as Run, deadlines };
}

/** Takes a planned call through its queue and its launch to its verdict. It never rejects. */
export async function execute(
  call: Call,
  { all, first, deadlines }: Runs,
  hooksOf: (run: Run) => CallHooks,
  isBatched: boolean = false,
): Promise<Verdict> {
  const unlist = call.live.add(() => deadlines.interrupt(STOPPED));
  const place = call.queue?.join(deadlines);
  if (place?.turn) await place.turn;
  const batch = isBatched ? joinBatch(first) : null;
  if (batch?.turn) await batch.turn;
  const verdict = call.stages
    ? await runStages(call.stages, all, deadlines, hooksOf)
    : await superviseAndReport(call, first, deadlines.reason ?? prepareLaunch(call), hooksOf(first));
  deadlines.close();
  batch?.leave();
  place?.leave();
  unlist();
  return verdict;
}

/** `run`, `text` and `pipeline`. */
export async function runToEnd(call: Call): Promise<AnyResult> {
  // Another machine's spawns cost this one nothing, so they are not batched.
  return check(await execute(call, newRuns(call), () => ({}), call.host.backend.local), call).result;
}

export function textOf(result: AnyResult): string {
  const text = result.stdout as string;
  return text.endsWith("\n") ? text.slice(0, text.endsWith("\r\n") ? -2 : -1) : text;
}
