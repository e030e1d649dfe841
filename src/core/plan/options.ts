import type { Bytes, Clock, Environment, Signal, SpawnBackend, TerminalSize } from "../backend.ts";
import type { Containment } from "../containment.ts";
import type { Duration, Size } from "./units.ts";

/** What happens past `outputLimit`: stop the tree, or drain on and keep the head, the tail or both ends. */
export type Overflow = "kill" | "head" | "tail" | "ends";

/**
 * - `"stop"` stops them, but for daemons and what is plainly meant to stay, such as a job under nohup.
 * - `"stop-all"` stops those too.
 * - `"keep"` lets them live, even past the host.
 * - `"adopt"` does not wait for them, and lets them live until the runner is closed or the host dies.
 */
export type LeftoverPolicy = "stop" | "stop-all" | "keep" | "adopt";

/** Bytes for a child's stdin. Text is sent as UTF-8. */
export type Input = string | Uint8Array | ReadableStream<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

/** A file that receives an output stream. It is opened only once lookup and policy have passed. */
export interface FileTarget {
  /** A path from the host's working directory, or a file URL. */
  readonly file: string | URL;
  /** Add to the file instead of emptying it. */
  readonly append?: boolean | undefined;
  /** The most to write. More ends the run, unless `overflow` was given as something other than `"kill"`. */
  readonly limit?: Size | undefined;
  /** Keep the output in the result too. */
  readonly capture?: boolean | undefined;
}

/** The part of a Node `Writable` that is used. */
export interface NodeWritable {
  /** Writes a chunk, and calls back once it is handled. */
  write(chunk: Uint8Array, callback: (error?: Error | null) => void): unknown;
  /** Listens for one event. */
  once(event: "error" | "close", listener: () => void): unknown;
  /** Stops listening. */
  off?(event: "close", listener: () => void): unknown;
}

/** A web or Node stream. It is given bytes, and is left open. */
export type OutputStream = WritableStream<Bytes> | NodeWritable;

/** Where output goes. `"tee"` captures it and shows it on the host's own stream. */
export type OutputTarget = "capture" | "tee" | "inherit" | "ignore" | FileTarget | OutputStream;

/** The encodings of Node's `Buffer` that are no labels of `TextDecoder`. */
export type NotAnEncoding = "buffer" | "hex" | "base64" | "base64url" | "binary" | "ucs2";

/** Who a child is to be, where that is not the default. */
export interface Identity {
  /** The name that the program is told it has. By default, the path that was found. */
  readonly argv0?: string | undefined;
  /** The user to run it as. */
  readonly uid?: number | undefined;
  /** The group to run it as. */
  readonly gid?: number | undefined;
}

/** A resolved request, as a policy function sees it. */
export interface PolicyRequest extends Identity {
  /** The argv as it was given. */
  readonly command: readonly string[];
  /** The path that was found for `command[0]`. */
  readonly executable: string;
  /** The absolute working directory. */
  readonly cwd: string;
  /** The child's environment. */
  readonly env: Environment;
}

/** Lists that a command must pass. An empty `allow` or list of roots admits nothing. */
export interface PolicyRules {
  /** Paths, and names: a name admits only what the host's own `PATH` gives for it. */
  readonly allow?: readonly (string | URL)[] | undefined;
  /** Paths and names to refuse, by the given and the real file name. It wins over `allow`. */
  readonly block?: readonly (string | URL)[] | undefined;
  /** Folders that must hold the executable's real path. */
  readonly executableRoots?: readonly (string | URL)[] | undefined;
  /** Folders that must hold the working directory's real path. */
  readonly cwdRoots?: readonly (string | URL)[] | undefined;
}

/** What may run: lists, or a function that admits a request by returning exactly `true`. */
export type Policy = PolicyRules | ((request: PolicyRequest) => boolean);

