import type { Child } from "../core/child.ts";
import type { Containment, Found, Scope, TreeRules } from "../core/containment.ts";
import { byPid, isAmong } from "./family.ts";
import type { OperatingSystem } from "./os.ts";
import { writesOutOf } from "./pipes.ts";
import { type ProcessDetails, type ProcessEntry, type ProcessTable, SIGINT_BIT } from "./process-table.ts";
import { isNamed, meantToStay, nameOf } from "./spared.ts";

/** What decides which members of a tree are in a scope. */
export interface TargetRules {
  readonly child: Child | null;
  readonly rules: TreeRules;
  readonly hostIgnored: number;
  readonly wanted: Containment;
  /** The child is in the host's session and group. */
  readonly isInteractive: boolean;
}

/** The members that a tree's last scan found in its scope: those to signal, and those to spare. */
export class Targets {
  live: ReadonlyMap<number, ProcessEntry> = new Map();
  /** A spared process stays so once the one that it was spared for is gone, until the scope changes. */
  spared: ReadonlyMap<number, ProcessEntry> = new Map();
  /** New orphans, and targets that have just left the child's group. */
  missed: readonly ProcessEntry[] = [];
  readonly #rules: TargetRules;
  readonly #os: OperatingSystem;
  #lastScope: Scope | undefined;
  #details: ProcessDetails | undefined;

  constructor(rules: TargetRules, os: OperatingSystem) {
    this.#rules = rules;
    this.#os = os;
  }

  get found(): Found[] {
    const details = this.#details as ProcessDetails;
    return [...this.live.values(), ...this.spared.values()].map((entry) => ({
      pid: entry.pid,
      isSpared: this.spared.has(entry.pid),
      name: () => nameOf(entry, details),
    }));
  }

  clear(): void {
    this.live = this.spared = new Map();
    this.missed = [];
  }

  update(table: ProcessTable, scope: Scope, members: readonly ProcessEntry[]): void {
    const { child, rules, wanted, isInteractive, hostIgnored } = this.#rules;
    const host = table.byPid.get(this.#os.pid);
    const [group, session] = isInteractive ? [host?.group, host?.session] : [child?.pid, child?.pid];
    const isInScope = (entry: ProcessEntry): boolean => {
      if (scope === "interrupted") {
        return entry.group === group && (entry.pid === child?.pid || !(entry.ignored & SIGINT_BIT));
      }
      if (wanted !== "tree") return entry.group === group;
      return scope === "all" || (scope === "leftovers") === (entry.session === session);
    };

    const mayStay = (scope === "leftovers" || scope === "daemons") && members.length > 0;
    const stays = mayStay ? meantToStay(rules, table.details, hostIgnored | (host?.ignored ?? 0)) : null;
    // The next stage of a pipeline could never end while such a process lived.
    const holdsOutput = ({ pid }: ProcessEntry): boolean => writesOutOf(members.map((each) => each.pid), pid, this.#os);
    const isSpared = (entry: ProcessEntry): boolean =>
      (scope === this.#lastScope && isAmong(entry, this.spared)) ||
      (rules.spare.length > 0 && entry.pid !== child?.pid && isNamed(entry, table.details, rules.spare)) ||
      Boolean(isInScope(entry) && stays?.(entry) && !(rules.feedsNextStage && holdsOutput(entry)));
    const spared = table.withDescendants(members.filter(isSpared));
    const targets = byPid(members.filter((entry) => isInScope(entry) && !spared.has(entry)));

    const mayBeMissed = (entry: ProcessEntry): boolean =>
      isAmong(entry, this.live) ? this.live.get(entry.pid)?.group === child?.pid : !targets.has(entry.parent);
    this.missed = [...targets.values()].filter((entry) => entry.group !== child?.pid && mayBeMissed(entry));
    this.live = targets;
    this.spared = byPid([...spared].filter(isInScope));
    this.#lastScope = scope;
    this.#details = table.details;
  }
}
