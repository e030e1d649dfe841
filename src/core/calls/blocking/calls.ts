import type { StreamName } from "../../backend.ts";
import { type Interruption, STOPPED } from "../../fault.ts";
import { type Batch, takeAll, takeOne } from "../../output/readers/feed.ts";
import type { SourcedLine } from "../../output/lines/line-batches.ts";
import type { Observer, Observers } from "../../output/observer.ts";
import { Monitors } from "../../output/monitors/monitors.ts";
import { Report } from "../../report/report.ts";
import type { AnyResult } from "../../report/result.ts";
import type { Outcome } from "../../supervise/outcome.ts";
import { type Captured, STREAMS } from "../../stdio/streams.ts";
import { type Call, check, checkStopped, type Context, type Invocation, planCall, prepareLaunch } from "../call.ts";
import { LAST_LINES_MS, lineObservers, type LinesCall, planLines, wasCutShort } from "../lines.ts";
import { type Inbox, WorkerClient } from "./worker-client.ts";
import type { RunEvent } from "./worker-protocol.ts";

export function runSync(invocation: Invocation, kind: "run" | "text"): AnyResult {
  const call = refuseUnsupported(invocation.context, planCall(invocation, kind));
  const run = new BlockingRun(call);
  run.start();
  return check(run.finish(), call).result;
}

function refuseUnsupported<Planned extends Call>({ isCustom }: Context, call: Planned): Planned {
  const { signal, hostSignals, input } = call.settings;
  const [what] = Object.entries({
    "a custom backend or clock": isCustom,
    "a pipeline": call.stages,
    "signal": signal,
    "hostSignals": hostSignals,
    "a stream as input": input && input.bytes === undefined,
    "a stream as output": call.plan.stdout.isStreamed || call.plan.stderr.isStreamed,
  }).find(([, isAsked]) => isAsked) ?? [];
  if (what) throw new TypeError(`A blocking call cannot serve ${what}; use the asynchronous call`);
  return call;
}

/** A run that the worker supervises, while this thread runs its callbacks. */
class BlockingRun {
  report: Report | undefined;
  readonly #call: Call;
  readonly #client: WorkerClient;
  readonly #monitors: Monitors;
  #observers: Record<StreamName, readonly Observer[]> = { stdout: [], stderr: [] };
  #inbox: Inbox = { id: 0, events: [] };
  /** It stays on this thread, since its cause may be anything that a tracer threw. */
  #refusal: Interruption | null = null;
  #giveUpAt: number | undefined;

  constructor(call: Call) {
    this.#call = call;
    this.#client = WorkerClient.of(call.host.system);
    this.#monitors = new Monitors(call.plan, call.settings, (reason) => this.interrupt(reason), true);
  }

  start(others?: Observers): void {
    this.#observers = { ...this.#monitors.observersWith(others) };
    const launch = prepareLaunch(this.#call);
    if ("status" in launch) this.#refusal = launch;
    this.#inbox = this.#client.submit({
      plan: this.#call.plan,
      launch: "status" in launch ? STOPPED : launch,
      input: this.#call.settings.input,
      observed: STREAMS.filter((stream) => this.#observers[stream].length > 0),
      periods: this.#monitors.ticks.map(({ period }) => period),
    }, this.#call.live);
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
        return this.#monitors.started(event.pid);
      case "tick":
        return this.#inbox.outcome ? undefined : this.#monitors.ticks[event.index]?.tick();
      case "chunk":
        if (this.isTooLate()) return this.#abandon(event.stream);
        return this.#observers[event.stream].forEach((each) => each.write(event.bytes, event.timeMs));
      case "quiet":
        return this.#observers[event.stream].forEach((each) => each.quiet?.());
      case "end":
        return this.#observers[event.stream].forEach((each) => each.end(event.reason, event.timeMs));
      case "done":
        return this.#conclude(event.outcome);
    }
  }

  #abandon(stream: StreamName): void {
    for (const observer of this.#observers[stream]) observer.abandon?.();
    this.#observers[stream] = [];
  }

  finish(): Report {
    while (!this.report) this.step();
    return this.report;
  }

  #conclude(sent: Outcome<Captured>): void {
    const outcome = { ...sent, stdout: () => sent.stdout, stderr: () => sent.stderr };
    const interruption = this.#refusal ?? outcome.interruption;
    const report = this.report = new Report(this.#call.plan, { ...outcome, interruption }, this.#monitors.failures);
    void this.#monitors.ended(() => report.result);
  }
}

/** The lines of a run, which starts when the loop does. */
export class LinesSync implements IterableIterator<string | SourcedLine> {
  readonly #call: LinesCall;
  #run: BlockingRun | undefined;
  #lines: Batch<string | SourcedLine> | null = null;
  #isDone = false;

  constructor(invocation: Invocation) {
    this.#call = refuseUnsupported(invocation.context, planLines(invocation));
  }

  get result(): AnyResult | undefined {
    return this.#run?.report?.result;
  }

  next(): IteratorResult<string | SourcedLine, undefined> {
    return this.#step(takeOne);
  }

  batches(): IterableIterator<(string | SourcedLine)[]> {
    const batches: IterableIterator<(string | SourcedLine)[]> = {
      next: () => this.#step(takeAll),
      return: () => this.return(),
      [Symbol.iterator]: () => batches,
    };
    return batches;
  }

  return(): IteratorReturnResult<undefined> {
    const run = this.#isDone ? undefined : this.#run;
    this.#isDone = true;
    run?.interrupt(STOPPED);
    if (run) checkStopped(run.finish(), this.#call);
    return { value: undefined, done: true };
  }

  [Symbol.iterator](): this {
    return this;
  }

  #step<Value>(take: (lines: Batch<string | SourcedLine>) => Value): IteratorResult<Value, undefined> {
    while (!this.#isDone) {
      const run = this.#run ??= this.#start();
      if (this.#lines?.isEmpty === false && !run.isTooLate()) return { value: take(this.#lines), done: false };
      this.#lines = null;
      this.#isDone = run.report !== undefined;
      if (run.report) check(run.report, this.#call);
      else run.step();
    }
    return { value: undefined, done: true };
  }

  #start(): BlockingRun {
    const run = new BlockingRun(this.#call);
    const { source, plan } = this.#call;
    run.start(lineObservers(source, plan, (lines) => void (this.#lines = lines), (reason) => run.interrupt(reason)));
    return run;
  }
}