/** What a tracer is told before a launch. Secrets are already masked. */
export interface Trace extends Identity {
  /** The argv. */
  readonly command: readonly string[];
  /** The absolute working directory. */
  readonly cwd: string;
  /** The child's environment. */
  readonly env: Environment;
  /** The host's environment. */
  readonly hostEnv: Environment;
}

/** Why an output monitor gets no more: the stream ended, something failed, or a writer outstayed the drain. */
export type DisableReason = "eof" | "error" | "drain-timeout";

/** Sees one output stream as bytes. One that throws is switched off, and reported in `monitorFailures`. */
export interface OutputMonitor {
  /** What to call it in a failure. */
  readonly name?: string | undefined;
  /** Takes a chunk and its time since the launch. A returned promise is backpressure. */
  process(chunk: Bytes, timeMs: number): unknown;
  /** Called once, last. The call waits for a returned promise. */
  onDisable?(reason: DisableReason, timeMs: number): unknown;
  /** For a monitor with state: gives a fresh one for each stream of each run, which is used in its place. */
  fork?(): OutputMonitor;
}

/** Looks at the running child at intervals. One that throws is switched off, and reported in `monitorFailures`. */
export interface ProcessMonitor<Result = unknown> {
  /** What to call it in a failure. */
  readonly name?: string | undefined;
  /** The time between calls of `observe`. */
  readonly period: Duration;
  /** Called once the child has started. */
  onStart?(pid: number, command: readonly string[]): unknown;
  /** Called each period while the child runs, except while its last promise is pending. */
  observe(pid: number): unknown;
  /** Called with the result, if the child started. */
  onEnd?(result: Result): unknown;
}

/** The options of every call. `undefined` keeps the default. */
export interface Options<Encoding extends string = string, Result = unknown> extends Identity {
  /** The working directory. By default, the host's. */
  readonly cwd?: string | URL | undefined;
  /** Variables laid over the base. `undefined` or `null` removes a name. */
  readonly env?: Readonly<Record<string, string | number | null | undefined>> | undefined;
  /** The base: the host's current variables (the default), none, or the listed ones. */
  readonly inheritEnv?: boolean | readonly string[] | undefined;
  /** Run a string command in the platform's shell, or in the given one. */
  readonly shell?: boolean | string | undefined;
  /** Search `node_modules/.bin`, upwards from `cwd`, before `PATH`. */
  readonly preferLocal?: boolean | undefined;

  /** Written to stdin, which is then closed. Text and bytes are fixed at the call. */
  readonly input?: Input | undefined;
  /** Larger input is refused, or ends the run if it is a stream. */
  readonly inputLimit?: Size | undefined;
  /** For whichever of `stdin`, `stdout` and `stderr` is not given. */
  readonly stdio?: "inherit" | "ignore" | undefined;
  /** By default the null device, or a pipe for `start`. */
  readonly stdin?: "ignore" | "inherit" | "pipe" | { readonly file: string | URL } | undefined;
  /** Let the child use the host's terminal, whatever its stdin is. By default, only if it inherits that as stdin. */
  readonly interactive?: boolean | undefined;
  /** Give the child a terminal of its own. It is 80 by 24, or the host's size when the output is shown there. */
  readonly terminal?: boolean | { readonly [Part in keyof TerminalSize]?: number | undefined } | undefined;
  /** Where stdout goes. By default, `"capture"`. */
  readonly stdout?: OutputTarget | undefined;
  /** Where stderr goes. By default, `"capture"`; `"stdout"` merges the two. */
  readonly stderr?: OutputTarget | "stdout" | undefined;
  /** A `TextDecoder` label, or `"bytes"`. By default, `"utf-8"`. */
  readonly encoding?: Exclude<Encoding, NotAnEncoding> | undefined;
  /** Bytes kept for each stream. By default 64 MiB; 8 MiB for `start`, and 64 KiB of what `lines` hands out. */
  readonly outputLimit?: Size | { readonly stdout?: Size | undefined; readonly stderr?: Size | undefined } | undefined;
  /** What happens past the limit. By default `"kill"`, or `"tail"` for `start`, `lines` and `"tee"`. */
  readonly overflow?: Overflow | undefined;
  /** Called for each line of stdout while capture goes on. A returned promise is backpressure. */
  readonly onStdout?: ((line: string) => unknown) | undefined;
  /** Called for each line of stderr while capture goes on. A returned promise is backpressure. */
  readonly onStderr?: ((line: string) => unknown) | undefined;
  /** A longer line ends the run, wherever lines are read. By default, 64 MiB. */
  readonly lineLimit?: Size | undefined;
  /** Also end lines at a lone carriage return, for progress bars. */
  readonly splitOnCR?: boolean | undefined;

