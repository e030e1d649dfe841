import type { Bytes, Signal, StreamName } from "../../backend.ts";
import type { Child } from "../../child.ts";
import type { Listener } from "../../containment.ts";
import { STOPPED } from "../../fault.ts";
import { textEncoding } from "../../output/characters.ts";
import type { Feed } from "../../output/readers/feed.ts";
import { type LineSource, type SourcedLine, streamsOf } from "../../output/lines/line-batches.ts";
import { byteReader, lineReader } from "../../output/readers/readers.ts";
import { type Reading, Replay } from "../../output/readers/replay.ts";
import { OutputSearch } from "../../output/readers/search.ts";
import { checkBoolean, checkFields, integer, oneOf } from "../../plan/checks.ts";
import { checkText } from "../../plan/command.ts";
import { knownSignal } from "../../plan/plan.ts";
import { checkSignalName, fixInput } from "../../plan/settings.ts";
import { checkSize } from "../../plan/terminal.ts";
import { formatDuration, parseDuration } from "../../plan/units.ts";
import { defer, ignore, optional } from "../../promises.ts";
import { callSiteOf, withStackOf } from "../../report/call-site.ts";
import { describeTail } from "../../report/message.ts";
import { promptOf } from "../../report/prompts/prompts.ts";
import type { Prompt } from "../../report/prompts/question.ts";
import type { Verdict } from "../../report/report.ts";
import type { AnyResult } from "../../report/result.ts";
import { ENDING_BYTES } from "../../stdio/streams.ts";
import type { Stdin } from "../../stdio/stdin.ts";
import type { Terminal } from "../../stdio/terminal.ts";
import type { Usage } from "../../supervise/outcome.ts";
import { Timer } from "../../timer.ts";
import { type Call, check, checkStopped, type Invocation, planCall } from "../call.ts";
import { execute, newRuns, type Runs } from "../execute.ts";
import { checkSource, discardIfLate } from "../lines.ts";
import { OpenPrompt } from "./open-prompt.ts";
import { sharedStderr } from "./shared-stderr.ts";
import { TERMINAL, type TerminalFeed, terminalFeed } from "./terminal-feed.ts";
import { describePattern, timeoutError, toMatcher, WAIT_CHECKS, waitFor } from "./waiting.ts";

export async function start(invocation: Invocation): Promise<ProcessHandle> {
  const call = planCall(invocation, "start");
  const runs = newRuns(call);
  const { stdout, stderr } = runs.last.streams;
  const replay = new Replay({ stdout, stderr: call.stages ? sharedStderr(call, runs) : stderr }, call.plan.encoding);
  const done = execute(call, runs, () => ({ isLive: true }));
  const children = await Promise.all(runs.all.map(({ launched }) => launched));
  if (!children.every((child) => child !== null)) throw (await done).error(call.site);
  return new ProcessHandle(children, call, runs, replay, done);
}

/** The key of a handle's method that lists sockets for the health check. It is no part of the public interface. */
export const LISTENERS: unique symbol = Symbol.for("runleash.listeners");

const OFFSET = integer(0, Infinity);

/** What `start` gives. `RunningProcess` documents it. */
export class ProcessHandle {
  readonly pid: number;
  readonly #children: readonly Child[];
  readonly #call: Call;
  readonly #runs: Runs;
  readonly #replay: Replay;
  readonly #search: OutputSearch;
  readonly #done: Promise<Verdict>;
  readonly #readables: Partial<Record<StreamName, ReadableStream<Bytes>>> = {};
  #writable: WritableStream<Uint8Array> | undefined;
  readonly #prompt: OpenPrompt;
  #isOver = false;

  constructor(children: readonly Child[], call: Call, runs: Runs, replay: Replay, done: Promise<Verdict>) {
    this.pid = (children.at(-1) as Child).pid;
    this.#children = children;
    this.#call = call;
    this.#runs = runs;
    this.#replay = replay;
    this.#search = new OutputSearch(replay, textEncoding(call.plan.encoding));
    this.#prompt = new OpenPrompt(replay, call.plan.secrets);
    this.#done = done.finally(() => this.#isOver = true);
  }

  get running(): boolean {
    return this.#children.some(({ exit, loss }) => exit === null && !(loss && this.#isOver));
  }

  get stdout(): ReadableStream<Bytes> {
    return this.#readables.stdout ??= byteReader(this.#replay, "stdout");
  }

  get stderr(): ReadableStream<Bytes> {
    return this.#readables.stderr ??= byteReader(this.#replay, "stderr");
  }

