import type { Found, Scope, Tree, Writing } from "../containment.ts";
import type { Interruption } from "../fault.ts";
import type { Channel } from "../output/channel.ts";
import type { LeftoverPolicy } from "../plan/options.ts";
import { formatDuration } from "../plan/units.ts";
import { STREAMS } from "../stdio/streams.ts";
import { within } from "../timer.ts";
import { DrainDeadline, type Probe } from "./drain-deadline.ts";
import { type LeftoverProcess, MOST_LISTED, type Outcome } from "./outcome.ts";
import type { RunState } from "./phase.ts";
import { escalate, untilGone } from "./stop.ts";

export interface Drained extends Pick<Outcome, "termination" | "leftovers" | "leftoverProcesses" | "drainTimedOut"> {
  /** Why the run has not ended well, though the child may have. */
  readonly failure?: Interruption | undefined;
}

/** How the wait for leftovers ended. */
interface Waited {
  /** No process is left that the policy would stop or keep. */
  readonly areGone: boolean;
  /** Those that live on by right. They were not waited for, nor for their pipes. */
  readonly staying: readonly LeftoverProcess[];
  /** An output that has to be whole was still in use. */
  readonly isCut: boolean;
}

export const NOTHING_LEFT: Drained = {
  termination: "none",
  leftovers: "none",
  leftoverProcesses: [],
  drainTimedOut: false,
};

/** What stays gets this long to close the pipes, as a job that detaches itself does at once. */
const GRACE_MS = 50;
/** Nothing else would end a leftover that floods a reader of ours, since it waits nearly all the time. */
const MOST_AWAITED_BYTES = 64 * 2 ** 20;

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
  const { areGone, staying, isCut } = await wait(run, tree, policy, mayHaveLeftovers && scope, toNextStage);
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

async function wait(
  run: RunState,
  tree: Tree,
  policy: LeftoverPolicy,
  scope: Scope | false,
  toNextStage?: (tree: Tree) => Writing,
): Promise<Waited> {
  const { plan, host, streams } = run;
  const deadline = new DrainDeadline(host, plan.drainTimeout);
  const isOver = (): boolean => deadline.isOver || Boolean(run.interruption ?? run.lateCancellation);
  const pipesEnd = Promise.race([streams.ended, run.interrupted, deadline.over]);
  void deadline.over.then(() => tree.wake());

  // What the child itself wrote is read first, to tell it from what its leftovers write.
  const [isAnyAlive] = await Promise.all([scope && (policy === "keep" || tree.scan(scope, 0)), streams.emptyPipes()]);
  const probes = STREAMS.map((stream) => probeOf(streams[stream]));
  const nextStage = toNextStage && (() => toNextStage(tree));
  for (const probe of nextStage ? [...probes, nextStage] : probes) deadline.watch(probe);

  const stops = policy === "stop" || policy === "stop-all";
  const areGone = !scope || !isAnyAlive || policy === "adopt" ||
    (stops && await untilGone(run, tree, scope, Infinity, isOver));
  let staying = listed(tree.found.filter(({ isSpared }) => isSpared || policy === "adopt"));
  if (policy !== "keep" && !await within(host.system.clock, GRACE_MS, pipesEnd) && staying.length === 0) {
    await tree.scan("daemons", 0);
    staying = listed(tree.found.filter(({ isSpared }) => isSpared));
  }
  if (staying.length === 0) await pipesEnd;
  deadline.cancel();
  await streams.emptyPipes();

  const isOwnCut = STREAMS.some((stream, index) =>
    plan[stream].mustBeWhole && !streams[stream].endReason && deadline.wasWriting(probes[index] as Probe)
  );
  const isNextStageCut = Boolean(nextStage && !areGone && deadline.wasWriting(nextStage));
  return { areGone, staying, isCut: (isOwnCut && staying.length === 0) || isNextStageCut };
}

function probeOf(channel: Channel): Probe {
  const limit = channel.received + MOST_AWAITED_BYTES;
  return () => ({ bytes: channel.received, isBlocked: channel.isPaused && channel.received < limit });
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
  const survivors = new Set(tree.found.map(({ pid }) => pid));
  const stopped = termination === "none" ? [] : targets.map((each) => ({ ...each, stopped: !survivors.has(each.pid) }));
  return { termination, leftoverProcesses: [...stopped, ...spared].slice(0, MOST_LISTED) };
}

function listed(found: readonly Found[]): LeftoverProcess[] {
  return found.slice(0, MOST_LISTED).map(({ pid, name }) => ({ pid, name: name(), stopped: false }));
}

function failureOf({ lateCancellation, plan }: RunState, isCut: boolean): Interruption | undefined {
  // Whoever aborted must not go on as if the work had been done.
  if (lateCancellation?.status === "aborted" || (isCut && lateCancellation?.status === "timeout")) {
    return lateCancellation;
  }
  if (!isCut || lateCancellation) return;
  const message = `Command left a process that was still writing after the drainTimeout of ${
    formatDuration(plan.drainTimeout)
  }, so its output is cut`;
  return { status: "output-limit", code: "output-cut", message };
}
