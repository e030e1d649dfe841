import type { Signal } from "../core/backend.ts";
import type { Child } from "../core/child.ts";
import type { Containment, Listener, Scope, Tree } from "../core/containment.ts";
import type { Guard, Guardian } from "./guardian.ts";
import { Listeners } from "./listeners.ts";
import type { OperatingSystem } from "./os.ts";
import { handOverPipes } from "./pipes.ts";
import { hasProcessTable, type Poller } from "./poller.ts";
import type { ProcessEntry, ProcessTable } from "./process-table.ts";
import type { RecentPids } from "./recent-pids.ts";

/** What all trees of one host share. */
export interface Shared {
  readonly os: OperatingSystem;
  readonly poller: Poller;
  readonly guardian: Guardian;
  readonly recentPids: RecentPids;
}

interface Origin {
  readonly child: Child | null;
  readonly guard: Guard;
  /** The child leads a session of its own. An interactive one shares the host's, and no group is then signalled. */
  readonly leadsSession: boolean;
  readonly wanted: Containment;
  readonly forksBefore: number;
}

/** A daemon shows no mark in the middle of an exec, so a scan that finds nothing may need repeating. */
const MOST_RESCANS = 5;
const RESCAN_MS = 3;

/** The tree on a POSIX system. It signals only what it can prove to be the run's own. */
export class PosixTree implements Tree {
  containment: Containment;
  readonly hasSignals: boolean = true;
  readonly #origin: Origin;
  readonly #shared: Shared;
  /** The child's group, until that has been seen empty: from then on its number may be someone else's. */
  #group: number | null;
  /** Sessions that members began, on the same terms. */
  readonly #sessions: Set<number> = new Set();
  /** What the last scan found, by pid. A member stays proven once its parent is gone. */
  #members: Map<number, ProcessEntry> = new Map();
  /** New orphans, and members that have just left the child's group. */
  #missed: readonly ProcessEntry[] = [];
  #listeners: Listeners | undefined;

