import type { Signal, StreamName } from "../backend.ts";
import type { Child } from "../child.ts";
import type { Listener } from "../containment.ts";
import { show, STOPPED } from "../fault.ts";
import { decode, textEncoding } from "../output/characters.ts";
import type { Feed } from "../output/readers/feed.ts";
import { type SourcedLine, streamsOf } from "../output/lines/line-batches.ts";
import { plainText } from "../output/plain-text.ts";
import { maskText } from "../output/secrets.ts";
import { byteReader, lineReader } from "../output/readers/readers.ts";
import { type Cursor, type Reading, Replay } from "../output/readers/replay.ts";
import { OutputSearch } from "../output/readers/search.ts";
import { checkAbortSignal, checkBoolean, checkFields, integer, oneOf, wrong } from "../plan/checks.ts";
import { checkText } from "../plan/command.ts";
import { knownSignal } from "../plan/plan.ts";
import { checkSignalName, toBytes } from "../plan/settings.ts";
import { formatDuration, parseTimeout } from "../plan/units.ts";
import { defer, ignore, optional } from "../promises.ts";
import { describeTail } from "../report/message.ts";
import { type Prompt, readPrompt } from "../report/prompts.ts";
import type { Report } from "../report/report.ts";
import type { AnyResult } from "../report/result.ts";
import { onAbort } from "../supervise/cancellation.ts";
import { ENDING_BYTES } from "../stdio/streams.ts";
import type { Stdin } from "../stdio/stdin.ts";
import type { Run } from "../supervise/run.ts";
import { Timer } from "../timer.ts";
import { type Call, check, checkStopped, type Context, planCall } from "./call.ts";
import { execute, newRun } from "./execute.ts";
import { checkSource, discardIfLate } from "./lines.ts";

export async function start(context: Context, command: unknown, options: unknown): Promise<ProcessHandle> {
  const call = planCall(context, "start", command, options);
  const run = newRun(call);
  const replay = new Replay(run.streams, call.plan.encoding);
  const done = execute(call, run, { isLive: true });
  const child = await run.launched;
  if (!child) throw (await done).error(call.site);
  return new ProcessHandle(child, call, run, replay, done);
}

/** The key of a handle's method that lists sockets for the health check. It is no part of the public interface. */
export const LISTENERS: unique symbol = Symbol.for("runleash.listeners");

const OFFSET = integer(0, Infinity);

/** What `start` gives. `RunningProcess` documents it. */
export class ProcessHandle {
  readonly pid: number;
  readonly #child: Child;
  readonly #call: Call;
  readonly #run: Run;
  readonly #replay: Replay;
  readonly #search: OutputSearch;
  readonly #done: Promise<Report>;
  readonly #readables: Partial<Record<StreamName, ReadableStream<Uint8Array>>> = {};
  #writable: WritableStream<Uint8Array> | undefined;
  /** Where the streams stood at the last write. What was asked before that has had its answer. */
  #answeredUpTo: Cursor = { stdout: 0, stderr: 0 };
  #isOver = false;

  constructor(child: Child, call: Call, run: Run, replay: Replay, done: Promise<Report>) {
    this.pid = child.pid;
    this.#child = child;
    this.#call = call;
    this.#run = run;
    this.#replay = replay;
    this.#search = new OutputSearch(replay, textEncoding(call.plan.encoding));
    this.#done = done.finally(() => this.#isOver = true);
  }

  get running(): boolean {
    return this.#child.exit === null && !(this.#child.loss && this.#isOver);
  }

  get stdout(): ReadableStream<Uint8Array> {
    return this.#readables.stdout ??= byteReader(this.#replay, "stdout");
  }

  get stderr(): ReadableStream<Uint8Array> {
    return this.#readables.stderr ??= byteReader(this.#replay, "stderr");
  }

