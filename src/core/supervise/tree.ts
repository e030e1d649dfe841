import type { Signal } from "../backend.ts";
import type { Containment } from "../plan/options.ts";
import type { System } from "../system.ts";
import type { Child } from "../child.ts";
import { Lookout } from "./lookout.ts";
import { sessionHasNewcomers } from "./newcomers.ts";
import { hasProcessTable, type ProcessEntry, type ProcessTable } from "./process-table.ts";

/** All that containment reaches, or only what a natural exit left: that spares a daemon with a session of its own. */
export type Scope = "all" | "leftovers";

/** The processes of one run, as far as they can be reached. */
export interface Tree {
  /** What is really reached. It narrows when a part turns out to be unavailable. */
  readonly containment: Containment;
  /** Whether the system has signals, so that a process can be asked before it is forced. */
  readonly canAsk: boolean;
  /** What the last look found, where the process table told. */
  readonly members: readonly ProcessEntry[];
  /** Whether anything may have outlived the child. It does not read the process table. */
  mayHaveLeftovers(): boolean;
  /** Looks again, within that time, and says whether anything is alive. */
  look(scope: Scope, withinMs: number): Promise<boolean>;
  /** Signals what the last look found. With `straysOnly`, only new orphans, and what has just left the child's group. */
  signal(signal: Signal, straysOnly?: boolean): void | Promise<void>;
}

/** A child that can be reached through its handle alone. */
export class LoneChild implements Tree {
  containment: Containment = "process";
  readonly canAsk: boolean = true;
  readonly members: readonly ProcessEntry[] = [];
  protected readonly child: Child;
  protected readonly system: System;

  constructor(child: Child, system: System) {
    this.child = child;
    this.system = system;
  }

  mayHaveLeftovers(): boolean {
    return false;
  }

  async look(_scope: Scope, withinMs: number): Promise<boolean> {
    if (this.child.exit === null && withinMs > 0) await Lookout.of(this.system).next(withinMs);
    return this.child.exit === null;
  }

  signal(signal: Signal, straysOnly?: boolean): void | Promise<void> {
    if (!straysOnly) this.child.kill(signal);
  }
}

export interface TreeFacts {
  /** `null` when the backend lost the process before it gave its pid. */
  readonly child: Child | null;
  readonly mark: string | null;
  /** The child leads a session of its own. An interactive one shares the host's, and no group is then signalled. */
  readonly leadsSession: boolean;
  readonly wanted: Containment;
}

/** A daemon that is just then in its exec shows no mark, so "nothing is left" may need looking at again. */
const SECOND_LOOKS = 5;
const SECOND_LOOK_MS = 3;

/** The tree on a POSIX system. It signals only what it can prove to be the run's own. */
export class PosixTree implements Tree {
  containment: Containment;
  readonly canAsk: boolean = true;
  members: readonly ProcessEntry[] = [];
  readonly #facts: TreeFacts;
  readonly #system: System;
  /** The child's group, until that has been seen empty: from then on its number may be someone else's. */
  #group: number | null;
  /** Sessions that members began, on the same terms. */
  readonly #sessions: Set<number> = new Set();
  /** Members as they were last seen, so that one stays proven once its parent is gone. */
  #known: Map<number, ProcessEntry> = new Map();
  #strays: readonly ProcessEntry[] = [];

