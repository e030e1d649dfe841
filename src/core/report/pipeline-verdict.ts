import { MOST_LISTED, type Usage } from "../supervise/outcome.ts";
import type { Report, Verdict } from "./report.ts";
import type { AnyResult, PipelineResult } from "./result.ts";

/** The last stage's output, with the status of the stage that failed, if one did. */
export function pipelineVerdict(reports: readonly Report[], usage: Usage | null): Verdict {
  const blamed = failingStage(reports) ?? reports.at(-1) as Report;
  let result: AnyResult | undefined;
  return {
    ok: blamed.ok,
    hasSurvivor: blamed.hasSurvivor,
    outcome: blamed.outcome,
    get result(): AnyResult {
      return result ??= combineStages(reports, blamed.result, usage);
    },
    error(site) {
      return blamed.error(site, this.result);
    },
  };
}

/**
 * The stage to blame: one with a survivor, else the first that was interrupted, else the first that failed. A stage
 * that we only stopped because of another is not the cause.
 */
function failingStage(reports: readonly Report[]): Report | undefined {
  const failed = reports.filter((report) => !report.ok);
  return failed.find((report) => report.hasSurvivor) ??
    failed.find(({ outcome }) => outcome.interruption && outcome.interruption.status !== "stopped") ??
    failed.find(({ outcome }) => outcome.endings) ?? failed[0];
}

function combineStages(
  reports: readonly Report[],
  blamed: AnyResult,
  usage: Usage | null,
): PipelineResult<string | Uint8Array> {
  const stages = Object.freeze(reports.map((report) => report.result));
  const last = stages.at(-1) as AnyResult;
  const started = stages.filter((stage) => stage.pid !== null);
  /** The first of the values that any stage has. */
  const worst = <Key extends keyof AnyResult>(key: Key, ...order: AnyResult[Key][]): AnyResult[Key] =>
    order.find((value) => started.some((stage) => stage[key] === value)) ?? blamed[key];
  const drainTimedOut = stages.some((stage) => stage.output.drainTimedOut);
  const { leftoverProcesses: _listed, usage: _used, ...earlierFields } = blamed;
  return Object.freeze({
    ...earlierFields,
    termination: worst("termination", "unconfirmed", "kill", "terminate"),
    stdout: last.stdout,
    output: Object.freeze({ stdout: last.output.stdout, stderr: blamed.output.stderr, drainTimedOut }),
    leftovers: worst("leftovers", "kept", "stopped"),
    containment: worst("containment", "process", "group", "tree"),
    durationMs: Math.max(...stages.map((stage) => stage.durationMs)),
    monitorFailures: Object.freeze(stages.flatMap((stage) => stage.monitorFailures)),
    stages,
    leftoverProcesses: Object.freeze(stages.flatMap((stage) => stage.leftoverProcesses).slice(0, MOST_LISTED)),
    usage: usage && Object.freeze(usage),
  });
}
