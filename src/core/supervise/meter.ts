import type { Clock } from "../backend.ts";
import type { Child } from "../child.ts";
import type { Amounts, Gauge, Resource, Sample, SampleReceiver, Tree } from "../containment.ts";
import type { Interruption } from "../fault.ts";
import { overLimit, RESOURCES } from "../plan/resources.ts";
import type { Usage } from "./outcome.ts";

/** The most that has been seen of each resource. */
class Peaks {
  readonly amounts: Partial<Record<Resource, number>> = {};

  add({ largestMemory, ...amounts }: Sample): void {
    for (const resource of RESOURCES) this.#raise(resource, amounts[resource]);
    this.#raise("memory", largestMemory);
  }

  toUsage(wallMs: number | null): Usage {
    const { cpu, memory, processes } = this.amounts;
    // Whatever ran used something, so a 0 says only that it was not seen.
    const figure = (amount: number | null | undefined): number | null =>
      amount ? Math.round(amount * 1000) / 1000 : null;
    return { wallMs: figure(wallMs), cpuMs: figure(cpu), peakMemory: figure(memory), peakProcesses: figure(processes) };
  }

  #raise(resource: Resource, amount: number | undefined): void {
    if (amount !== undefined) this.amounts[resource] = Math.max(this.amounts[resource] ?? 0, amount);
  }
}

/** What one call uses, against its limits. The stages of a pipeline count together. */
export class Budget {
  readonly #limits: Amounts;
  readonly #onExceeded: (reason: Interruption) => void;
  readonly #latest: Map<Meter, Sample> = new Map();
  readonly #peaks: Peaks = new Peaks();

  constructor(limits: Amounts, onExceeded: (reason: Interruption) => void) {
    this.#limits = limits;
    this.#onExceeded = onExceeded;
  }

  get usage(): Usage {
    return this.#peaks.toUsage(Math.max(0, ...[...this.#latest.keys()].map(({ wallMs }) => wallMs ?? 0)));
  }

  get isShared(): boolean {
    return this.#latest.size > 1;
  }

  record(meter: Meter, sample: Sample): void {
    this.#latest.set(meter, sample);
    this.#peaks.add({ ...sample, ...this.#each((resource) => this.#total(resource)) });
    const peaks = this.#peaks.amounts;
    const passed = RESOURCES.find((resource) => (peaks[resource] ?? 0) > this.#limits[resource]);
    if (passed) this.#onExceeded(overLimit(passed, this.#limits[passed]));
  }

  headroom(): Amounts {
    return this.#each((resource) => this.#limits[resource] - this.#total(resource));
  }

  #total(resource: Resource): number {
    let total = 0;
    for (const sample of this.#latest.values()) total += sample[resource] ?? 0;
    return total;
  }

  #each(amountOf: (resource: Resource) => number): Amounts {
    return { cpu: amountOf("cpu"), memory: amountOf("memory"), processes: amountOf("processes") };
  }
}

/** What one run uses. */
export class Meter implements SampleReceiver {
  readonly #budget: Budget;
  readonly #clock: Clock;
  readonly #peaks: Peaks = new Peaks();
  #gauge: Gauge | undefined;
  #startedAt: number | null = null;
  #lifeMs: number | null = null;

  constructor(budget: Budget, clock: Clock) {
    this.#budget = budget;
    this.#clock = clock;
  }

  get usage(): Usage {
    return this.#peaks.toUsage(this.wallMs);
  }

  get wallMs(): number | null {
    return this.#lifeMs ?? (this.#startedAt === null ? null : this.#clock.now() - this.#startedAt);
  }

  get isOneOfSeveral(): boolean {
    return this.#budget.isShared;
  }

  start(child: Child, tree: Tree): void {
    this.#startedAt = this.#clock.now() - child.ageMs();
    void child.ended.then(() => this.#lifeMs ??= this.wallMs);
    this.#budget.record(this, {});
    this.#gauge = tree.measure?.(this);
  }

  onSample(sample: Sample): void {
    this.#peaks.add(sample);
    this.#budget.record(this, sample);
  }

  headroom(): Amounts {
    return this.#budget.headroom();
  }

  async sampleNow(): Promise<void> {
    await this.#gauge?.sampleNow();
  }

  /** The last sample may yet pass a limit. */
  async finish(): Promise<void> {
    const gauge = this.#gauge;
    this.#gauge = undefined;
    this.#lifeMs = await gauge?.finish() ?? this.wallMs;
    // To the other stages, only its CPU time still counts.
    this.#budget.record(this, { cpu: this.#peaks.amounts.cpu ?? 0 });
  }
}