  constructor(origin: Origin, shared: Shared) {
    const { child, guard, leadsSession, wanted } = this.#origin = origin;
    this.#shared = shared;
    this.#group = leadsSession && child ? child.pid : null;
    if (this.#group !== null) this.#sessions.add(this.#group);
    this.containment = wanted;
    if (!hasProcessTable(shared.os)) this.#doWithoutTable();
    if (!child) return;
    guard.update(this.#group, child.pid);
    shared.recentPids.addChild(child);
  }

  mayHaveLeftovers(): boolean {
    const { child, leadsSession, forksBefore } = this.#origin;
    if (!leadsSession || !child) return this.containment !== "process";
    if (this.#groupExists()) return true;
    if (this.containment === "tree" && this.#shared.recentPids.mayHaveMembers(child.pid, forksBefore)) return true;
    this.#sessions.delete(child.pid);
    return false;
  }

  forgetChild(): void {
    this.#origin.guard.update(this.#group, null);
  }

  async scan(scope: Scope, withinMs: number, rescans: number = MOST_RESCANS): Promise<boolean> {
    const { child, wanted } = this.#origin;
    const readTable = await this.#shared.poller.next(withinMs);
    const wasRunning = child?.isRunning ?? false;
    const isAlone = wanted === "process" && scope === "all" && !child?.loss;
    const table = isAlone ? null : await readTable();
    if (!table) {
      this.#members.clear();
      this.#missed = [];
      this.#doWithoutTable();
      return (!isAlone && this.#groupExists()) || (child?.isRunning ?? false);
    }
    this.#updateMembers(table, scope, wasRunning);
    if (this.#members.size > 0 || child?.isRunning) return true;
    return table.mayMissMarks && rescans > 0 && await this.scan(scope, RESCAN_MS, rescans - 1);
  }

  wake(): void {
    this.#shared.poller.wake();
  }

  signal(signal: Signal, missedOnly: boolean = false): void {
    const { child, wanted } = this.#origin;
    const group = missedOnly || wanted === "process" ? null : this.#group;
    // One call reaches a whole group, even one that forks meanwhile.
    const reachedGroup = group !== null && this.#send(-group, signal);
    if (!reachedGroup && !missedOnly) child?.kill(signal);
    for (const member of missedOnly ? this.#missed : this.#members.values()) {
      const isReached = reachedGroup ? member.group === group : member.pid === child?.pid && child.isRunning;
      if (isReached) continue;
      // A group that a member began is the tree's own too, and SIGKILL must not miss what it has forked since.
      if (signal === "SIGKILL" && this.#sessions.has(member.session) && wanted === "tree") {
        this.#send(-member.group, signal);
      }
      this.#send(member.pid, signal);
    }
  }

  handOverPipes(): Promise<void> {
    return handOverPipes([...this.#members.values()], this.#shared.os);
  }

  listeners(mustBeFresh: boolean): Promise<readonly Listener[] | null> {
    const { child } = this.#origin;
    this.#listeners ??= new Listeners(async () => {
      const table = await (await this.#shared.poller.next(0))();
      const leader = child?.isRunning && table?.byPid.get(child.pid);
      if (!table || !leader) return null;
      const isYounger = ({ start, pid }: ProcessEntry): boolean => (start - leader.start || pid - leader.pid) > 0;
      return { tree: this.#findFamily(table, true, true), younger: [...table.byPid.values()].filter(isYounger) };
    }, this.#shared.os);
    return this.#listeners.current(mustBeFresh);
  }

  release(): void {
    this.#origin.guard.release();
  }

  #send(target: number, signal: Signal | 0): boolean {
    const { os } = this.#shared;
    return Math.abs(target) > 1 && target !== os.pid && os.kill(target, signal);
  }

  #groupExists(): boolean {
    if (this.#group === null) return false;
    if (this.#origin.child?.isRunning || this.#send(-this.#group, 0)) return true;
    this.#group = null;
    return false;
  }

  #doWithoutTable(): void {
    if (this.containment !== "process") this.containment = this.#origin.leadsSession ? "group" : "process";
  }

  #isKnown({ pid, start }: ProcessEntry): boolean {
    return this.#members.get(pid)?.start === start;
  }

  /** Every process that can be proven the run's. `wasRunning`: the child was alive when the table was asked for. */
  #findFamily(table: ProcessTable, usesMark: boolean, wasRunning: boolean): Set<ProcessEntry> {
    const { child, guard, leadsSession } = this.#origin;
    const leader = child && table.byPid.get(child.pid);
    // A lost child's pid may have been reused, unless what has it is still the head of the child's session.
    const isLostLeader = child?.loss && leadsSession && leader?.session === child.pid && this.#members.size === 0;
    if (leader && (wasRunning || isLostLeader)) this.#members.set(leader.pid, leader);
    const roots = [...this.#members.keys()].flatMap((pid) => table.byPid.get(pid) ?? [])
      .filter((entry) => this.#isKnown(entry));
    for (const session of this.#sessions) {
      const head = table.byPid.get(session);
      const isGone = table.inSession(session).length === 0 || (head && !this.#isKnown(head));
      if (isGone && !(session === child?.pid && wasRunning)) this.#sessions.delete(session);
      else roots.push(...table.inSession(session));
    }
    if (this.#group !== null && !this.#sessions.has(this.#group)) this.#group = null;
    if (usesMark) roots.push(...table.carrying(guard.mark));
    return table.withDescendants(roots.filter(({ pid }) => pid > 1 && pid !== this.#shared.os.pid));
  }

  #updateMembers(table: ProcessTable, scope: Scope, wasRunning: boolean): void {
    const { child, leadsSession, wanted } = this.#origin;
    const host = table.byPid.get(this.#shared.os.pid);
    const family = this.#findFamily(table, !leadsSession || (scope === "all" && wanted === "tree"), wasRunning);
    const members = [...family].filter((entry) =>
      wanted !== "tree"
        ? entry.group === (leadsSession ? child?.pid : host?.group)
        : scope === "all" || entry.session === (leadsSession ? child?.pid : host?.session)
    );
    const byPid = new Map(members.map((member) => [member.pid, member]));
    const mayBeMissed = (member: ProcessEntry): boolean =>
      this.#isKnown(member) ? this.#members.get(member.pid)?.group === child?.pid : !byPid.has(member.parent);
    this.#missed = members.filter((member) => member.group !== child?.pid && mayBeMissed(member));
    this.#members = byPid;
    for (const member of members) if (member.pid === member.session) this.#sessions.add(member.session);
  }
}
