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
import type { Plan } from "../plan/plan.ts";
import { ignore } from "../promises.ts";
import type { Verdict } from "../report/report.ts";
import type { AnyResult } from "../report/result.ts";
import type { Outcome } from "../supervise/outcome.ts";
import type { Run } from "../supervise/run.ts";
import { type Call, check, checkStopped, type Invocation, planCall } from "./call.ts";
import { execute, newRuns, type Runs } from "./execute.ts";
import type { CallHooks } from "./supervision.ts";

/** After a timeout or an abort, how long a slow loop is still given the lines that it is behind by. */
export const LAST_LINES_MS = 1000;

export const checkSource = oneOf("stdout", "stderr", "all");

export type LinesCall = Call & { readonly source: LineSource };

export function planLines(invocation: Invocation): LinesCall {
  const { options } = invocation;
  const { source: given = "stdout", ...rest } = isRecord(options) ? options : {};
  const source = checkSource(given, "source");
  const call = planCall({ ...invocation, options: isRecord(options) ? rest : options }, "lines", streamsOf(source));
  return { ...call, source };
}

export function lineObservers(
  source: LineSource,
  plan: Plan,
  take: BatchTaker,
  interrupt: (reason: Interruption) => void,
): Record<StreamName, Observer[]> {
  const observers: Record<StreamName, Observer[]> = { stdout: [], stderr: [] };
  for (const stream of streamsOf(source)) {
    if (stream === "stdout" && plan.feedsNextStage) continue;
    observers[stream].push(observeLines(stream, source, plan, take, interrupt));
  }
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
  #runs: Runs | undefined;
  #done: Promise<Verdict> | undefined;
  #verdict: Verdict | undefined;

  constructor(invocation: Invocation) {
    this.#call = planLines(invocation);
  }

  get result(): AnyResult | undefined {
    return this.#verdict?.result;
  }

  next(): Promise<IteratorResult<string | SourcedLine, undefined>> {
    return this.#feed.next();
  }

  return(): Promise<IteratorResult<string | SourcedLine, undefined>> {
    return this.#feed.return();
  }

  batches(): AsyncIterableIterator<(string | SourcedLine)[]> {
    return this.#feed.batches();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #begin(): void {
    const [call, feed] = [this.#call, this.#feed];
    this.#done = execute(call, this.#runs = newRuns(call), (run) => this.#hooksOf(run)).then((verdict) => {
      discardIfLate(feed, verdict.outcome, call);
      feed.end();
      return this.#verdict = verdict;
    });
  }

  #hooksOf(run: Run): CallHooks {
    const feed = this.#feed;
    const observers = lineObservers(this.#call.source, run.plan, feed.push.bind(feed), (why) => run.interrupt(why));
    // The run lasts as long as its loop, so that a deadline or an abort ends both.
    for (const each of Object.values(observers)) if (each[0]) each.push({ write: ignore, end: () => feed.caughtUp() });
    return { observers };
  }

  async #leave(): Promise<void> {
    this.#runs?.deadlines.interrupt(STOPPED);
    if (this.#done) checkStopped(await this.#done, this.#call);
  }
}
