import type { Scope, Tree, Writing } from "../containment.ts";
import type { Interruption } from "../fault.ts";
import { formatDuration } from "../plan/units.ts";
import { awaitLeftovers, listed } from "./leftover-wait.ts";
import { type LeftoverProcess, MOST_LISTED, type Outcome } from "./outcome.ts";
import type { RunState } from "./phase.ts";
import { escalate } from "./stop.ts";

export interface Drained extends Pick<Outcome, "termination" | "leftovers" | "leftoverProcesses" | "drainTimedOut"> {
  /** Why the run has not ended well, though the child may have. */
  readonly failure?: Interruption | undefined;
}

export const NOTHING_LEFT: Drained = {
  termination: "none",
  leftovers: "none",
  leftoverProcesses: [],
  drainTimedOut: false,
};

/**
 * After a natural exit: descendants get `drainTimeout` to finish and close the pipes, and are then stopped.
 * `toNextStage` looks at the stdout of a pipeline's inner stage.
 */
export async function drain(run: RunState, tree: Tree, toNextStage?: (tree: Tree) => Writing): Promise<Drained> {
  const { plan, host, streams } = run;
  const policy = plan.containment === "process" ? "keep" : plan.leftovers;
  const scope = policy === "stop-all" || policy === "adopt" ? "all" : "leftovers";
  const mayHaveLeftovers = tree.mayHaveLeftovers(scope);
  // Mostly, the end of the pipes is only a moment behind the exit.
  if (!mayHaveLeftovers && !streams.hasEnded) await Promise.race([streams.ended, new Promise<void>(host.system.soon)]);
  if (!mayHaveLeftovers && streams.hasEnded) return NOTHING_LEFT;

  if (policy === "keep") tree.release?.();
  else tree.forgetChild?.();
  const nextStage = toNextStage && (() => toNextStage(tree));
  const { areGone, staying, isCut } = await awaitLeftovers(
    run,
    tree,
    policy,
    mayHaveLeftovers ? scope : null,
    nextStage,
  );
  if (run.interruption) return NOTHING_LEFT;
  const drainTimedOut = !streams.hasEnded && (staying.length === 0 || !areGone);
  if (areGone && streams.hasEnded && staying.length === 0) return NOTHING_LEFT;

  const mustStop = (policy === "stop" || policy === "stop-all") && (!areGone || drainTimedOut);
  const stopped = mustStop ? await stopLeftovers(run, tree, run.lateCancellation ? "all" : scope) : null;
  const livesOn = (policy === "keep" || !streams.hasEnded) &&
    await tree.scan(plan.containment === "tree" ? "all" : "leftovers", 0);
  if (!streams.hasEnded) await tree.handOverPipes?.();

  const termination = stopped?.termination ?? "none";
  const leftoverProcesses = stopped?.leftoverProcesses ?? (policy === "keep" ? listed(tree.found) : staying);
  const isKept = leftoverProcesses.length > 0 || (livesOn && policy === "keep");
  return {
    termination,
    leftovers: termination !== "none" ? "stopped" : isKept ? "kept" : "none",
    leftoverProcesses,
    drainTimedOut,
    failure: mustStop ? failureOf(run, isCut) : undefined,
  };
}

async function stopLeftovers(
  run: RunState,
  tree: Tree,
  scope: Scope,
): Promise<Pick<Drained, "termination" | "leftoverProcesses">> {
  await tree.scan(scope, 0);
  const spared = listed(tree.found.filter(({ isSpared }) => isSpared));
  const targets = listed(tree.found.filter(({ isSpared }) => !isSpared));
  const termination = await escalate(run, tree, scope);
  await run.streams.emptyPipes();
  const stopped = termination === "none" ? [] : afterStop(targets, tree);
  return { termination, leftoverProcesses: [...stopped, ...spared].slice(0, MOST_LISTED) };
}

/** What became of the leftovers, if `stoppedTree` has been stopped since the drain. */
export function leftoversOf(
  { leftovers, leftoverProcesses }: Drained,
  stoppedTree: Tree | undefined,
): Pick<Outcome, "leftovers" | "leftoverProcesses"> {
  if (!stoppedTree || leftovers === "none") return { leftovers, leftoverProcesses };
  return { leftovers: "stopped", leftoverProcesses: afterStop(leftoverProcesses, stoppedTree) };
}

function afterStop(processes: readonly LeftoverProcess[], tree: Tree): LeftoverProcess[] {
  const survivors = new Set(tree.found.map(({ pid }) => pid));
  return processes.map((each) => ({ ...each, stopped: !survivors.has(each.pid) }));
}

function failureOf({ lateCancellation, plan }: RunState, isCut: boolean): Interruption | undefined {
  // Whoever aborted must not go on as if the work had been done.
  if (lateCancellation) return isCut || lateCancellation.status === "aborted" ? lateCancellation : undefined;
  if (!isCut) return;
  const waited = formatDuration(plan.drainTimeout);
  const message =
    `Command left a process that was still writing after ${waited}, its drainTimeout, so the output is cut`;
  return { status: "output-limit", code: "output-cut", message };
}
