import type { Stdio } from "../backend.ts";
import { type Interruption, STOPPED } from "../fault.ts";
import { isRecord, wrong } from "../plan/checks.ts";
import { type Launch, resolveLaunch } from "../plan/launch.ts";
import { makePlan } from "../plan/plan.ts";
import { readSettings, type Settings } from "../plan/settings.ts";
import { defer } from "../promises.ts";
import { combineStages, failingStage } from "../report/pipeline-result.ts";
import type { Report } from "../report/report.ts";
import type { AnyResult } from "../report/result.ts";
import { Deadlines } from "../supervise/deadlines.ts";
import type { Outcome } from "../supervise/outcome.ts";
import { type Call, type Context, Job, trace } from "./job.ts";
import { Relay } from "./relay.ts";

const STAGE_OPTIONS = ["cwd", "env", "okCodes"];
/** How a shell reports a death by SIGPIPE. */
const SIGPIPE_EXIT_CODE = 141;

export async function pipeline(context: Context, stages: unknown, options: unknown): Promise<AnyResult> {
  if (!Array.isArray(stages) || stages.length === 0) wrong("The stages", "an array of at least one command", stages);
  const { host, queue } = context;
  const settings = readSettings(options, context.defaults);
  const site = new Error();
  // The whole is planned as one command too, for the conflicts between its two ends and for its deadlines.
  const whole = makePlan("pipeline", settings, "run", host.system);
  const calls = stages.map((stage, index): Call => {
    const [command, own] = readStage(stage, index);
    const stageSettings = readSettings(own, settingsFor(index, stages.length, settings));
    return { host, site, settings: stageSettings, plan: makePlan(command, stageSettings, "run", host.system) };
  });

  const deadlines = new Deadlines(whole, settings.signal, host);
  const work = (): Promise<Report[]> => runStages(calls, deadlines);
  const reports = await (queue ? queue.run(deadlines, work) : work());
  deadlines.close();
  const result = combineStages(reports);
  const failed = failingStage(reports);
  if (failed && settings.check !== false) throw failed.error(site, result);
  return result;
}

function readStage(stage: unknown, index: number): [command: unknown, options: unknown] {
  if (!isRecord(stage)) return [stage, undefined];
  const { command, ...own } = stage;
  const unknown = Object.keys(own).find((key) => !STAGE_OPTIONS.includes(key));
  if (unknown) wrong(`Each option of stage ${index + 1}`, `one of command, ${STAGE_OPTIONS.join(", ")}`, unknown);
  return [command, own];
}

/** Input belongs to the first stage and stdout to the last. Everything else applies to each. */
function settingsFor(index: number, count: number, whole: Settings): Settings {
  const settings = { ...whole };
  const { stdout, stderr } = whole;
  if (index > 0) {
    Object.assign(settings, { input: undefined, stdin: undefined, inputLimit: undefined });
    // The first stage has already emptied the file.
    if (typeof stderr === "object") settings.stderr = { ...stderr, append: true };
    if (typeof stderr === "object" && typeof stdout === "object" && stdout.file === stderr.file) {
      settings.stdout = { ...stdout, append: true };
    }
  }
  if (index < count - 1) {
    Object.assign(settings, { stdout: "ignore", onStdout: undefined, stdoutMonitors: undefined });
    if (stderr === "stdout") settings.stderr = "capture";
  }
  return settings;
}

/** Nothing starts unless every stage may. */
function clearAll(calls: readonly Call[], deadlines: Deadlines): (Launch | Interruption)[] {
  const launches = calls.map(({ plan, settings, host }) => deadlines.reason ?? resolveLaunch(plan, settings, host));
  for (const [index, call] of calls.entries()) {
    if (!launches.some(isRefusal)) launches[index] = trace(call) ?? launches[index] as Launch;
  }
  return launches.some(isRefusal) ? launches.map((launch) => isRefusal(launch) ? launch : STOPPED) : launches;
}

function isRefusal(launch: Launch | Interruption): launch is Interruption {
  return "status" in launch;
}

async function runStages(calls: readonly Call[], deadlines: Deadlines): Promise<Report[]> {
  const launches = clearAll(calls, deadlines);
  const isRefused = launches.some(isRefusal);
  const reports: Promise<Report>[] = [];
  const relays: Relay[] = [];
  let upstream: { readonly read: number } | Relay | null = null;

  for (const [index, call] of calls.entries()) {
    const { backend, system } = call.host;
    const job = new Job(call, deadlines);
    const isLast = index === calls.length - 1;
    const pipe = isLast || isRefused ? null : await backend.openPipe?.().catch(() => null);
    const relay = isLast || pipe ? null : new Relay(job.supervision);
    const stdin: Stdio | undefined = upstream instanceof Relay ? "pipe" : upstream ? { fd: upstream.read } : undefined;
    const stdout: Stdio | undefined = pipe ? { fd: pipe.write } : relay ? "pipe" : undefined;
    const isExcused = ({ exit }: Outcome): boolean =>
      !isLast && (exit?.signal === "SIGPIPE" || exit?.code === SIGPIPE_EXIT_CODE || relay?.wasCutOff === true);

    const launched = defer<unknown>();
    const wiring = { stdin, stdout, relay: relay?.take, onLaunched: launched.resolve };
    reports.push(job.run(launches[index] as Launch | Interruption, wiring, isExcused));
    // When we step in for one stage, the others go too, before they can take the end of their input for a true one.
    if (!isRefused) void job.supervision.interrupted.then(() => deadlines.strike(deadlines.reason ?? STOPPED));
    await launched.promise;

    if (upstream instanceof Relay) upstream.to(job.supervision);
    else if (upstream) system.closeFile(upstream.read);
    if (pipe) system.closeFile(pipe.write);
    if (relay) relays.push(relay);
    upstream = pipe ?? relay;
  }
  const finished = await Promise.all(reports);
  for (const relay of relays) relay.close();
  return finished;
}
