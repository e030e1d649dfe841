import type { Environment, StreamName } from "../backend.ts";
import { type Interruption, messageOf, startFailure } from "../fault.ts";
import { maskText } from "../output/secrets/masker.ts";
import { type Launch, resolveLaunch } from "../plan/launch.ts";
import { makePlan, type Plan } from "../plan/plan.ts";
import type { CallKind, Purpose } from "../plan/routes.ts";
import { readSettings, type Settings } from "../plan/settings.ts";
import { isPipeline, planStages } from "../plan/stages.ts";
import { ignore, isThenable } from "../promises.ts";
import type { CallSite } from "../report/call-site.ts";
import type { Verdict } from "../report/report.ts";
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
  readonly isClosable: boolean;
}

/** One call as its user made it. */
export interface Invocation {
  readonly context: Context;
  readonly command: unknown;
  readonly options: unknown;
  readonly site: CallSite;
}

/** One call, checked and planned. */
export interface Call {
  readonly host: Host;
  /** A pipeline is planned as one command too, for the conflicts between its two ends and for its deadlines. */
  readonly plan: Plan;
  readonly settings: Settings;
  /** Present for a pipeline. */
  readonly stages?: readonly Call[];
  /** The runner's queue, if this kind of call waits in it. */
  readonly queue: Queue | null;
  readonly live: LiveRuns;
  readonly site: CallSite;
}

export function planCall(
  { context: { host, defaults, queue, live, isClosable }, command, options, site }: Invocation,
  kind: CallKind,
  bareStreams: readonly StreamName[] = kind === "text" ? ["stdout"] : [],
): Call {
  live.refuseIfClosed();
  if (Array.isArray(command) && "raw" in command) {
    throw new TypeError("Only cmd is a template tag: write run(cmd`git status`)");
  }
  const settings = readSettings(options, defaults);
  const purpose: Purpose = { kind, isClosable, bareStreams };
  const plan = makePlan(isPipeline(command) ? "pipeline" : command, settings, purpose, host.system);
  const call = { host, settings, plan, live, site, queue: kind === "run" || kind === "text" ? queue : null };
  if (!isPipeline(command)) return call;
  const stages = planStages(command, settings, purpose, host.system).map((stage) => ({ ...call, ...stage }));
  return { ...call, stages };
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
    const { command, cwd, env, identity } = plan;
    const masked = { ...identity, ...identity.argv0 && { argv0: mask(identity.argv0) } };
    const returned = tracer({ command: command.map(mask), cwd: mask(cwd), env: maskAll(env), hostEnv, ...masked });
    if (isThenable(returned)) returned.then(ignore, ignore);
    return null;
  } catch (error) {
    return startFailure("tracer-failed", `The tracer threw: ${messageOf(error)}`, error);
  }
}

/** Throws the verdict's error, unless all is well or the caller said not to check. */
export function check(verdict: Verdict, { settings, site }: Call): Verdict {
  if (!verdict.ok && settings.check !== false) throw verdict.error(site);
  return verdict;
}

/** For a caller who asked for the stop, and needs to hear only of a process that survived it. */
export function checkStopped(verdict: Verdict, call: Call): Verdict {
  return verdict.hasSurvivor ? check(verdict, call) : verdict;
}
