import type { Environment } from "../backend.ts";
import { type Interruption, messageOf, startFailure } from "../fault.ts";
import { maskText } from "../output/secrets.ts";
import { Watchers } from "../output/monitors/monitors.ts";
import { type Launch, resolveLaunch } from "../plan/launch.ts";
import { type Face, makePlan, type Plan } from "../plan/plan.ts";
import { readSettings, type Settings } from "../plan/settings.ts";
import { ignore, isThenable } from "../promises.ts";
import { Report } from "../report/report.ts";
import type { Deadlines } from "../supervise/deadlines.ts";
import { Supervision, type Wiring } from "../supervise/supervision.ts";
import { within } from "../timer.ts";
import type { Host } from "../system.ts";
import type { Link } from "./pipeline/links.ts";
import type { Queue } from "./queue.ts";

/** What all calls of one runner share. */
export interface Context {
  readonly host: Host;
  readonly defaults: Settings;
  readonly queue: Queue | null;
  /** The backend or the clock is the user's own, so no other thread can use it. */
  readonly isCustom: boolean;
}

/** One call, checked and planned. */
export interface Call {
  readonly host: Host;
  readonly plan: Plan;
  readonly settings: Settings;
  /** Holds the caller's stack, which is gone by the time there is an error to throw. */
  readonly site: Error;
}

export function planCall({ host, defaults }: Context, face: Face, command: unknown, options: unknown): Call {
  if (Array.isArray(command) && "raw" in command) {
    throw new TypeError("Only cmd is a template tag: write run(cmd`git status`)");
  }
  const settings = readSettings(options, defaults);
  return { host, settings, plan: makePlan(command, settings, face, host.system), site: new Error() };
}

/** Finds the program, judges it and traces it. */
export function clearForLaunch(call: Call): Launch | Interruption {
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

/** A call's supervision, joined to its watchers and its report. Every asynchronous face is built on this. */
export class Job {
  readonly supervision: Supervision;
  readonly #call: Call;
  readonly #deadlines: Deadlines;

  constructor(call: Call, deadlines: Deadlines) {
    this.#call = call;
    this.#deadlines = deadlines;
    this.supervision = new Supervision(call.plan, call.host, deadlines);
  }

  /** Runs a call that has its deadlines to itself. It never rejects. */
  async runAlone(wiring: Omit<Wiring, "hooks" | "input"> = {}): Promise<Report> {
    const report = await this.run(this.#deadlines.reason ?? clearForLaunch(this.#call), wiring);
    this.#deadlines.close();
    return report;
  }

  async run(
    launch: Launch | Interruption,
    wiring: Omit<Wiring, "hooks" | "input">,
    output?: Pick<Link, "wasCutOff">,
  ): Promise<Report> {
    const { plan, settings, host } = this.#call;
    const hooks = new Watchers(plan, settings, (reason) => this.supervision.interrupt(reason));
    const outcome = await this.supervision.run(launch, { ...wiring, hooks, input: settings.input });
    const report = new Report(plan, outcome, hooks.failures, output && await output.wasCutOff());
    const ending = hooks.ended(() => report.result);
    if (ending) await within(host.system.clock, plan.drainTimeout, ending);
    return report;
  }
}
