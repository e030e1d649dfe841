import type { StreamName } from "../../backend.ts";
import { type Interruption, STOPPED } from "../../fault.ts";
import type { Batch } from "../../output/readers/feed.ts";
import { lineBatches, type LineSource, type SourcedLine, streamsOf } from "../../output/lines/line-batches.ts";
import type { Observer } from "../../output/observer.ts";
import { Watchers } from "../../output/monitors/monitors.ts";
import { Report } from "../../report/report.ts";
import type { AnyResult } from "../../report/result.ts";
import type { Outcome } from "../../supervise/outcome.ts";
import { type Kept, STREAMS } from "../../stdio/streams.ts";
import { type Call, check, clearForLaunch, type Context, planCall } from "../job.ts";
import { LAST_LINES_MS, planLines, wasCutShort } from "../lines.ts";
import { type Inbox, WorkerClient } from "./worker-client.ts";
import type { RunEvent } from "./worker-protocol.ts";

export function runSync(context: Context, face: "run" | "text", command: unknown, options: unknown): AnyResult {
  const call = servable(context, planCall(context, face, command, options));
  const job = new BlockingJob(call);
  job.start();
  return check(job.finish(), call).result;
}

function servable<Planned extends Call>({ isCustom }: Context, call: Planned): Planned {
  const { signal, hostSignals, input } = call.settings;
  const what = isCustom
    ? "a custom backend or clock"
    : signal
    ? "signal"
    : hostSignals
    ? "hostSignals"
    : input && !(input instanceof Uint8Array) && "a stream as input";
  if (what) throw new TypeError(`A blocking call cannot serve ${what}; use the asynchronous call`);
  return call;
}

/** A run that the worker supervises, while this thread runs its callbacks. */
class BlockingJob {
  readonly observers: Record<StreamName, Observer[]>;
  report: Report | undefined;
  readonly #call: Call;
  readonly #client: WorkerClient;
  readonly #watchers: Watchers;
  #inbox: Inbox = { id: 0, events: [] };
  /** It stays on this thread, since its cause may be anything that a tracer threw. */
  #refusal: Interruption | null = null;
  #giveUpAt: number | undefined;

  constructor(call: Call) {
    this.#call = call;
    this.#client = WorkerClient.of(call.host.system);
    this.#watchers = new Watchers(call.plan, call.settings, (reason) => this.interrupt(reason), true);
    this.observers = { stdout: [...this.#watchers.stdout], stderr: [...this.#watchers.stderr] };
  }

  start(): void {
    const launch = clearForLaunch(this.#call);
    if ("status" in launch) this.#refusal = launch;
    this.#inbox = this.#client.place({
      plan: this.#call.plan,
      launch: "status" in launch ? STOPPED : launch,
      input: this.#call.settings.input as Uint8Array | undefined,
      observed: STREAMS.filter((stream) => this.observers[stream].length > 0),
      periods: this.#watchers.ticks.map(({ period }) => period),
    });
  }

  interrupt(reason: Interruption): void {
    this.#client.post({ type: "interrupt", id: this.#inbox.id, reason });
  }

  /** Whether the run was cut short a while ago, so that output which is still undelivered must be skipped. */
  isTooLate(): boolean {
    this.#client.collect();
    const { outcome } = this.#inbox;
    if (!outcome || !wasCutShort(outcome)) return false;
    const now = this.#call.host.system.clock.now();
    return now > (this.#giveUpAt ??= now + LAST_LINES_MS);
  }

  /** Waits for one event, and handles it. */
  step(): void {
    const event = this.#client.next(this.#inbox);
    this.#handle(event);
    if (event.type !== "started" && event.type !== "done") this.#client.post({ type: "taken", id: this.#inbox.id });
  }

  #handle(event: RunEvent): void {
    switch (event.type) {
      case "started":
        return this.#watchers.started(event.pid);
      case "tick":
        return this.#inbox.outcome ? undefined : this.#watchers.ticks[event.index]?.tick();
      case "chunk":
        if (this.isTooLate()) return this.observers[event.stream].splice(0).forEach((each) => each.abandon?.());
        return this.observers[event.stream].forEach((each) => each.write(event.bytes, event.timeMs));
      case "end":
        return this.observers[event.stream].forEach((each) => each.end(event.reason, event.timeMs));
      case "done":
        return this.#conclude(event.outcome);
    }
  }

  finish(): Report {
    while (!this.report) this.step();
    return this.report;
  }

  #conclude(sent: Outcome<Kept>): void {
    const outcome = { ...sent, stdout: () => sent.stdout, stderr: () => sent.stderr };
    const interruption = this.#refusal ?? outcome.interruption;
    const report = this.report = new Report(this.#call.plan, { ...outcome, interruption }, this.#watchers.failures);
    void this.#watchers.ended(() => report.result);
  }
}

/** The lines of a run, which starts when the loop does. */
export class LinesSync implements IterableIterator<string | SourcedLine> {
  readonly #call: Call & { readonly source: LineSource };
  #job: BlockingJob | undefined;
  #lines: Batch<string | SourcedLine> | null = null;
  #isDone = false;

  constructor(context: Context, command: unknown, options: unknown) {
    this.#call = servable(context, planLines(context, command, options));
  }

  get result(): AnyResult | undefined {
    return this.#job?.report?.result;
  }

  next(): IteratorResult<string | SourcedLine, undefined> {
    while (!this.#isDone) {
      const job = this.#job ??= this.#start();
      if (this.#lines?.isEmpty === false && !job.isTooLate()) {
        return { value: this.#lines.take(), done: false };
      }
      this.#lines = null;
      this.#isDone = job.report !== undefined;
      if (job.report) check(job.report, this.#call);
      else job.step();
    }
    return { value: undefined, done: true };
  }

  return(): IteratorResult<string | SourcedLine, undefined> {
    const job = this.#isDone ? undefined : this.#job;
    this.#isDone = true;
    job?.interrupt(STOPPED);
    const report = job?.finish();
    if (report?.outcome.termination === "unconfirmed") check(report, this.#call);
    return { value: undefined, done: true };
  }

  [Symbol.iterator](): this {
    return this;
  }

  #start(): BlockingJob {
    const { source, plan } = this.#call;
    const job = new BlockingJob(this.#call);
    for (const stream of streamsOf(source)) {
      const take = (lines: Batch<string | SourcedLine>): void => void (this.#lines = lines);
      job.observers[stream].push(lineBatches(stream, source, plan, take, (reason) => job.interrupt(reason)));
    }
    job.start();
    return job;
  }
}
