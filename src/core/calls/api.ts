import type { Bytes, Signal, TerminalSize } from "../backend.ts";
import type { LineOf, LineSource } from "../output/lines/line-batches.ts";
import type { From } from "../output/readers/readers.ts";
import type { Cursor, Reading } from "../output/readers/replay.ts";
import type { Command } from "../plan/command.ts";
import type { FileTarget, Identity, Options, RunnerSettings } from "../plan/options.ts";
import type { Duration } from "../plan/units.ts";
import type { Prompt } from "../report/prompts/question.ts";
import type { CheckedIf, OutputOf, PipelineResult, RunResult } from "../report/result.ts";
import type { Usage } from "../supervise/outcome.ts";

/** The options of every call. */
export interface RunOptions<Encoding extends string = string, Check extends boolean = boolean>
  extends Options<Encoding, RunResult<string | Uint8Array>> {
  /** Throw a `CommandError` when the result is not ok. By default, `true`. */
  readonly check?: Check | undefined;
}

/** The options of `lines` and `linesSync`. */
export interface LinesOptions<Source extends LineSource = "stdout"> extends RunOptions {
  /** Which output to read. By default, `"stdout"`. */
  readonly source?: Source | undefined;
}

/** The defaults of a runner, and what only a runner takes. */
export interface RunnerOptions<Encoding extends string = string, Check extends boolean = boolean>
  extends RunOptions<Encoding, Check>, RunnerSettings {}

/** The options of `startDetached`. Its streams are the null device unless they are files. */
export interface DetachedOptions extends
  Identity,
  Pick<
    RunOptions,
    "cwd" | "env" | "inheritEnv" | "shell" | "preferLocal" | "policy" | "allowBatchFiles" | "tracer" | "secrets"
  > {
  /** Its input. */
  readonly stdin?: "ignore" | { readonly file: string | URL } | undefined;
  /** Where stdout goes. */
  readonly stdout?: "ignore" | Pick<FileTarget, "file" | "append"> | undefined;
  /** Where stderr goes; `"stdout"` merges the two. */
  readonly stderr?: "ignore" | "stdout" | Pick<FileTarget, "file" | "append"> | undefined;
}

/** One command of a pipeline, with options of its own if it needs any. */
export type Stage =
  | Command
  | ({ readonly command: Command } & Pick<RunOptions, "cwd" | "env" | "okCodes" | "argv0" | "terminal">);

/** Commands with each one's stdout as the next one's stdin, for a call that takes them in place of one. */
export interface Pipeline {
  /** The stages, in order. */
  readonly pipeline: readonly Stage[];
}

/** The result of a command, or of a pipeline. */
export type ResultOf<What, Output extends string | Uint8Array> = What extends Pipeline ? PipelineResult<Output>
  : RunResult<Output>;

/** Lines, for one `for await` loop. */
export interface LineReader<Line = string> extends AsyncIterableIterator<Line> {
  /** The same lines, in arrays of those that came together. None is empty. It is the faster way through many. */
  batches(): AsyncIterableIterator<Line[]>;
}

/** The lines of a run, for one `for await` loop. */
export interface LineIterable<Line = string, Result = RunResult> extends LineReader<Line> {
  /** The result, once the loop is over. */
  readonly result: Result | undefined;
}

/** The lines of a run, for one `for … of` loop. */
export interface SyncLineIterable<Line = string> extends IterableIterator<Line> {
  /** The result, once the loop is over. */
  readonly result: RunResult | undefined;
  /** The same lines, in arrays of those that came together. None is empty. */
  batches(): IterableIterator<Line[]>;
}

/** How `waitForOutput` waits. */
export interface WaitOptions {
  /** Which output to search. By default, both streams. */
  readonly source?: LineSource | undefined;
  /** How long to wait. By default, to the end. */
  readonly timeout?: Duration | undefined;
  /** Ends the wait with the signal's reason. */
  readonly signal?: AbortSignal | undefined;
}

