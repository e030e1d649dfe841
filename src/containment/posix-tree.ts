import type { Signal } from "../core/backend.ts";
import type { Child } from "../core/child.ts";
import type {
  Containment,
  Found,
  Gauge,
  Listener,
  SampleReceiver,
  Scope,
  SharedTerminal,
  Tree,
  TreeRules,
  Writing,
} from "../core/containment.ts";
import { Family } from "./family.ts";
import type { Guard } from "./guardian.ts";
import { Listeners } from "./listeners.ts";
import type { OperatingSystem } from "./os.ts";
import { handOverPipes, holdsPipe, pipesWrittenBy, writingTo } from "./pipes.ts";
import { hasProcessTable, type Poller } from "./poller.ts";
import { readProc, readStat } from "./proc.ts";
import { type ProcessEntry, type ProcessTable, SIGTERM_BIT, SIGTSTP_BIT } from "./process-table.ts";
import type { RecentPids } from "./recent-pids.ts";
import { Targets } from "./targets.ts";
import type { Sampler } from "./usage/sampler.ts";
import { type ListMembers, TreeGauge } from "./usage/tree-gauge.ts";

/** What all trees of one host share. */
export interface Shared {
  readonly os: OperatingSystem;
  readonly poller: Poller;
  readonly recentPids: RecentPids;
  readonly sampler: Sampler;
}

interface Origin {
  readonly child: Child | null;
  readonly rules: TreeRules;
  readonly guard: Guard;
  /** Present for an interactive child. That is in the host's session and group, so no group is signalled. */
  readonly terminal: SharedTerminal | undefined;
  readonly forksBefore: number;
  /** The signals that the host ignored before its first run. */
  readonly hostIgnored: number;
}

/** A daemon shows no mark in the middle of an exec, so a scan that finds nothing may need repeating. */
const MOST_RESCANS = 5;
const RESCAN_MS = 3;

/** The tree on a POSIX system. It signals only what it can prove to be the run's own. */
export class PosixTree implements Tree {
  readonly hasSignals: boolean = true;
  readonly terminal: SharedTerminal | undefined;
  readonly #origin: Origin;
  readonly #shared: Shared;
  readonly #wanted: Containment;
  /** As much of that as the system allows. */
  #available: Containment;
  #scans = 0;
  readonly #family: Family;
  readonly #targets: Targets;
  #isChildless = true;
  #listeners: Listeners | undefined;

