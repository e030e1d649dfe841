import type { Plan } from "../plan/plan.ts";
import type { Host } from "../system.ts";
import type { Custody } from "./custody.ts";
import { stopTree, type Termination, untilGone } from "./escalation.ts";
import { handOverPipes } from "./kept-pipes.ts";
import type { Leftovers } from "./outcome.ts";
import type { Plumbing } from "../stdio/streams.ts";
import type { Reasons } from "./reasons.ts";
import { within } from "../timer.ts";
import type { Scope, Tree } from "./tree.ts";

export interface Run {
  readonly plan: Plan;
  readonly host: Host;
  readonly plumbing: Plumbing;
  readonly reasons: Reasons;
  readonly custody: Custody;
  readonly tree: Tree;
}

/** The two ways in which a run's processes come to an end, and what came of them. */
export class WindDown {
  termination: Termination = "none";
  leftovers: Leftovers = "none";
  drainTimedOut = false;
  readonly #run: Run;

  constructor(run: Run) {
    this.#run = run;
  }

  /** After a natural exit: descendants get `drainTimeout` to finish and close the pipes, and are then stopped. */
  async drain(): Promise<void> {
    const { plan, host, plumbing, reasons, custody, tree } = this.#run;
    const hasCompany = tree.mayHaveLeftovers();
    // Mostly, the end of the pipes is only a moment behind the exit.
    if (!hasCompany && !plumbing.hasEnded) await Promise.race([plumbing.ended, new Promise<void>(host.system.soon)]);
    if (!hasCompany && plumbing.hasEnded) return;

    const spares = plan.keepLeftovers || plan.containment === "process";
    if (spares) custody.release();
    else custody.outlive();
    plumbing.overrideBackpressure();
    const [, isAlone] = await Promise.all([
      within(host.clock, plan.drainTimeout, plumbing.ended, reasons.any),
      hasCompany && !spares ? untilGone(tree, "leftovers", plan.drainTimeout, host, () => reasons.hasAny) : !hasCompany,
    ]);
    if (reasons.first) return;
    await plumbing.readWhatIsThere();
    this.drainTimedOut = !plumbing.hasEnded;
    if (isAlone && plumbing.hasEnded) return;

    if (!spares && await this.stop(reasons.late ? "all" : "leftovers")) this.leftovers = "stopped";
    await plumbing.readWhatIsThere();
    const livesOn = (spares || !plumbing.hasEnded) &&
      await tree.look(plan.containment === "tree" ? "all" : "leftovers", 0);
    if (livesOn && spares) this.leftovers = "kept";
    if (livesOn && !plumbing.hasEnded) await handOverPipes(tree.members, host.system);
    // Whoever cancelled must not go on as if the work had been done.
    if (reasons.late?.status === "aborted" && !spares) reasons.admitLate();
  }

  /** For a reason of ours: everything that containment reaches is stopped. */
  async stepIn(): Promise<void> {
    const { plan, host, plumbing } = this.#run;
    await this.stop("all");
    // Output from another machine may still be on its way.
    if (!host.backend.local && this.termination !== "unconfirmed") {
      await within(host.clock, plan.drainTimeout, plumbing.ended);
    }
    await plumbing.readWhatIsThere();
    this.drainTimedOut ||= !plumbing.hasEnded;
  }

  /** Says whether there was anything to stop. */
  async stop(scope: Scope): Promise<boolean> {
    const { plan, host, plumbing, reasons, tree } = this.#run;
    const termination = await stopTree(tree, scope, plan, host, {
      isHurried: () => reasons.isHurried,
      // No sooner, or a flood would use up the room that a clean-up handler needs to log in.
      onAsked: () => plumbing.overrideBackpressure(),
    });
    if (termination !== "none") this.termination = termination;
    return termination !== "none";
  }
}
