import type { Scope, Tree } from "../containment.ts";
import { isGrowing } from "../plan/resources.ts";
import { EXCUSE_STALLS, type StallWatch, Timer, within } from "../timer.ts";
import type { Termination } from "./outcome.ts";
import type { RunState } from "./phase.ts";

/** The child's exit wakes the poll at once. Any other process's can only be seen by a scan. */
const FIRST_PAUSE_MS = 2;
const LONGEST_PAUSE_MS = 50;

/** A run, or what a finished one has left. */
export type Stoppable =
  & Pick<RunState, "plan" | "host" | "killDelay" | "isHurried">
  & Partial<Pick<RunState, "streams" | "interruption">>;

/** Stops everything within reach, and reads what it wrote last. */
export async function stopRun(run: RunState, tree: Tree): Promise<Termination> {
  const { plan, host, streams } = run;
  const termination = await escalate(run, tree, "all");
  // Output from another machine may still be on its way.
  if (!host.backend.local && termination !== "unconfirmed") await within(host.clock, plan.drainTimeout, streams.ended);
  await streams.emptyPipes();
  // What was spared must not die of SIGPIPE, unless it may be the flood that the run was stopped for.
  if (!streams.hasEnded && tree.handOverPipes && run.interruption?.status !== "output-limit") {
    await tree.scan("leftovers", 0);
    await tree.handOverPipes();
  }
  return termination;
}

/** Sends `killSignal`, waits, sends SIGKILL, and waits for proof. It returns as soon as everything is gone. */
export async function escalate(run: Stoppable, tree: Tree, scope: Scope): Promise<Termination> {
  const { killDelay } = run;
  const killSignal = isGrowing(run.interruption) ? "SIGKILL" : run.plan.killSignal;
  if (isGrowing(run.interruption)) tree.freeze?.();
  // After Ctrl-C the child has been asked already, and a second signal could cut its clean-up short.
  const cleanUpMs = tree.terminal && killSignal !== "SIGKILL" ? killDelay - await tree.terminal.sinceInterrupt() : 0;
  if (cleanUpMs > 0) await untilGone(run, tree, "interrupted", cleanUpMs, () => run.isHurried);
  if (!await tree.scan(scope, 0)) return "none";
  if (tree.hasSignals && killSignal !== "SIGKILL") {
    const terminate = (missedOnly: boolean): void => {
      void tree.signal(killSignal, missedOnly);
      // A stopped process handles no signal until it runs again.
      void tree.signal("SIGCONT", missedOnly);
    };
    if (run.plan.terminal) tree.hangUp();
    terminate(false);
    // No sooner, or a flood would use up the room that a clean-up handler needs for its log.
    run.streams?.overrideBackpressure();
    // What a clean-up handler starts is not signalled, so that it can do its work.
    if (await untilGone(run, tree, scope, killDelay, () => run.isHurried, () => terminate(true))) return "terminate";
  }
  return await killAll(run, tree, scope);
}

/** Sends SIGKILL to what the last scan found, and again after each scan until there is proof. */
export async function killAll(run: Stoppable, tree: Tree, scope: Scope): Promise<Termination> {
  const kill = (): void | Promise<void> => tree.signal("SIGKILL");
  await kill();
  const isGone = await untilGone(run, tree, scope, run.plan.killTimeout, () => false, kill, EXCUSE_STALLS);
  return isGone ? "kill" : "unconfirmed";
}

/** Polls until nothing is alive. Gives `false` if `ms` passes first, or `givesUp` says so. */
export async function untilGone(
  { host }: Stoppable,
  tree: Tree,
  scope: Scope,
  ms: number,
  givesUp: () => boolean,
  afterScan?: () => void | Promise<void>,
  watchStall?: StallWatch,
): Promise<boolean> {
  let isOver = false;
  const timer = new Timer(host.clock, ms, () => {
    isOver = true;
    tree.wake();
  }, watchStall);
  try {
    for (let pause = FIRST_PAUSE_MS;; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
      if (!await tree.scan(scope, isOver || givesUp() ? 0 : pause)) return true;
      if (isOver || givesUp()) return false;
      await afterScan?.();
    }
  } finally {
    timer.cancel();
  }
}
