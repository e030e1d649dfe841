import type { Child } from "../../core/child.ts";
import type { Gauge, Resource, Sample, SampleReceiver } from "../../core/containment.ts";
import { within } from "../../core/timer.ts";
import type { OperatingSystem } from "../os.ts";
import { hasProcessTable } from "../poller.ts";
import type { ProcessDetails, ProcessEntry } from "../process-table.ts";
import { CpuTotal } from "./cpu-total.ts";
import { largestOf, MemoryTotal } from "./memory-total.ts";
import { type ProcessUse, readUse } from "./process-use.ts";
import { onGrid, type Sampled, type Sampler } from "./sampler.ts";
import { TreeWalk } from "./tree-walk.ts";

/** Finds the tree in the machine's process table, where it cannot be walked. */
export type ListMembers = () => Promise<{ members: readonly ProcessEntry[]; details: ProcessDetails } | null>;

/** The shortest and the longest time between samples, by how the tree is found. */
const INTERVALS_MS = { walk: [10, 80], proc: [40, 80], ps: [80, 320] } as const;
/** The system keeps the peak of one process, so a tree of one can wait longer, as long as it does not fork. */
const LONE_INTERVAL_MS = 640;
/** A tree is taken to grow at least this fast, and may get this far past its limit at that speed. */
const [BYTES_PER_MS, OVERSHOOT_BYTES, OVERSHOOT_CPU_MS] = [2 ** 20, 24 * 2 ** 20, 20];
/** With a limit on processes, forks are looked for this often: the sooner, the more recently the tree has grown. */
const [SHORTEST_FORK_CHECK_MS, LONGEST_FORK_CHECK_MS, FORK_CHECKS_PER_QUIET] = [1.25, 20, 16];
/** How long a reaper whose tree has ended may take to write its last count. */
const LAST_COUNT_MS = 1000;

export function whyUnmeasured(resource: Resource, isLocal: boolean, os: OperatingSystem): string | null {
  if (!isLocal) return "the backend's processes are not on this machine";
  if (os.platform === "win32") return "a tree cannot be measured on Windows";
  if (os.hasProc()) return null;
  // Linux's ps gives whole seconds, and counts a page again for each fork.
  const suitsPs = os.platform !== "linux" || resource === "processes" || (resource === "memory" && os.isProcOff());
  return suitsPs && hasProcessTable(os) && !os.lacks("run") ? null : `it needs ${os.lacks("proc") ?? "/proc"}`;
}

/** Samples one tree, the more often the nearer it is to a limit. */
export class TreeGauge implements Gauge, Sampled {
  dueAt = 0;
  forkCheckMs = Infinity;
  pids: number[] = [];
  readonly #child: Child;
  readonly #receiver: SampleReceiver;
  readonly #listMembers: ListMembers;
  readonly #os: OperatingSystem;
  readonly #sampler: Sampler;
  readonly #reaperPid: number | null;
  readonly #walk: TreeWalk | null;
  readonly #cpu: CpuTotal = new CpuTotal();
  readonly #memory: MemoryTotal;
  readonly #startedAt: number;
  #last: { at: number; memory: number; processes: number };
  #peak: { at: number; processes: number };
  /** The most processes that it can have started since the last sample, or `NaN`. */
  #forks = NaN;
  #dueAfterForkAt = 0;
  #listing: Promise<void> | null = null;
  #isFinished = false;

  constructor(child: Child, receiver: SampleReceiver, listMembers: ListMembers, os: OperatingSystem, sampler: Sampler) {
    this.#child = child;
    this.#receiver = receiver;
    this.#listMembers = listMembers;
    this.#os = os;
    this.#sampler = sampler;
    this.#reaperPid = child.reaper?.pid ?? null;
    const listsChildren = child.reaper && os.inspect(`/proc/${os.pid}/task/${os.pid}/children`);
    this.#walk = listsChildren ? new TreeWalk(os) : null;
    this.#memory = new MemoryTotal(os);
    this.#startedAt = os.clock.now();
    this.#last = { at: this.#startedAt, memory: 0, processes: 1 };
    this.#peak = this.#last;
    this.#report({ processes: 1 });
    sampler.add(this);
  }