  constructor(origin: Origin, shared: Shared) {
    const { child, rules, guard, terminal } = this.#origin = origin;
    this.#shared = shared;
    this.#family = new Family(child, !terminal, shared.os.pid);
    this.#available = this.#wanted = child ? rules.containment : "tree";
    this.#targets = new Targets({ ...origin, wanted: this.#wanted, isInteractive: Boolean(terminal) }, shared.os);
    this.terminal = terminal;
    if (!hasProcessTable(shared.os)) this.#doWithoutTable();
    if (!child) return;
    guard.update(this.#family.group, child.pid);
    shared.recentPids.addChild(child);
    if (this.#available === "tree" && !shared.os.hasProc()) void this.#rememberMembers(child);
  }

  /** Without /proc, not even the variable is seen in every process that has it. */
  reach(seeksDaemons: boolean): Containment {
    const mayMissSome = !this.#shared.os.hasProc() || (seeksDaemons && !this.#origin.child?.isMarked);
    return this.#available === "tree" && mayMissSome ? "group" : this.#available;
  }

  mayHaveLeftovers(scope: Scope): boolean {
    const { child, terminal, forksBefore } = this.#origin;
    const { os, recentPids } = this.#shared;
    if (!child || this.#groupExists()) return true;
    const isAnywhere = Boolean(terminal) || (scope === "all" && this.#wanted === "tree");
    if (isAnywhere && !os.hasProc()) return this.#available !== "process";
    const mayBeOutsideGroup = this.#available === "tree" || (isAnywhere && this.#available === "group");
    if (mayBeOutsideGroup && recentPids.mayHaveMembers(child.pid, forksBefore, isAnywhere)) return true;
    this.#family.sessions.delete(child.pid);
    return false;
  }

  forgetChild(): void {
    this.#groupExists();
    this.#origin.guard.update(this.#family.group, null);
  }

  async scan(scope: Scope, withinMs: number, rescans: number = MOST_RESCANS): Promise<boolean> {
    const { child, rules, guard, terminal } = this.#origin;
    this.#scans++;
    child?.poll();
    const readTable = await this.#shared.poller.next(withinMs);
    const wasRunning = child?.isRunning ?? false;
    const isAlone = this.#wanted === "process" && scope !== "leftovers" && !child?.loss;
    const table = isAlone ? null : this.#readTableOfChild() ?? await readTable();
    if (!table) {
      this.#targets.clear();
      this.#doWithoutTable();
      return (!isAlone && rules.spare.length === 0 && this.#groupExists()) || (child?.isRunning ?? false);
    }
    const usesMark = terminal || (scope !== "leftovers" && this.#wanted === "tree");
    this.#targets.update(table, scope, this.#family.update(table, usesMark ? guard.mark : null, wasRunning));
    if (this.#targets.live.size > 0 || child?.isRunning) return true;
    return table.mayMissMarks && rescans > 0 && await this.scan(scope, RESCAN_MS, rescans - 1);
  }

  get found(): Found[] {
    return this.#targets.found;
  }

  isStillAlive(): boolean {
    const { os } = this.#shared;
    return os.hasProc() &&
      [...this.#targets.live.values()].some(({ pid, start }) => readStat(pid, os)?.start === start);
  }

  wake(): void {
    this.#shared.poller.wake();
  }

  signal(signal: Signal, missedOnly: boolean = false): void {
    const { child } = this.#origin;
    const reachesGroups = this.#reachesGroups();
    const group = reachesGroups && !missedOnly ? this.#family.group : null;
    const reachedGroup = group !== null && this.#send(-group, signal);
    if (!reachedGroup && !missedOnly) child?.kill(signal);
    for (const target of missedOnly ? this.#targets.missed : this.#targets.live.values()) {
      const isReached = reachedGroup ? target.group === group : target.pid === child?.pid && child.isRunning;
      if (isReached) continue;
      // A group that a member began is the tree's own too, and SIGKILL must not miss what it has forked since.
      if (
        signal === "SIGKILL" && reachesGroups && this.#wanted === "tree" && this.#family.sessions.has(target.session)
      ) {
        this.#send(-target.group, signal);
      }
      this.#send(target.pid, signal);
    }
  }

  /** SIGHUP would cut any other program's clean-up short. A shell with job control shows by what it ignores. */
  hangUp(): void {
    if (!this.#shared.os.hasProc()) return this.#origin.child?.kill("SIGHUP");
    for (const { pid, ignored } of this.#targets.live.values()) {
      if (ignored & (SIGTERM_BIT | SIGTSTP_BIT)) this.#send(pid, "SIGHUP");
    }
  }

  freeze(): void {
    if (this.#reachesGroups() && this.#groupExists()) this.#send(-Number(this.#family.group), "SIGSTOP");
  }

  measure(receiver: SampleReceiver): Gauge {
    const { child, guard, terminal } = this.#origin;
    const { os, poller, sampler } = this.#shared;
    const family = new Family(child, !terminal, os.pid);
    const listMembers: ListMembers = async () => {
      const readTable = await poller.next(0);
      const [wasRunning, table] = [child?.isRunning ?? false, await readTable()];
      return table && { members: family.update(table, guard.mark, wasRunning), details: table.details };
    };
    return new TreeGauge(child as Child, receiver, listMembers, os, sampler);
  }

  handOverPipes(): Promise<void> {
    const { os } = this.#shared;
    const paths = os.hasProc() ? pipesWrittenBy([...this.#family.members.keys()], os) : this.#origin.child?.pipePaths;
    return handOverPipes(paths ?? [], os);
  }

  writingTo(fd: number): Writing {
    return writingTo(fd, [...this.#targets.live.keys()], this.#shared.os);
  }

  childHolds(fd: number): boolean {
    const { child } = this.#origin;
    return Boolean(child?.isRunning && holdsPipe(child.pid, fd, this.#shared.os));
  }

  listeners(mustBeFresh: boolean): Promise<readonly Listener[] | null> {
    const { child, guard } = this.#origin;
    this.#listeners ??= new Listeners(async () => {
      const table = await (await this.#shared.poller.next(0))();
      const leader = child?.isRunning && table?.byPid.get(child.pid);
      if (!table || !leader) return null;
      const isYounger = ({ start, pid }: ProcessEntry): boolean => (start - leader.start || pid - leader.pid) > 0;
      return {
        tree: this.#family.update(table, guard.mark, true),
        younger: [...table.byPid.values()].filter(isYounger),
      };
    }, this.#shared.os);
    return this.#listeners.current(mustBeFresh);
  }

  release(): void {
    this.#origin.guard.release();
  }

  /** `ps` may show no mark, so an orphan can be proven only if it was seen while its parent lived. */
  async #rememberMembers(child: Child): Promise<void> {
    for await (const readTable of this.#shared.poller.occasionally()) {
      if (!child.isRunning) return;
      const scans = this.#scans;
      const table = await readTable();
      // A scan that began meanwhile has a newer table.
      if (table && scans === this.#scans) this.#family.update(table, this.#origin.guard.mark, true);
    }
  }

  /** One call reaches a whole group, even one that forks meanwhile. But it would reach the spared too. */
  #reachesGroups(): boolean {
    return this.#wanted !== "process" && this.#targets.spared.size === 0 && this.#origin.rules.spare.length === 0;
  }

  #send(target: number, signal: Signal | 0): boolean {
    const { os } = this.#shared;
    return Math.abs(target) > 1 && target !== os.pid && os.kill(target, signal);
  }

  #groupExists(): boolean {
    const { group } = this.#family;
    if (group === null) return false;
    if (this.#origin.child?.isRunning || this.#send(-group, 0)) return true;
    this.#family.group = null;
    return false;
  }

  #doWithoutTable(): void {
    const { terminal, rules } = this.#origin;
    if (this.#available !== "process") this.#available = terminal || rules.spare.length > 0 ? "process" : "group";
  }

  /** A child with no descendants needs no scan of the machine. Once it may have had one, that is not asked again. */
  #readTableOfChild(): ProcessTable | null {
    const { child, forksBefore } = this.#origin;
    const { os, recentPids } = this.#shared;
    this.#isChildless &&= child !== null && recentPids.isChildless(child.pid, forksBefore);
    return child && this.#isChildless ? readProc(os, [os.pid, child.pid]) : null;
  }
}