  constructor(facts: TreeFacts, system: System) {
    this.#facts = facts;
    this.#system = system;
    this.#group = facts.leadsSession && facts.child ? facts.child.pid : null;
    if (this.#group !== null) this.#sessions.add(this.#group);
    this.containment = facts.wanted;
    if (!hasProcessTable(system)) this.#doWithoutTable();
  }

  get group(): number | null {
    return this.#group;
  }

  mayHaveLeftovers(): boolean {
    const { child, leadsSession } = this.#facts;
    if (!leadsSession || !child) return this.containment !== "process";
    if (this.#groupExists() || (this.containment === "tree" && sessionHasNewcomers(child.pid, this.#system))) {
      return true;
    }
    this.#sessions.delete(child.pid);
    return false;
  }

  async look(scope: Scope, withinMs: number, secondLooks: number = SECOND_LOOKS): Promise<boolean> {
    const readTable = await Lookout.of(this.#system).next(withinMs);
    const wasRunning = this.#facts.child?.isRunning ?? false;
    this.members = this.#strays = [];
    if (this.#facts.wanted === "process" && scope === "all" && !this.#facts.child?.isLost) return wasRunning;
    const table = await readTable();
    if (!table) {
      this.#doWithoutTable();
      return this.#groupExists() || (this.#facts.child?.isRunning ?? false);
    }
    this.#survey(table, scope, wasRunning);
    if (this.members.length > 0 || this.#facts.child?.isRunning) return true;
    return table.mayMissMarks && secondLooks > 0 && await this.look(scope, SECOND_LOOK_MS, secondLooks - 1);
  }

  signal(signal: Signal, straysOnly: boolean = false): void {
    const { child, wanted } = this.#facts;
    const group = straysOnly || wanted === "process" ? null : this.#group;
    // One call reaches a whole group, even one that forks meanwhile.
    const reachedGroup = group !== null && this.#send(-group, signal);
    if (!reachedGroup && !straysOnly) child?.kill(signal);
    for (const member of straysOnly ? this.#strays : this.members) {
      const isReached = reachedGroup ? member.group === group : member.pid === child?.pid && child.isRunning;
      if (isReached) continue;
      // A group that a member began is the tree's own too, and SIGKILL must not miss what it has forked since.
      if (signal === "SIGKILL" && this.#sessions.has(member.session) && wanted === "tree") {
        this.#send(-member.group, signal);
      }
      this.#send(member.pid, signal);
    }
  }

  #send(target: number, signal: Signal | 0): boolean {
    return Math.abs(target) > 1 && target !== this.#system.pid && this.#system.kill(target, signal);
  }

  #groupExists(): boolean {
    if (this.#group === null) return false;
    if (this.#facts.child?.isRunning || this.#send(-this.#group, 0)) return true;
    this.#group = null;
    return false;
  }

  #doWithoutTable(): void {
    if (this.containment !== "process") this.containment = this.#facts.leadsSession ? "group" : "process";
  }

  /** `wasRunning` is of the child when the table was asked for: it may have exited while `ps` listed it. */
  #survey(table: ProcessTable, scope: Scope, wasRunning: boolean): void {
    const { child, mark, leadsSession, wanted } = this.#facts;
    const leader = child && table.byPid.get(child.pid);
    // A lost child's pid may have been reused, unless what has it is still the head of the child's session.
    const isLostLeader = child?.isLost && leadsSession && leader?.session === child.pid && this.#known.size === 0;
    if (leader && (wasRunning || isLostLeader)) this.#known.set(leader.pid, leader);
    const isKnown = (entry: ProcessEntry): boolean => this.#known.get(entry.pid)?.start === entry.start;
    const roots = [...this.#known.keys()].flatMap((pid) => table.byPid.get(pid) ?? []).filter(isKnown);
    for (const session of this.#sessions) {
      if (session === child?.pid && wasRunning) continue;
      const head = table.byPid.get(session);
      if (table.inSession(session).length === 0 || (head && !isKnown(head))) this.#sessions.delete(session);
    }
    if (this.#group !== null && !this.#sessions.has(this.#group)) this.#group = null;
    for (const session of this.#sessions) roots.push(...table.inSession(session));
    if (mark !== null && (!leadsSession || (scope === "all" && wanted === "tree"))) roots.push(...table.carrying(mark));

    const host = table.byPid.get(this.#system.pid);
    const family = table.withDescendants(roots.filter((entry) => entry.pid > 1 && entry !== host));
    const members = [...family].filter((entry) =>
      wanted !== "tree"
        ? entry.group === (leadsSession ? child?.pid : host?.group)
        : scope === "all" || entry.session === (leadsSession ? child?.pid : host?.session)
    );
    const pids = new Set(members.map((member) => member.pid));
    const mayHaveSlipped = (member: ProcessEntry): boolean =>
      isKnown(member) ? this.#known.get(member.pid)?.group === child?.pid : !pids.has(member.parent);
    this.#strays = members.filter((member) => member.group !== child?.pid && mayHaveSlipped(member));
    this.members = members;
    this.#known = new Map(members.map((member) => [member.pid, member]));
    for (const member of members) if (member.pid === member.session) this.#sessions.add(member.session);
  }
}