  onForks(count: number, pid?: number): void {
    if (!this.#walk) return;
    if (pid !== undefined) this.pids.push(pid);
    const isWithinLimit = (this.#forks += count) <= this.#receiver.headroom().processes;
    this.dueAt = isWithinLimit ? Math.min(this.dueAt, this.#dueAfterForkAt) : 0;
  }

  sample(now: number): void {
    void this.#sample(now, this.#forks !== 0);
  }

  async sampleNow(): Promise<void> {
    await this.#sample(this.#os.clock.now(), true);
    if (!this.#isFinished) this.#sampler.add(this);
  }

  async finish(): Promise<number | null> {
    const { reaper } = this.#child;
    this.#isFinished = true;
    this.#sampler.remove(this);
    await this.#listing;
    if (!reaper) return null;
    await this.sampleNow();
    if (reaper.pid !== null && this.#last.processes === 0) await within(this.#os.clock, LAST_COUNT_MS, reaper.ended);
    await this.sampleNow();
    reaper.dismiss();
    return reaper.read()?.wallMs ?? null;
  }

  #sample(now: number, isForking: boolean): void | Promise<void> {
    this.#forks = 0;
    const reaper = this.#child.reaper?.pid ?? null;
    if (this.#walk || (this.#child.reaper && reaper === null)) {
      return this.#add(reaper === null ? [] : this.#walk?.read(reaper, isForking) ?? [], now, isForking);
    }
    this.dueAt = Infinity;
    return this.#listing ??= this.#listMembers().then((listed) => {
      this.#listing = null;
      if (listed) this.#add(this.#usesOf(listed.members, listed.details), this.#os.clock.now(), isForking);
      else this.dueAt = this.#os.clock.now() + INTERVALS_MS.ps[1];
      if (!this.#isFinished) this.#sampler.add(this);
    });
  }

  #usesOf(members: readonly ProcessEntry[], details: ProcessDetails): ProcessUse[] {
    const os = this.#os;
    const oldestFirst = members.toSorted((one, other) => one.start - other.start);
    if (os.hasProc()) {
      const pids = [...this.#reaperPid === null ? [] : [this.#reaperPid], ...oldestFirst.map(({ pid }) => pid)];
      return pids.flatMap((pid) => readUse(pid, os) ?? []);
    }
    const unknown = {
      isZombie: false,
      threads: 1,
      childrenCpuMs: null,
      faultedBytes: 0,
      isFork: false,
      mayBeInVfork: false,
      activity: 0,
    };
    return oldestFirst.map((entry) => ({ ...entry, ...unknown, cpuMs: 0, memory: 0, ...details.useOf?.(entry) }));
  }

  #add(uses: readonly ProcessUse[], now: number, isForking: boolean): void {
    const { pid, reaper, isRunning } = this.#child;
    const live = uses.filter((each) => !each.isZombie && each.pid !== this.#reaperPid);
    const count = isRunning && live.some((each) => each.pid === pid) ? null : reaper?.read();
    const before = this.#last;
    const memory = this.#os.hasProc()
      ? this.#memory.of(live, before.memory + this.#receiver.headroom().memory, this.#receiver.isOneOfSeveral)
      : live.reduce((sum, each) => sum + each.memory, 0);
    this.#last = { at: now, memory, processes: live.length };
    if (live.length > this.#peak.processes) this.#peak = this.#last;
    const cpu = this.#cpu.add(uses, this.#reaperPid, count?.cpuMs ?? 0);
    const largestMemory = Math.max(count?.largestMemory ?? 0, this.#os.hasProc() ? largestOf(live) : 0);
    this.#report({ cpu, memory, processes: live.length, ...largestMemory > 0 && { largestMemory } });

    const headroom = this.#receiver.headroom();
    const bytesPerMs = Math.max(BYTES_PER_MS, 2 * (memory - before.memory) / Math.max(1, now - before.at));
    const threads = live.reduce((sum, each) => sum + each.threads, 0);
    const [shortest, longest] = INTERVALS_MS[this.#walk ? "walk" : this.#os.hasProc() ? "proc" : "ps"];
    const ms = Math.max(
      shortest,
      Math.min(
        now - this.#startedAt,
        (headroom.memory + OVERSHOOT_BYTES) / bytesPerMs,
        (headroom.cpu + OVERSHOOT_CPU_MS) / Math.max(2, threads),
      ),
    );
    const isLone = this.#walk && live.length === 1 && !isForking && !this.#receiver.isOneOfSeveral;
    this.#dueAfterForkAt = onGrid(now, Math.min(ms, longest));
    this.dueAt = isLone ? onGrid(now, Math.min(ms, LONE_INTERVAL_MS)) : this.#dueAfterForkAt;
    if (!this.#walk) return;
    this.pids = uses.map((each) => each.pid);
    const quietShare = Math.max(SHORTEST_FORK_CHECK_MS, (now - this.#peak.at) / FORK_CHECKS_PER_QUIET);
    this.forkCheckMs = headroom.processes === Infinity ? longest : Math.min(quietShare, LONGEST_FORK_CHECK_MS);
  }

  #report(sample: Sample): void {
    const os = this.#os;
    const isHad = ([name]: [string, unknown]): boolean => !whyUnmeasured(name as Resource, true, os);
    this.#receiver.onSample(os.hasProc() ? sample : Object.fromEntries(Object.entries(sample).filter(isHad)));
  }
}
