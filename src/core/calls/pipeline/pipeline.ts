import { type Interruption, STOPPED } from "../../fault.ts";
import { type Launch, resolveLaunch } from "../../plan/launch.ts";
import { defer } from "../../promises.ts";
import { pipelineVerdict } from "../../report/pipeline-verdict.ts";
import type { Report, Verdict } from "../../report/report.ts";
import type { Deadlines } from "../../supervise/deadlines.ts";
import type { Run } from "../../supervise/run.ts";
import { type Call, trace } from "../call.ts";
import { type CallHooks, superviseAndReport } from "../supervision.ts";
import { type Link, PipeLink, RelayLink } from "./links.ts";

/** Launches the stages in order, each joined to the next, and waits for them all. */
export async function runStages(
  calls: readonly Call[],
  runs: readonly Run[],
  deadlines: Deadlines,
  hooksOf: (run: Run) => CallHooks,
): Promise<Verdict> {
  const launches = prepareLaunches(calls, deadlines);
  const isRefused = launches.some(isRefusal);
  const allFinished = defer();
  let busy = calls.length;
  const reports: Promise<Report>[] = [];
  const links: Link[] = [];

  for (const [index, call] of calls.entries()) {
    const [run, previous, input] = [runs[index] as Run, runs[index - 1], links[index - 1]];
    const output = index < calls.length - 1 && !isRefused
      ? links[index] = await openLink(call, calls[index + 1] as Call)
      : undefined;
    reports.push(superviseAndReport(call, run, launches[index] as Launch | Interruption, {
      ...hooksOf(run),
      stdin: input?.stdin,
      stdout: output?.stdout,
      relay: output?.relay,
      wasCutOff: output && (() => output.wasCutOff),
      toNextStage: output && ((tree) => output.probe(tree)),
      awaitOtherStages() {
        output?.writerFinished.resolve();
        if (--busy === 0) allFinished.resolve();
        return allFinished.promise;
      },
    }));
    // When one stage is stopped, so are the others.
    if (!isRefused) void run.interrupted.then(() => deadlines.interrupt(deadlines.reason ?? STOPPED));
    await run.launched;
    if (previous) input?.join(previous, run);
  }
  const finished = await Promise.all(reports);
  for (const link of links) link.close();
  return pipelineVerdict(finished, deadlines.budget?.usage ?? null);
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

async function openLink({ plan, host: { backend, system } }: Call, next: Call): Promise<Link> {
  // A pipeline is not idle while bytes pass between its stages, and only a relay can see them do so, or type them.
  const isDirect = plan.idleTimeout === Infinity && !next.plan.terminal;
  const pipe = isDirect ? await backend.openPipe?.().catch(() => null) : null;
  return pipe ? new PipeLink(pipe, system) : new RelayLink();
}