/** A process in the background. Its output always drains into bounded buffers, so an unread child never blocks. */
export interface RunningProcess<Output extends string | Uint8Array = string, Result = RunResult<Output>> {
  /** The child's pid, or that of a pipeline's last stage. */
  readonly pid: number;
  /** Whether the child, or any stage, has yet to exit. */
  readonly running: boolean;
  /** Stdout from its first byte. It gives backpressure from its first read, and cancelling it only detaches it. */
  readonly stdout: ReadableStream<Bytes>;
  /** Stderr, on the same terms as `stdout`. */
  readonly stderr: ReadableStream<Bytes>;
  /** The child's input. Aborting it ends the run, so that the child never takes a part for the whole. */
  readonly stdin: WritableStream<Uint8Array>;
  /** Lines, with backpressure from this call on. Leaving the loop only detaches it; a failed run throws at its end. */
  lines<Source extends LineSource = "stdout">(
    options?: { readonly source?: Source | undefined; readonly from?: From | undefined },
  ): LineReader<LineOf<Source>>;
  /** What is new, and what was missed, since the cursor or the start. It consumes nothing. */
  read(cursor?: Cursor): Reading<Output>;
  /** Writes to stdin. Resolves when the pipe has taken it, and rejects when the child no longer reads. */
  write(data: string | Uint8Array): Promise<void>;
  /** Ends the child's input, after what has been written. */
  closeStdin(): Promise<void>;
  /** Stops reading stdout, as `head` does, so that the child's next write gets SIGPIPE. That is then no failure. */
  closeStdout(): Promise<void>;
  /** The next match after the previous one, in plain text, unfinished line included. A rejection stops nothing. */
  waitForOutput(pattern: string | RegExp, options?: WaitOptions): Promise<RegExpExecArray>;
  /** The result, checked as by `run`. Being stopped is no error. A timeout or an abort rejects, and stops nothing. */
  wait(options?: Pick<WaitOptions, "timeout" | "signal">): Promise<Result>;
  /** Stops the tree, and gives the result. It throws only if something survives SIGKILL. */
  stop(options?: Pick<RunOptions, "killDelay">): Promise<Result>;
  /** Sends one signal to the tree, by default SIGKILL. The status is whatever the child then does. */
  kill(signal?: Signal): Promise<void>;
  /** What the tree has used up to now, or `null` without `measure` or a limit on resources. */
  usage(): Promise<Usage | null>;
  /** Changes the size of its terminal. It resolves once the program has been told. */
  resize(size: TerminalSize): Promise<void>;
  /** The question that either stream has ended in since the last write, or `null`. */
  detectPrompt(): Prompt | null;
  /** Answers the open question and gives it, or `null` if there is none. Rejects rather than answer a password prompt. */
  respondToPrompt(options: { readonly allow: true; readonly answer?: string | undefined }): Promise<Prompt | null>;
  /** Stops the tree. */
  [Symbol.asyncDispose](): Promise<void>;
}

/** The calls, with defaults bound. Each works apart from the object too. */
export interface Runner<Default extends string = string, DefaultCheck extends boolean = boolean> {
  /** Runs a command to its end. */
  run<
    Encoding extends string = Default,
    Check extends boolean = DefaultCheck,
    What extends Command | Pipeline = Command,
  >(
    command: What,
    options?: RunOptions<Encoding, Check>,
  ): Promise<CheckedIf<Check, ResultOf<What, OutputOf<Encoding>>>>;
  /** Runs a command, and gives its stdout without the final line ending. */
  text(command: Command | Pipeline, options?: RunOptions): Promise<string>;
  /** Runs a command as its lines are read. */
  lines<Source extends LineSource = "stdout", What extends Command | Pipeline = Command>(
    command: What,
    options?: LinesOptions<Source>,
  ): LineIterable<LineOf<Source>, ResultOf<What, string>>;
  /** Starts a command in the background. */
  start<Encoding extends string = Default, What extends Command | Pipeline = Command>(
    command: What,
    options?: RunOptions<Encoding>,
  ): Promise<RunningProcess<OutputOf<Encoding>, ResultOf<What, OutputOf<Encoding>>>>;
  /** Runs commands with each one's stdout as the next one's stdin. */
  pipeline<Encoding extends string = Default, Check extends boolean = DefaultCheck>(
    stages: readonly Stage[],
    options?: RunOptions<Encoding, Check>,
  ): Promise<CheckedIf<Check, PipelineResult<OutputOf<Encoding>>>>;
  /** `run`, blocking. */
  runSync<Encoding extends string = Default, Check extends boolean = DefaultCheck>(
    command: Command,
    options?: RunOptions<Encoding, Check>,
  ): CheckedIf<Check, RunResult<OutputOf<Encoding>>>;
  /** `text`, blocking. */
  textSync(command: Command, options?: RunOptions): string;
  /** `lines`, blocking. */
  linesSync<Source extends LineSource = "stdout">(
    command: Command,
    options?: LinesOptions<Source>,
  ): SyncLineIterable<LineOf<Source>>;
  /** Starts a program that is meant to outlive the host. Nothing supervises it, and closing the runner leaves it be. */
  startDetached(command: Command, options?: DetachedOptions): Promise<{ readonly pid: number }>;
  /** The path of the executable that a command of this name would run, or `null`. */
  which(name: string, options?: Pick<RunOptions, "cwd" | "env" | "inheritEnv" | "preferLocal">): string | null;
  /** Stops the runner's live runs and adopted leftovers, and resolves when they are gone. Later calls are refused. */
  close(): Promise<void>;
  /** Closes the runner. */
  [Symbol.asyncDispose](): Promise<void>;
}
