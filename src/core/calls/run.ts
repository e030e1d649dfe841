import type { Report } from "../report/report.ts";
import type { AnyResult } from "../report/result.ts";
import { Deadlines } from "../supervise/deadlines.ts";
import { check, type Context, Job, planCall } from "./job.ts";
import { Pace } from "./pace.ts";

/** Plan, supervise, report. */
export async function run(
  context: Context,
  face: "run" | "text",
  command: unknown,
  options: unknown,
): Promise<AnyResult> {
  const call = planCall(context, face, command, options);
  const deadlines = new Deadlines(call.plan, call.settings.signal, call.host);
  const launch = (onLaunched?: () => void): Promise<Report> => new Job(call, deadlines).runAlone({ onLaunched });
  // Another machine's spawns may be slow, and cost this one nothing.
  const work = (): Promise<Report> =>
    call.host.backend.local ? Pace.of(call.host.system).run(deadlines, launch) : launch();
  const report = await (context.queue ? context.queue.run(deadlines, work) : work());
  return check(report, call).result;
}

export function textOf(result: AnyResult): string {
  const text = result.stdout as string;
  return text.endsWith("\n") ? text.slice(0, text.endsWith("\r\n") ? -2 : -1) : text;
}
