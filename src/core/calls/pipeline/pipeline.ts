import { type Interruption, STOPPED } from "../../fault.ts";
import { isRecord, wrong } from "../../plan/checks.ts";
import { type Launch, resolveLaunch } from "../../plan/launch.ts";
import { makePlan } from "../../plan/plan.ts";
import { readSettings, type Settings } from "../../plan/settings.ts";
import { defer } from "../../promises.ts";
import { combineStages, failingStage } from "../../report/pipeline-result.ts";
import type { Report } from "../../report/report.ts";
import type { AnyResult } from "../../report/result.ts";
import { Deadlines } from "../../supervise/deadlines.ts";
import { Run } from "../../supervise/run.ts";
import { type Call, type Context, trace } from "../call.ts";
import { superviseAndReport } from "../execute.ts";
import { type Link, PipeLink, RelayLink } from "./links.ts";

const STAGE_OPTIONS = ["cwd", "env", "okCodes"];

export async function pipeline(context: Context, stages: unknown, options: unknown): Promise<AnyResult> {
  if (!Array.isArray(stages) || stages.length === 0) wrong("The stages", "an array of at least one command", stages);
  const { host, queue, live } = context;
  live.refuseIfClosed();
  const settings = readSettings(options, context.defaults);
  const site = new Error();
  // The whole is planned as one command too, for the conflicts between its two ends and for its deadlines.
  const whole = makePlan("pipeline", settings, "run", host.system);
  const calls = stages.map((stage, index): Call => {
    const [command, own] = readStage(stage, index);
    const stageSettings = readSettings(own, settingsFor(index, stages.length, settings));
    return {
      host,
      site,
      queue: null,
      live,
      settings: stageSettings,
      plan: makePlan(command, stageSettings, index < stages.length - 1 ? "inner-stage" : "run", host.system),
    };
  });

  const deadlines = new Deadlines(whole, settings.signal, host);
  const unlist = live.add(() => deadlines.interrupt(STOPPED));
  const place = queue?.join(deadlines);
  if (place?.turn) await place.turn;
  const reports = await runStages(calls, deadlines);
  place?.leave();
  deadlines.close();
  unlist();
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
function prepareLaunches(calls: readonly Call[], deadlines: Deadlines): (Launch | Interruption)[] {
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
  const launches = prepareLaunches(calls, deadlines);
  const isRefused = launches.some(isRefusal);
  const allFinished = defer();
  let busy = calls.length;
  const awaitOtherStages = (): Promise<void> => {
    if (--busy === 0) allFinished.resolve();
    return allFinished.promise;
  };
  const reports: Promise<Report>[] = [];
  const links: Link[] = [];
  let previous: Run | undefined;

  for (const [index, call] of calls.entries()) {
    const run = new Run(call.plan, call.host, deadlines);
    const input = links[index - 1];
    const output = index < calls.length - 1 && !isRefused ? links[index] = await openLink(call) : undefined;
    reports.push(superviseAndReport(call, run, launches[index] as Launch | Interruption, {
      stdin: input?.stdin,
      stdout: output?.stdout,
      relay: output?.relay,
      isExcused: output && (() => output.wasCutOff),
      toNextStage: output && ((tree) => output.probe(tree)),
      awaitOtherStages() {
        output?.writerFinished.resolve();
        return awaitOtherStages();
      },
    }));
    // When one stage is stopped, so are the others.
    if (!isRefused) void run.interrupted.then(() => deadlines.interrupt(deadlines.reason ?? STOPPED));
    await run.launched;
    if (previous) input?.join(previous, run);
    previous = run;
  }
  const finished = await Promise.all(reports);
  for (const link of links) link.close();
  return finished;
}

async function openLink({ plan, host: { backend, system } }: Call): Promise<Link> {
  // A pipeline is not idle while bytes pass between its stages, and only a relay can see them do so.
  const pipe = plan.idleTimeout === Infinity ? await backend.openPipe?.().catch(() => null) : null;
  return pipe ? new PipeLink(pipe, system) : new RelayLink();
}
