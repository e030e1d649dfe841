import { type Interruption, STOPPED } from "../fault.ts";
import { Monitors } from "../output/monitors/monitors.ts";
import type { Launch } from "../plan/launch.ts";
import { Report } from "../report/report.ts";
import type { AnyResult } from "../report/result.ts";
import { Deadlines } from "../supervise/deadlines.ts";
import { Run, type RunHooks } from "../supervise/run.ts";
import { within } from "../timer.ts";
import { type Call, check, prepareLaunch } from "./call.ts";
import { joinBatch } from "./queue.ts";

export interface CallHooks extends Partial<RunHooks> {
  /** Whether the exit, whatever it is, counts as no failure. */
  readonly isExcused?: (() => boolean) | undefined;
}

/** A run with deadlines of its own. It listens for cancellation at once, so `execute` must follow. */
export function newRun({ plan, host, settings }: Call): Run {
  return new Run(plan, host, new Deadlines(plan, settings.signal, host));
}

/** Takes a planned call through its queue and its launch to its report. It never rejects. */
export async function execute(
  call: Call,
  run: Run,
  hooks: CallHooks = {},
  isBatched: boolean = false,
): Promise<Report> {
  const unlist = call.live.add(() => run.deadlines.interrupt(STOPPED));
  const place = call.queue?.join(run.deadlines);
  if (place?.turn) await place.turn;
  const batch = isBatched ? joinBatch(run) : null;
  if (batch?.turn) await batch.turn;
  const report = await superviseAndReport(call, run, run.deadlines.reason ?? prepareLaunch(call), hooks);
  run.deadlines.close();
  batch?.leave();
  place?.leave();
  unlist();
  return report;
}

/** The part of a call that a stage of a pipeline shares. */
export async function superviseAndReport(
  { plan, settings, host, live }: Call,
  run: Run,
  launch: Launch | Interruption,
  hooks: CallHooks,
): Promise<Report> {
  const monitors = new Monitors(plan, settings, (reason) => run.interrupt(reason));
  const { ticks, started } = monitors;
  const observers = monitors.observersWith(hooks.observers);
  const outcome = await run.supervise(launch, { ...hooks, observers, ticks, started, input: settings.input });
  if (run.adopted) live.adopt(run.adopted);
  const report = new Report(plan, outcome, monitors.failures, hooks.isExcused?.());
  const ending = monitors.ended(() => report.result);
  if (ending) await within(host.system.clock, plan.drainTimeout, ending);
  return report;
}

/** `run` and `text`. */
export async function runToEnd(call: Call): Promise<AnyResult> {
  // Another machine's spawns cost this one nothing, so they are not batched.
  return check(await execute(call, newRun(call), {}, call.host.backend.local), call).result;
}

export function textOf(result: AnyResult): string {
  const text = result.stdout as string;
  return text.endsWith("\n") ? text.slice(0, text.endsWith("\r\n") ? -2 : -1) : text;
}
