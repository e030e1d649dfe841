import type { Environment } from "../backend.ts";
import { type Interruption, messageOf, startFailure } from "../fault.ts";
import { maskText } from "../output/secrets.ts";
import { type Launch, resolveLaunch } from "../plan/launch.ts";
import { type CallKind, makePlan, type Plan } from "../plan/plan.ts";
import { readSettings, type Settings } from "../plan/settings.ts";
import { ignore, isThenable } from "../promises.ts";
import type { Report } from "../report/report.ts";
import type { Host } from "../system.ts";
import type { LiveRuns } from "./live-runs.ts";
import type { Queue } from "./queue.ts";

/** What all calls of one runner share. */
export interface Context {
  readonly host: Host;
  readonly defaults: Settings;
  readonly queue: Queue | null;
  readonly live: LiveRuns;
  /** The backend or the clock is the user's own, so no other thread can use it. */
  readonly isCustom: boolean;
}

/** One call, checked and planned. */
export interface Call {
  readonly host: Host;
  readonly plan: Plan;
  readonly settings: Settings;
  /** The runner's queue, if this kind of call waits in it. */
  readonly queue: Queue | null;
  readonly live: LiveRuns;
  /** Holds the caller's stack, which is gone by the time there is an error to throw. */
  readonly site: Error;
}

export function planCall(
  { host, defaults, queue, live }: Context,
  kind: CallKind,
  command: unknown,
  options: unknown,
): Call {
  live.refuseIfClosed();
  if (Array.isArray(command) && "raw" in command) {
    throw new TypeError("Only cmd is a template tag: write run(cmd`git status`)");
  }
  const settings = readSettings(options, defaults);
  const plan = makePlan(command, settings, kind, host.system);
  return { host, settings, plan, live, queue: kind === "run" || kind === "text" ? queue : null, site: new Error() };
}

/** Finds the program, applies the policy and calls the tracer. */
export function prepareLaunch(call: Call): Launch | Interruption {
  const launch = resolveLaunch(call.plan, call.settings, call.host);
  return "status" in launch ? launch : trace(call) ?? launch;
}

export function trace({ plan, settings: { tracer }, host }: Call): Interruption | null {
  if (!tracer) return null;
  const mask = (text: string): string => maskText(text, plan.secrets);
  const maskAll = (env: Environment): Environment =>
    Object.fromEntries(Object.entries(env).map(([name, value]) => [name, mask(value)]));
  try {
    const hostEnv = maskAll(host.system.environment() ?? {});
    const returned = tracer({ command: plan.command.map(mask), cwd: mask(plan.cwd), env: maskAll(plan.env), hostEnv });
    if (isThenable(returned)) returned.then(ignore, ignore);
    return null;
  } catch (error) {
    return startFailure("tracer-failed", `The tracer threw: ${messageOf(error)}`, error);
  }
}

/** Throws the report's error, unless all is well or the caller said not to check. */
export function check(report: Report, { settings, site }: Call): Report {
  if (!report.ok && settings.check !== false) throw report.error(site);
  return report;
}

/** For a caller who asked for the stop, and needs to hear only of a process that survived it. */
export function checkStopped(report: Report, call: Call): Report {
  return report.hasSurvivor ? check(report, call) : report;
}
