import type { StreamName } from "../backend.ts";
import { type Interruption, STOPPED } from "../fault.ts";
import type { Observer } from "../output/observer.ts";
import { Feed } from "../output/readers/feed.ts";
import {
  type BatchTaker,
  type LineSource,
  observeLines,
  type SourcedLine,
  streamsOf,
} from "../output/lines/line-batches.ts";
import { isRecord, oneOf } from "../plan/checks.ts";
import { ignore } from "../promises.ts";
import type { Report } from "../report/report.ts";
import type { AnyResult } from "../report/result.ts";
import type { Outcome } from "../supervise/outcome.ts";
import type { Run } from "../supervise/run.ts";
import { type Call, check, checkStopped, type Context, planCall } from "./call.ts";
import { execute, newRun } from "./execute.ts";

/** After a timeout or an abort, how long a slow loop is still given the lines that it is behind by. */
export const LAST_LINES_MS = 1000;

export const checkSource = oneOf("stdout", "stderr", "all");

export type LinesCall = Call & { readonly source: LineSource };

export function planLines(
  context: Context,
  command: unknown,
  options: unknown,
): LinesCall {
  const { source = "stdout", ...rest } = isRecord(options) ? options : {};
  const call = planCall(context, "lines", command, isRecord(options) ? rest : options);
  const checked = checkSource(source, "source");
  const routes = streamsOf(checked).map((stream) => [stream, { ...call.plan[stream], mustBeWhole: true }]);
  return { ...call, plan: Object.freeze({ ...call.plan, ...Object.fromEntries(routes) }), source: checked };
}

export function lineObservers(
  { source, plan }: LinesCall,
  take: BatchTaker,
  interrupt: (reason: Interruption) => void,
): Record<StreamName, Observer[]> {
  const observers: Record<StreamName, Observer[]> = { stdout: [], stderr: [] };
  for (const stream of streamsOf(source)) observers[stream].push(observeLines(stream, source, plan, take, interrupt));
  return observers;
}

/** Whether the run ended in a way that a slow loop must hear of soon. */
export function wasCutShort({ interruption }: Outcome<unknown>): boolean {
  return interruption?.status === "timeout" || interruption?.status === "aborted";
}

/** Makes sure that a loop which is far behind still ends soon after its run was cut short. */
export function discardIfLate(feed: Feed<unknown>, outcome: Outcome, { host: { system } }: Call): void {
  if (!wasCutShort(outcome)) return;
  const giveUpAt = system.clock.now() + LAST_LINES_MS;
  feed.discardWhen(() => system.clock.now() > giveUpAt);
}

/** The lines of a run, which starts when the loop does. */
export class Lines implements AsyncIterableIterator<string | SourcedLine> {
  readonly #call: LinesCall;
  readonly #feed: Feed<string | SourcedLine> = new Feed({
    begin: () => this.#begin(),
    finish: async () => this.#done && check(await this.#done, this.#call),
    leave: () => this.#leave(),
  });
  #run: Run | undefined;
  #done: Promise<Report> | undefined;
  #report: Report | undefined;

  constructor(context: Context, command: unknown, options: unknown) {
    this.#call = planLines(context, command, options);
  }

  get result(): AnyResult | undefined {
    return this.#report?.result;
  }

  next(): Promise<IteratorResult<string | SourcedLine, undefined>> {
    return this.#feed.next();
  }

  return(): Promise<IteratorResult<string | SourcedLine, undefined>> {
    return this.#feed.return();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #begin(): void {
    const [call, feed] = [this.#call, this.#feed];
    const run = this.#run = newRun(call);
    const observers = lineObservers(call, feed.push.bind(feed), (reason) => run.interrupt(reason));
    // The run lasts as long as its loop, so that a deadline or an abort ends both.
    for (const stream of streamsOf(call.source)) observers[stream].push({ write: ignore, end: () => feed.caughtUp() });
    this.#done = execute(call, run, { observers }).then((report) => {
      discardIfLate(feed, report.outcome, call);
      feed.end();
      return this.#report = report;
    });
  }

  async #leave(): Promise<void> {
    this.#run?.interrupt(STOPPED);
    if (this.#done) checkStopped(await this.#done, this.#call);
  }
}
