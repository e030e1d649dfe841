import type { SpawnedProcess, SpawnRequest } from "../backend.ts";
import { Child } from "../child.ts";
import type { PendingTree, Tree } from "../containment.ts";
import { codeOf, type Interruption, supervisionFailure } from "../fault.ts";
import { explainStartFailure, type Launch } from "../plan/launch.ts";
import { ignore } from "../promises.ts";
import { within } from "../timer.ts";
import type { RunState } from "./phase.ts";
import { killAll } from "./stop.ts";

export interface Launched {
  readonly spawned?: SpawnedProcess;
  readonly child?: Child;
  /** It comes without a child when the backend lost the process before it gave a pid. */
  readonly tree?: Tree;
  readonly failure?: Interruption;
  /** The backend never answered, so there may be a process that we cannot reach. */
  readonly isOverdue?: boolean;
}

export function processLost(error: unknown): Interruption {
  return supervisionFailure("process-lost", "The backend lost track of the process", error);
}

/** Has the backend start the child, in a tree that the host's death would stop. */
export async function launchChild(
  run: RunState,
  launch: Launch,
  stdio: Pick<SpawnRequest, "stdin" | "stdout" | "stderr" | "inputBytes" | "terminal">,
): Promise<Launched> {
  const { plan, host } = run;
  const pending = host.trees.prepare(launch.env ? { ...plan, env: launch.env } : plan, host.backend.local === true);
  if (pending.ready) await pending.ready;
  try {
    const { cwd, extendEnv, identity, limits } = plan;
    const spawning = host.backend.spawn({
      ...launch,
      ...identity,
      ...stdio,
      ...pending.spawnOptions,
      cwd,
      extendEnv,
      ...limits && { isMeasured: true },
    });
    const spawned = "then" in spawning ? await awaitSpawn(run, spawning, pending) : spawning;
    if (spawned) {
      const child = new Child(spawned);
      return { spawned, child, tree: pending.attach(child) };
    }
    return { isOverdue: true };
  } catch (error) {
    if (codeOf(error) === "ELOST") return { tree: pending.attach(null), failure: processLost(error) };
    pending.cancel();
    return { failure: explainStartFailure(error, plan, launch, host) };
  }
}

/** A backend that hangs must not hang the call. What it starts after we gave up is killed on arrival. */
async function awaitSpawn(
  run: RunState,
  spawning: Promise<SpawnedProcess>,
  pending: PendingTree,
): Promise<SpawnedProcess | null> {
  const spawned = await Promise.race([spawning, run.interrupted]);
  if (spawned) return spawned;
  if (await within(run.host.clock, run.plan.killTimeout, spawning.catch(ignore))) return await spawning;
  spawning.then((late) => killLateTree(run, late, pending), () => pending.cancel());
  return null;
}

async function killLateTree(run: RunState, spawned: SpawnedProcess, pending: PendingTree): Promise<void> {
  const child = new Child(spawned);
  const tree = pending.attach(child);
  spawned.stdin?.abort();
  for (const output of [spawned.stdout, spawned.stderr]) void output?.cancel()?.catch(ignore);
  if (await tree.scan("all", 0)) await killAll(run, tree, "all");
  child.reaper?.dismiss();
  child.unref();
  tree.release?.();
  await tree.terminal?.leave(true);
}
