import type { Plan } from "../plan/plan.ts";
import type { Host } from "../system.ts";
import { Lookout } from "./lookout.ts";
import { Timer } from "../timer.ts";
import type { Scope, Tree } from "./tree.ts";

/** How far we went: nowhere, `killSignal`, SIGKILL, or SIGKILL without seeing everything go. */
export type Termination = "none" | "terminate" | "kill" | "unconfirmed";

/** An exit wakes the poll at once. What is not our child can only be seen by looking. */
const FIRST_PAUSE_MS = 2;
const LONGEST_PAUSE_MS = 50;

/** Asks, waits, forces, and waits for proof. It returns as soon as everything is gone. */
export async function stopTree(
  tree: Tree,
  scope: Scope,
  plan: Plan,
  host: Host,
  { isHurried, onAsked }: { readonly isHurried: () => boolean; readonly onAsked: () => void },
): Promise<Termination> {
  if (!await tree.look(scope, 0)) return "none";
  if (tree.canAsk && plan.killSignal !== "SIGKILL") {
    const ask = (straysOnly: boolean): void => {
      void tree.signal(plan.killSignal, straysOnly);
      // A stopped process handles no signal until it runs again.
      void tree.signal("SIGCONT", straysOnly);
    };
    ask(false);
    onAsked();
    // What a clean-up handler starts is left to do its work. A stray has slipped between the look and the signal.
    if (await untilGone(tree, scope, plan.killDelay, host, isHurried, () => ask(true))) return "terminate";
  }
  const force = (): void | Promise<void> => tree.signal("SIGKILL");
  await force();
  return await untilGone(tree, scope, plan.killTimeout, host, () => false, force) ? "kill" : "unconfirmed";
}

/** Polls until nothing is alive, and says whether that came before `ms` had passed or it was told to give up. */
export async function untilGone(
  tree: Tree,
  scope: Scope,
  ms: number,
  { clock, system }: Host,
  givesUp: () => boolean,
  afterLook?: () => void | Promise<void>,
): Promise<boolean> {
  let isOver = false;
  const timer = new Timer(clock, ms, () => {
    isOver = true;
    Lookout.of(system).wake();
  });
  try {
    for (let pause = FIRST_PAUSE_MS;; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
      if (!await tree.look(scope, isOver || givesUp() ? 0 : pause)) return true;
      if (isOver || givesUp()) return false;
      await afterLook?.();
    }
  } finally {
    timer.cancel();
  }
}
