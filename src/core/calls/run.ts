import type { AnyResult } from "../report/result.ts";
import { Deadlines } from "../supervise/deadlines.ts";
import { check, type Context, Job, planCall } from "./job.ts";

/** Plan, supervise, report. */
export async function run(
  context: Context,
  face: "run" | "text",
  command: unknown,
  options: unknown,
): Promise<AnyResult> {
  const call = planCall(context, face, command, options);
  const deadlines = new Deadlines(call.plan, call.settings.signal, call.host);
  const work = (): ReturnType<Job["runAlone"]> => new Job(call, deadlines).runAlone();
  const report = await (context.queue ? context.queue.run(deadlines, work) : work());
  return check(report, call).result;
}

export function textOf(result: AnyResult): string {
  const text = result.stdout as string;
  return text.endsWith("\n") ? text.slice(0, text.endsWith("\r\n") ? -2 : -1) : text;
}
