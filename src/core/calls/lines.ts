import { STOPPED } from "../fault.ts";
import { Feed } from "../output/readers/feed.ts";
import { lineBatches, type LineSource, type SourcedLine, streamsOf } from "../output/lines/line-batches.ts";
import { isRecord, oneOf } from "../plan/checks.ts";
import type { Report } from "../report/report.ts";
import type { AnyResult } from "../report/result.ts";
import { Deadlines } from "../supervise/deadlines.ts";
import type { Outcome } from "../supervise/outcome.ts";
import { type Call, check, type Context, Job, planCall } from "./job.ts";

/** After a timeout or an abort, how long a slow loop is still given the lines that it is behind by. */
export const LAST_LINES_MS = 1000;

export const checkSource = oneOf("stdout", "stderr", "all");

export function planLines(
  context: Context,
  command: unknown,
  options: unknown,
): Call & { readonly source: LineSource } {
  const { source = "stdout", ...rest } = isRecord(options) ? options : {};
  const call = planCall(context, "lines", command, isRecord(options) ? rest : options);
  return { ...call, source: checkSource(source, "source") };
}

/** Whether the run ended in a way that a loop must not be slow to hear of. */
export function wasCutShort({ interruption }: Outcome<unknown>): boolean {
  return interruption?.status === "timeout" || interruption?.status === "aborted";
}

/** Makes sure that a loop which is far behind still ends soon after its run was cut short. */
export function hurryAlong(feed: Feed<unknown>, outcome: Outcome, { host: { system } }: Call): void {
  if (!wasCutShort(outcome)) return;
  const giveUpAt = system.clock.now() + LAST_LINES_MS;
  feed.discardWhen(() => system.clock.now() > giveUpAt);
}

/** The lines of a run, which starts when the loop does. */
export class Lines implements AsyncIterableIterator<string | SourcedLine> {
  readonly #call: Call & { readonly source: LineSource };
  readonly #feed: Feed<string | SourcedLine> = new Feed({
    begin: () => this.#begin(),
    finish: async () => this.#done && check(await this.#done, this.#call),
    leave: () => this.#leave(),
  });
  #job: Job | undefined;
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
    const job = this.#job = new Job(call, new Deadlines(call.plan, call.settings.signal, call.host));
    const { supervision } = job;
    for (const stream of streamsOf(call.source)) {
      const take = feed.push.bind(feed);
      const observer = lineBatches(stream, call.source, call.plan, take, (reason) => supervision.interrupt(reason));
      // The run lasts as long as its loop, so that a deadline or an abort ends both.
      const end: typeof observer.end = (reason, timeMs) => observer.end(reason, timeMs) ?? feed.caughtUp();
      supervision.plumbing[stream].observers.add({ write: observer.write, end });
    }
    this.#done = job.runAlone().then((report) => {
      hurryAlong(feed, report.outcome, call);
      feed.end();
      return this.#report = report;
    });
  }

  async #leave(): Promise<void> {
    this.#job?.supervision.interrupt(STOPPED);
    const report = await this.#done;
    // A loop that is left early asked for the stop, but must hear of a process that survived it.
    if (report?.outcome.termination === "unconfirmed") check(report, this.#call);
  }
}