  /** Wall time from the launch. By default there is none. */
  readonly timeout?: Duration | undefined;
  /** Time without output, not counting time that a reader holds the child up. */
  readonly idleTimeout?: Duration | undefined;
  /** Cancels the run. If it is already aborted, nothing starts. */
  readonly signal?: AbortSignal | undefined;
  /** SIGINT and SIGTERM to the host abort this run, and the host lives on. A second one skips to SIGKILL. */
  readonly hostSignals?: boolean | undefined;
  /** The signal that asks the tree to end. By default, `"SIGTERM"`. */
  readonly killSignal?: Signal | undefined;
  /** The wait between `killSignal` and SIGKILL. By default, 5 s. */
  readonly killDelay?: Duration | undefined;
  /** The wait for proof after SIGKILL. By default, 5 s. */
  readonly killTimeout?: Duration | undefined;
  /** After the child exits, how long its descendants get to finish and close the pipes. By default, 2 s. */
  readonly drainTimeout?: Duration | undefined;
  /** What becomes of the processes that are left after a natural exit. By default, `"stop"`. */
  readonly leftovers?: LeftoverPolicy | undefined;
  /** Names of programs that are never signalled, nor their descendants, unless one is the command itself. */
  readonly spare?: readonly string[] | undefined;
  /** How far a stop reaches. By default, `"tree"`. */
  readonly containment?: Containment | undefined;

  /** Fill `usage` with what the whole tree used. Each of the limits below does so too. */
  readonly measure?: boolean | undefined;
  /** The most user and system time of the whole tree, ended members included. */
  readonly cpuLimit?: Duration | undefined;
  /** The most resident memory of the whole tree. Shared pages count once. */
  readonly memoryLimit?: Size | undefined;
  /** The most processes at once, the child included. Threads do not count. */
  readonly processLimit?: number | undefined;

  /** Throw a `CommandError` when the result is not ok. By default, `true`. */
  readonly check?: boolean | undefined;
  /** The exit codes that count as success. By default, `[0]`. */
  readonly okCodes?: readonly number[] | undefined;
  /** What may run. A call's policy applies as well as its runner's. */
  readonly policy?: Policy | undefined;
  /** Windows: let `.bat` and `.cmd` files run, with arguments that `cmd.exe` would not act on. */
  readonly allowBatchFiles?: boolean | undefined;

  /** Monitors of stdout. */
  readonly stdoutMonitors?: readonly OutputMonitor[] | undefined;
  /** Monitors of stderr. */
  readonly stderrMonitors?: readonly OutputMonitor[] | undefined;
  /** Monitors of the child itself. */
  readonly processMonitors?: readonly ProcessMonitor<Result>[] | undefined;
  /** Called before the launch. If it throws, nothing starts. */
  readonly tracer?: ((trace: Trace) => unknown) | undefined;
  /** Strings to mask in output, results, errors and traces. Empty entries are skipped. */
  readonly secrets?: readonly (string | null | undefined)[] | undefined;
}

/** What only `createRunner` takes. */
export interface RunnerSettings {
  /** Starts the processes. By default, the running runtime's own. */
  readonly backend?: SpawnBackend | undefined;
  /** The source of time for deadlines. */
  readonly clock?: Clock | undefined;
  /** How many calls of `run`, `text` and `pipeline` may be under way at once. The rest wait their turn. */
  readonly concurrency?: number | undefined;
}