  get stdin(): WritableStream<Uint8Array> {
    return this.#writable ??= new WritableStream({
      write: (chunk) => this.write(chunk),
      close: () => this.closeStdin(),
      abort: (reason) => this.#run.streams.stdin?.sourceFailed(reason),
    });
  }

  lines(options: unknown = {}): AsyncIterableIterator<string | SourcedLine> {
    const { source = "stdout", from = "start" } = checkFields({
      source: checkSource,
      from: oneOf("start", "oldest", "now"),
    }, options);
    const feed: Feed<string | SourcedLine> = lineReader(this.#replay, source, from, {
      rules: this.#call.plan,
      interrupt: (reason) => this.#run.interrupt(reason),
      finished: () => this.#checked(),
    });
    // A reader that comes after the end is given all that was kept, however slow it is.
    if (!this.#isOver) void this.#done.then(({ outcome }) => discardIfLate(feed, outcome, this.#call));
    return feed;
  }

  read(cursor?: unknown): Reading<string | Uint8Array> {
    const { stdout = 0, stderr = 0 } = checkFields({ stdout: OFFSET, stderr: OFFSET }, cursor ?? {}, "cursor");
    return this.#replay.read({ stdout, stderr });
  }

  write(data: unknown): Promise<void> {
    try {
      const written = this.#ownStdin().write(toBytes(data, "The data to write"));
      this.#answeredUpTo = this.#replay.end;
      return optional(written);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async closeStdin(): Promise<void> {
    if (!this.#call.settings.input) await this.#run.streams.stdin?.close();
  }

  async waitForOutput(pattern: unknown, options: unknown = {}): Promise<RegExpExecArray> {
    const checks = { source: checkSource, timeout: parseTimeout, signal: checkAbortSignal };
    const { source = "all", timeout = Infinity, signal } = checkFields(checks, options);
    const expression = toExpression(pattern);
    signal?.throwIfAborted();

    const ended = defer<RegExpExecArray | null | "timeout">();
    const giveUp = this.#search.find(expression, streamsOf(source), ended.resolve);
    const timer = new Timer(this.#call.host.clock, timeout, () => ended.resolve("timeout"));
    const stopListening = signal ? onAbort(signal, ended.reject) : ignore;
    const match = await ended.promise.finally(() => {
      giveUp();
      timer.cancel();
      stopListening();
    });
    if (match && match !== "timeout") return match;

    const { secrets } = this.#call.plan;
    const wanted = typeof pattern === "string" ? show(maskText(pattern, secrets)) : maskText(String(pattern), secrets);
    const what = match
      ? `No output matched ${wanted} within ${formatDuration(timeout)}`
      : `The output ended, and none matched ${wanted}`;
    const tails = streamsOf(source).map((stream) => describeTail(stream, this.#endOf(stream, 0), secrets));
    throw Object.assign(new Error(what + tails.join("")), match ? { name: "TimeoutError" } : {});
  }

  async wait(): Promise<AnyResult> {
    return (await this.#checked()).result;
  }

  async stop(): Promise<AnyResult> {
    this.#run.interrupt(STOPPED);
    return checkStopped(await this.#done, this.#call).result;
  }

  kill(signal: Signal = "SIGKILL"): Promise<void> {
    return this.#run.kill(knownSignal(checkSignalName(signal, "signal"), "signal", this.#call.host.system));
  }

  detectPrompt(): Prompt | null {
    return this.#openQuestion()?.prompt ?? null;
  }

  async respondToPrompt(options: unknown): Promise<Prompt | null> {
    const { allow, answer } = checkFields({ allow: checkBoolean, answer: checkText }, options ?? {});
    if (allow !== true) throw new TypeError("respondToPrompt answers nothing without allow: true");
    const question = this.#openQuestion();
    if (!question) return null;
    const { type, text } = question.prompt;
    if (type === "password") throw new Error(`respondToPrompt never answers a password prompt: ${show(text)}`);
    const reply = answer?.replace(/\r?\n$/, "") ?? question.answer;
    if (reply === null) throw new Error(`This ${type} prompt needs an explicit answer: ${show(text)}`);
    // A second line would answer a question that nobody has seen.
    if (/[\r\n]/.test(reply)) throw new TypeError("answer must be one line");
    await this.write(`${reply}\n`);
    return question.prompt;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }

  [LISTENERS](mustBeFresh: boolean): Promise<readonly Listener[] | null> {
    return this.#run.listeners(mustBeFresh);
  }

  async #checked(): Promise<Report> {
    const report = await this.#done;
    return (report.outcome.interruption?.status === "stopped" ? checkStopped : check)(report, this.#call);
  }

  #ownStdin(): Stdin {
    const { stdin } = this.#run.streams;
    if (stdin && !this.#call.settings.input) return stdin;
    throw new TypeError('This process takes no writes: start it with stdin: "pipe", and without input');
  }

  #endOf(stream: StreamName, after: number): string {
    const store = this.#replay.store(stream);
    return decode(
      store.last(Math.min(ENDING_BYTES, store.seen - after)),
      textEncoding(this.#call.plan.encoding),
      true,
    );
  }

  #openQuestion(): ReturnType<typeof readPrompt> {
    const questions = this.#replay.byRecency.map((stream) =>
      readPrompt(maskText(plainText(this.#endOf(stream, this.#answeredUpTo[stream])), this.#call.plan.secrets))
    );
    return questions.find((question) => question?.prompt.type === "password") ?? questions.find(Boolean) ?? null;
  }
}

/** A pattern with no state: the flags `g` and `y` would make it remember where it last matched. */
function toExpression(pattern: unknown): RegExp {
  if (pattern instanceof RegExp) return new RegExp(pattern.source, pattern.flags.replace(/[gy]/g, ""));
  if (typeof pattern !== "string" || pattern === "") {
    wrong("pattern", "a RegExp, or a string that is not empty", pattern);
  }
  return new RegExp(pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
}
