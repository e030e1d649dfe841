import type { Pass } from "./prober.ts";
import type { Target } from "./targets.ts";

/** How long a port that was not printed waits for one that is. A 4xx is what a plugin's own server tends to answer. */
const [PATIENCE_MS, PATIENCE_AFTER_4XX_MS] = [1000, 5000];

interface Candidate {
  readonly pass: Pass;
  readonly firstPassedAt: number;
}

/** The targets that have passed a probe, and the rule for which of them is the server. */
export class Candidates {
  #all: Candidate[] = [];

  /** Forgets those that are targets no more, since new output may have shown a port to be the wrong one. */
  update(passes: readonly Pass[], targets: readonly Target[], now: number): void {
    for (const pass of passes) {
      const firstPassedAt = this.#all.find((each) => isSame(each.pass, pass))?.firstPassedAt ?? now;
      this.#all = [...this.#all.filter((each) => !isSame(each.pass, pass)), { pass, firstPassedAt }];
    }
    this.#all = targets.flatMap(({ source, ...target }) =>
      this.#all.filter(({ pass }) => isSame(pass, target)).map((each) => ({ ...each, pass: { ...each.pass, source } }))
    );
  }

  /** The one that has waited long enough by then. With `Infinity`, the best there is. */
  chosenAt(now: number): Pass | undefined {
    const patience = ({ source, status }: Pass): number =>
      source !== "socket" ? 0 : status >= 400 && status < 500 ? PATIENCE_AFTER_4XX_MS : PATIENCE_MS;
    const [best] = this.#all.toSorted((one, other) => patience(one.pass) - patience(other.pass));
    return best && now - best.firstPassedAt >= patience(best.pass) ? best.pass : undefined;
  }
}

function isSame(one: Pick<Target, "address" | "port">, other: Pick<Target, "address" | "port">): boolean {
  return one.address === other.address && one.port === other.port;
}
