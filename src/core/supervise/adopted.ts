import type { Tree } from "../containment.ts";
import type { Plan } from "../plan/plan.ts";
import type { Host } from "../system.ts";
import type { Termination } from "./outcome.ts";
import { escalate } from "./stop.ts";

/** The guardian has to hear that a group is gone before its number can go to another. */
const POLL_MS = 1000;

/** Leftovers that live on after their call, until they are stopped or the host dies. They never keep the host alive. */
export class Adopted {
  /** Resolves when they are gone. */
  readonly ended: Promise<Termination>;
  #isStopped = false;
  #wake: (() => void) | undefined;

  constructor(plan: Plan, host: Host, tree: Tree) {
    this.ended = this.#watch(plan, host, tree);
  }

  stop(): void {
    this.#isStopped = true;
    this.#wake?.();
  }

  async #watch(plan: Plan, host: Host, tree: Tree): Promise<Termination> {
    do {
      tree.forgetChild?.();
      await new Promise<void>((resolve) => host.system.later(this.#wake = resolve, POLL_MS));
    } while (!this.#isStopped && (tree.isStillAlive?.() || await tree.scan("all", 0)) && !this.#isStopped);
    const stoppable = { plan, host, killDelay: plan.killDelay, isHurried: false };
    const termination = this.#isStopped ? await escalate(stoppable, tree, "all") : "none";
    tree.release?.();
    return termination;
  }
}
