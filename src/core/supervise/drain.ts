import type { Tree } from "../containment.ts";
import type { Interruption } from "../fault.ts";
import { within } from "../timer.ts";
import type { Outcome } from "./outcome.ts";
import type { RunState } from "./phase.ts";
import { escalate, untilGone } from "./stop.ts";

export interface Drained extends Pick<Outcome, "termination" | "leftovers" | "drainTimedOut"> {
  /** Why the run has not ended well, though the child may have. */
  readonly failure?: Interruption;
}

export const NOTHING_LEFT: Drained = { termination: "none", leftovers: "none", drainTimedOut: false };

/** After a natural exit: descendants get `drainTimeout` to finish and close the pipes, and are then stopped. */
export async function drain(run: RunState, tree: Tree): Promise<Drained> {
  const { plan, host, streams } = run;
  const mayHaveLeftovers = tree.mayHaveLeftovers();
  // Mostly, the end of the pipes is only a moment behind the exit.
  if (!mayHaveLeftovers && !streams.hasEnded) await Promise.race([streams.ended, new Promise<void>(host.system.soon)]);
  if (!mayHaveLeftovers && streams.hasEnded) return NOTHING_LEFT;

  const keeps = plan.keepLeftovers || plan.containment === "process";
  const isInterrupted = (): boolean => Boolean(run.interruption ?? run.lateCancellation);
  if (keeps) tree.release?.();
  else tree.forgetChild?.();
  streams.overrideBackpressure();
  const [, areGone] = await Promise.all([
    within(host.clock, plan.drainTimeout, streams.ended, run.interrupted),
    !mayHaveLeftovers || (!keeps && untilGone(run, tree, "leftovers", plan.drainTimeout, isInterrupted)),
  ]);
  if (run.interruption) return NOTHING_LEFT;
  await streams.emptyPipes();
  const drainTimedOut = !streams.hasEnded;
  if (areGone && !drainTimedOut) return NOTHING_LEFT;

  const termination = keeps ? "none" : await escalate(run, tree, run.lateCancellation ? "all" : "leftovers");
  await streams.emptyPipes();
  const livesOn = (keeps || !streams.hasEnded) && await tree.scan(plan.containment === "tree" ? "all" : "leftovers", 0);
  if (livesOn && !streams.hasEnded) await tree.handOverPipes?.();
  const leftovers = termination !== "none" ? "stopped" : livesOn && keeps ? "kept" : "none";
  // Whoever aborted must not go on as if the work had been done.
  const abort = !keeps && run.lateCancellation?.status === "aborted" && { failure: run.lateCancellation };
  return { termination, leftovers, drainTimedOut, ...abort };
}
