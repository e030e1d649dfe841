import { isBrokenPipe } from "../child.ts";
import type { Interruption } from "../fault.ts";
import { Monitors } from "../output/monitors/monitors.ts";
import type { Launch } from "../plan/launch.ts";
import type { OutputStream } from "../plan/options.ts";
import type { Settings } from "../plan/settings.ts";
import { Report } from "../report/report.ts";
import type { Run, RunHooks } from "../supervise/run.ts";
import { within } from "../timer.ts";
import type { Call } from "./call.ts";

export interface CallHooks extends Partial<RunHooks> {
  /** Whether the run ended because the next stage of its pipeline had stopped reading. */
  readonly wasCutOff?: (() => boolean) | undefined;
}

/** Takes one command, or one stage of a pipeline, through its run with the caller's monitors and streams attached. */
export async function superviseAndReport(
  { plan, settings, host, live }: Call,
  run: Run,
  launch: Launch | Interruption,
  hooks: CallHooks,
): Promise<Report> {
  const monitors = new Monitors(plan, settings, (reason) => run.interrupt(reason));
  const { ticks, started } = monitors;
  const observers = monitors.observersWith(hooks.observers);
  const targets = { stdout: streamOf(settings.stdout), stderr: streamOf(settings.stderr) };
  const outcome = await run.supervise(launch, { ...hooks, observers, targets, ticks, started, input: settings.input });
  if (run.adopted) live.adopt(run.adopted);
  const lostItsReader = isBrokenPipe(outcome.exit) || (plan.terminal !== null && outcome.exit?.signal === "SIGHUP");
  const isExcused = hooks.wasCutOff?.() || (run.streams.isStdoutClosed && lostItsReader);
  const report = new Report(plan, outcome, monitors.failures, isExcused);
  const ending = monitors.ended(() => report.result);
  if (ending) await within(host.system.clock, plan.drainTimeout, ending);
  return report;
}

function streamOf(target: Settings["stderr"]): OutputStream | undefined {
  return typeof target === "object" ? target.stream : undefined;
}
