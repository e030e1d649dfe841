import type { Found, Scope, Tree } from "../containment.ts";
import type { Channel } from "../output/channel.ts";
import type { LeftoverPolicy } from "../plan/options.ts";
import { within } from "../timer.ts";
import { DrainDeadline, type Probe } from "./drain-deadline.ts";
import { type LeftoverProcess, MOST_LISTED } from "./outcome.ts";
import type { RunState } from "./phase.ts";
import { untilGone } from "./stop.ts";

/** How the wait for leftovers ended. */
export interface Waited {
  /** No process is left that the policy would stop or keep. */
  readonly areGone: boolean;
  /** The spared or adopted. They were not waited for, and nor were the pipes. */
  readonly staying: readonly LeftoverProcess[];
  /** An output that has to be whole was still being written. */
  readonly isCut: boolean;
}

/** What stays gets this long to close the pipes, as a job that detaches itself does at once. */
const GRACE_MS = 50;
/** Nothing else would end a leftover that floods a reader of ours, since it waits nearly all the time. */
const MOST_AWAITED_BYTES = 64 * 2 ** 20;

/** Waits up to `drainTimeout` for the processes in `scope` to end, and for the pipes. With `null`, there are none. */
export async function awaitLeftovers(
  run: RunState,
  tree: Tree,
  policy: LeftoverPolicy,
  scope: Scope | null,
  nextStage: Probe | undefined,
): Promise<Waited> {
  const { plan, host, streams } = run;
  const deadline = new DrainDeadline(host, plan.drainTimeout);
  const isOver = (): boolean => deadline.isOver || Boolean(run.interruption ?? run.lateCancellation);
  const pipesEnd = Promise.race([streams.ended, run.interrupted, deadline.over]);
  void deadline.over.then(() => tree.wake());

  // What the child itself wrote is read first, to tell it from what its leftovers write.
  const [isAnyAlive] = await Promise.all([scope && (policy === "keep" || tree.scan(scope, 0)), streams.emptyPipes()]);
  const [stdout, stderr] = [probeOf(streams.stdout), probeOf(streams.stderr)];
  for (const probe of [stdout, stderr, nextStage]) if (probe) deadline.watch(probe);

  const areGone = !scope || !isAnyAlive || policy === "adopt" ||
    (policy !== "keep" && await untilGone(run, tree, scope, Infinity, isOver));
  let staying = listed(tree.found.filter(({ isSpared }) => isSpared || policy === "adopt"));
  // Pipes that stay open may be held by a daemon that is meant to stay.
  if (policy !== "keep" && !await within(host.system.clock, GRACE_MS, pipesEnd) && staying.length === 0) {
    await tree.scan("daemons", 0);
    staying = listed(tree.found.filter(({ isSpared }) => isSpared));
  }
  if (staying.length === 0) await pipesEnd;
  deadline.cancel();
  await streams.emptyPipes();

  // Output that only the spared can be writing is not the command's any more.
  const isLost = !areGone || staying.length === 0;
  const mustBeWhole = [
    plan.stdout.mustBeWhole && !streams.stdout.endReason && isLost && stdout,
    plan.stderr.mustBeWhole && !streams.stderr.endReason && isLost && stderr,
    !areGone && nextStage,
  ];
  return { areGone, staying, isCut: mustBeWhole.some((probe) => probe && deadline.wasWriting(probe)) };
}

function probeOf(channel: Channel): Probe {
  const limit = channel.received + MOST_AWAITED_BYTES;
  return () => ({ bytes: channel.received, isBlocked: channel.isPaused && channel.received < limit });
}

export function listed(found: readonly Found[]): LeftoverProcess[] {
  return found.slice(0, MOST_LISTED).map(({ pid, name }) => ({ pid, name: name(), stopped: false }));
}