  get stdin(): WritableStream<Uint8Array> {
    return this.#writable ??= new WritableStream({
      write: (chunk) => this.write(chunk),
      close: () => this.closeStdin(),
      abort: (reason) => this.#runs.first.streams.stdin?.sourceFailed(reason),
    });
  }

  lines(options: unknown = {}): Feed<string | SourcedLine> {
    const { source = "stdout", from = "start" } = checkFields({
      source: checkSource,
      from: oneOf("start", "oldest", "now"),
    }, options);
    this.#seenOf(source, "lines");
    const feed: Feed<string | SourcedLine> = lineReader(this.#replay, source, from, {
      rules: this.#call.plan,
      interrupt: (reason) => this.#runs.last.interrupt(reason),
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
      const stdin = this.#ownStdin();
      const input = fixInput(data, "The data to write");
      const written = stdin.write(input.data, input.bytes);
      this.#prompt.onWrite();
      return optional(written);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async closeStdin(): Promise<void> {
    if (!this.#call.settings.input) await this.#runs.first.streams.stdin?.close();
  }

  closeStdout(): Promise<void> {
    return new Promise((resolve) => {
      this.#seenOf("stdout", "closeStdout");
      resolve(this.#runs.last.streams.closeStdout());
    });
  }

  async waitForOutput(pattern: unknown, options: unknown = {}): Promise<RegExpExecArray> {
    const site = callSiteOf(this.waitForOutput);
    const { source, ...limits } = checkFields({ source: checkSource, ...WAIT_CHECKS }, options);
    const matcher = toMatcher(pattern);
    // Whoever names no source expects stdout to be among what is searched.
    if (!source) this.#seenOf("stdout", "waitForOutput");
    const streams = this.#seenOf(source ?? "all", "waitForOutput");
    limits.signal?.throwIfAborted();

    const found = defer<RegExpExecArray | null>();
    const giveUp = this.#search.find(matcher, streams, found.resolve);
    const match = await waitFor(found.promise, limits, this.#call.host.clock).finally(giveUp);
    if (match && match !== "timeout") return match;

    const { secrets } = this.#call.plan;
    const wanted = describePattern(pattern, secrets);
    const tails = streams.map((stream) => describeTail(stream, this.#replay.lastText(stream, ENDING_BYTES), secrets))
      .join("");
    const error = match
      ? timeoutError(`No output matched ${wanted} within ${formatDuration(limits.timeout ?? 0)}${tails}`)
      : new Error(`The output ended, and none matched ${wanted}${tails}`);
    throw withStackOf(site, error);
  }

  async wait(options: unknown = {}): Promise<AnyResult> {
    const site = callSiteOf(this.wait);
    const limits = checkFields(WAIT_CHECKS, options);
    if (await waitFor(this.#done, limits, this.#call.host.clock) !== "timeout") return (await this.#checked()).result;
    const message = `The process did not end within ${formatDuration(limits.timeout ?? 0)}, and is left running`;
    throw withStackOf(site, timeoutError(message));
  }

  async stop(options: unknown = {}): Promise<AnyResult> {
    const { killDelay } = checkFields({ killDelay: parseDuration }, options);
    const { all, deadlines } = this.#runs;
    // A stop that is under way has its own delay already, so that one is cut short.
    const isStopping = all.some((run) => run.interruption ?? run.lateCancellation);
    const hurry = (): void => all.forEach((run) => run.hurry());
    const timer = new Timer(this.#call.host.clock, isStopping ? killDelay ?? Infinity : Infinity, hurry);
    for (const run of all) run.killDelay = killDelay ?? run.killDelay;
    deadlines.interrupt(STOPPED);
    return checkStopped(await this.#done.finally(() => timer.cancel()), this.#call).result;
  }

  kill(signal: Signal = "SIGKILL"): Promise<void> {
    const known = knownSignal(checkSignalName(signal, "signal"), "signal", this.#call.host.system);
    return Promise.all(this.#runs.all.map((run) => run.kill(known))).then(ignore);
  }

  async usage(): Promise<Usage | null> {
    const { all, deadlines: { budget } } = this.#runs;
    await Promise.all(all.map(({ meter }) => meter?.sampleNow()));
    return budget && Object.freeze(budget.usage);
  }

  async resize(size: unknown): Promise<void> {
    const terminal = this.#ownTerminal();
    await terminal.resize({ ...terminal.size, ...checkSize(size, "size") });
  }

  detectPrompt(): Prompt | null {
    return promptOf(this.#prompt.find());
  }

  async respondToPrompt(options: unknown): Promise<Prompt | null> {
    const { allow, answer } = checkFields({ allow: checkBoolean, answer: checkText }, options ?? {});
    if (allow !== true) throw new TypeError("respondToPrompt answers nothing without allow: true");
    const question = this.#prompt.find();
    if (question) await this.write(this.#prompt.keysFor(question, answer));
    return promptOf(question);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }

  async [LISTENERS](mustBeFresh: boolean): Promise<readonly Listener[] | null> {
    const lists = await Promise.all(this.#runs.all.map((run) => run.listeners(mustBeFresh)));
    const all = lists.flatMap((list) => list ?? []);
    // To each stage of a pipeline, another's socket is a stranger's.
    const isOurs = ({ address, port }: Listener): boolean =>
      all.some((each) => each.owner === "tree" && each.port === port && each.address === address);
    return lists.find(Boolean)?.map((each) => isOurs(each) ? { ...each, owner: "tree" } : each) ?? null;
  }

  [TERMINAL](): TerminalFeed {
    return terminalFeed(this.#ownTerminal(), this.#runs.last, this.#replay);
  }

  #ownTerminal(): Terminal {
    const { terminal } = this.#runs.last;
    if (terminal) return terminal;
    throw new TypeError("This process has no terminal: start it with terminal: true");
  }

  async #checked(): Promise<Verdict> {
    const verdict = await this.#done;
    return (verdict.outcome.interruption?.status === "stopped" ? checkStopped : check)(verdict, this.#call);
  }

  /** Those of a source's streams that come through the host. It throws if there are none. */
  #seenOf(source: LineSource, method: string): StreamName[] {
    const { all, last } = this.#runs;
    const seen = streamsOf(source).filter((stream) =>
      (stream === "stdout" ? [last] : all).some(({ streams }) => streams.seen.has(stream))
    );
    if (seen.length > 0) return seen;
    const why = source === "stderr" && last.plan.mergeStderr
      ? 'it is merged into stdout; use source: "stdout"'
      : 'it is inherited, so it does not come through here; use "tee" to show it and read it too';
    throw new TypeError(`${method} cannot see ${source === "all" ? "the output" : source}: ${why}`);
  }

  #ownStdin(): Stdin {
    const { stdin } = this.#runs.first.streams;
    if (stdin && this.#runs.first.plan.stdin === "pipe" && !this.#call.settings.input) return stdin;
    throw new TypeError('This process takes no writes: start it with stdin: "pipe", and without input');
  }
}
