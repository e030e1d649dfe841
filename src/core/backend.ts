/** Environment variables by name. */
export type Environment = Readonly<Record<string, string>>;

/** The name of a signal, such as `"SIGTERM"`. A real-time signal has a number for a name. */
export type Signal = `SIG${
  | ("ABRT" | "ALRM" | "BREAK" | "BUS" | "CHLD" | "CONT" | "EMT" | "FPE" | "HUP" | "ILL" | "INFO" | "INT" | "IO")
  | ("IOT" | "KILL" | "LOST" | "PIPE" | "POLL" | "PROF" | "PWR" | "QUIT" | "SEGV" | "STKFLT" | "STOP" | "SYS" | "TERM")
  | ("THR" | "TRAP" | "TSTP" | "TTIN" | "TTOU" | "UNUSED" | "URG" | "USR1" | "USR2" | "VTALRM" | "WINCH" | "XCPU")
  | ("XFSZ" | number)}`;

/** Bytes that `Response` and `Blob` take. It is `Uint8Array<ArrayBuffer>`, in a form that every TypeScript reads. */
export type Bytes = ReturnType<Uint8Array["slice"]>;

/** An option that holds only if a backend declares it. */
export type Capability = "argv0" | "uid" | "gid" | "terminal";

/** The size of a terminal, in characters. */
export interface TerminalSize {
  /** Its width. */
  readonly columns: number;
  /** Its height. */
  readonly rows: number;
}

/** One of a child's two output streams. */
export type StreamName = "stdout" | "stderr";

/** Where one of a child's standard streams leads: the null device, the host's own, a new pipe, or a descriptor. */
export type Stdio = "ignore" | "inherit" | "pipe" | { readonly fd: number };

/** Everything that a backend needs to start one process. */
export interface SpawnRequest {
  /** The executable. For a `local` backend it is an absolute path wherever the host may look one up. */
  readonly file: string;
  /** The arguments after the executable. */
  readonly args: readonly string[];
  /** The name that the program is told it has, if not `file`. */
  readonly argv0?: string | undefined;
  /** The user to run it as. */
  readonly uid?: number | undefined;
  /** The group to run it as. */
  readonly gid?: number | undefined;
  /** The absolute working directory. */
  readonly cwd: string;
  /** The child's whole environment, unless `extendEnv` is set. */
  readonly env: Environment;
  /** The host may not read its own variables, so `env` is to be laid over them. */
  readonly extendEnv: boolean;
  /** The child's input. */
  readonly stdin: Stdio;
  /** How much will be written to a piped stdin, where that is known. */
  readonly inputBytes?: number | undefined;
  /** The child's output. */
  readonly stdout: Stdio;
  /** `"stdout"` asks to share stdout's pipe. A backend that cannot do so gives a `stderr` of its own. */
  readonly stderr: Stdio | "stdout";
  /**
   * Give the child a new terminal of this size, as its controlling terminal and all three streams. The process's
   * `stdin` types on it, closing that types the EOF key, and its `stdout` is all that the terminal shows.
   */
  readonly terminal?: TerminalSize | undefined;
  /** Further descriptors of the host's, which the child is to have under the same numbers. */
  readonly descriptors?: readonly number[] | undefined;
  /** Start the child in a session of its own. */
  readonly detached: boolean;
  /** A number for the child to carry where no descendant can lose it. A backend that does so sets `isMarked`. */
  readonly mark?: string | undefined;
  /** The tree is to be measured, so a `reaper` is welcome. */
  readonly isMeasured?: boolean | undefined;
  /** Windows: `args` are already quoted, and go on the command line as they are. */
  readonly verbatimArguments: boolean;
}

/** How a process ended. One of the two is `null`. */
export interface Exit {
  /** The exit code. */
  readonly code: number | null;
  /** The signal that ended it. */
  readonly signal: Signal | null;
}

/** Output of a child, for backends that can do better than a `ReadableStream`. */
export interface ByteSource {
  /**
   * Hands each chunk to `accept` and resolves at the end of the stream. A chunk is valid only during that call.
   * When `accept` returns a promise, nothing more is read until it settles.
   */
  pump(accept: (chunk: Uint8Array) => void | Promise<void>): Promise<void>;
  /** For a source that polls: output is due, so it should look now, and often for a while. */
  expectOutput?(): void;
  /** Stops reading and lets go of the pipe. */
  cancel(): void;
}

/** Input of a child. */
export interface ByteSink {
  /**
   * Resolves when the child's pipe has taken the chunk, and rejects with the code `EPIPE` when nobody reads it any more.
   * Any other error fails the run, unless the process has exited.
   */
  write(chunk: Uint8Array): Promise<void>;
  /** Ends the input. It is called once, when no write is pending. */
  close(): void;
  /** Lets go of the pipe, even in the middle of a write. */
  abort(): void;
}

/** A parent for one child, which also adopts the child's orphans. So it has the system's own count for all that ended. */
export interface Reaper {
  /** Its pid, or `null` once it has ended. It ends with the last of the tree. */
  readonly pid: number | null;
  /** Resolves when it has ended. */
  readonly ended: Promise<unknown>;
  /** Its count, once the child has exited. While orphans live on, `exited` resolves only when this is called. */
  read():
    | { readonly exit: Exit; readonly wallMs: number; readonly cpuMs: number; readonly largestMemory: number }
    | null;
  /** Ends it, and lets its orphans be. */
  dismiss(): void;
}

/** A process that a backend has started. */
export interface SpawnedProcess {
  /** Its pid. It is only reported, never signalled, unless the backend is `local`. */
  readonly pid: number;
  /** Present when `"pipe"` was asked for. */
  readonly stdin?: ByteSink | undefined;
  /** Present when `"pipe"` was asked for. */
  readonly stdout?: ByteSource | ReadableStream<Uint8Array> | undefined;
  /** Present when `"pipe"` was asked for, or `"stdout"` could not be honoured. */
  readonly stderr?: ByteSource | ReadableStream<Uint8Array> | undefined;
  /** Resolves when the process ends, whatever its pipes do. Rejects if the backend loses track of it. */
  readonly exited: Promise<Exit>;
  /** It has the request's `mark` as the value of a soft limit. */
  readonly isMarked?: boolean | undefined;
  /** The named pipes that its output comes through, by which another process can take over the reading. */
  readonly pipePaths?: readonly string[] | undefined;
  /** Its parent, where a local backend gives it one for `isMeasured`. */
  readonly reaper?: Reaper | undefined;
  /** How long ago it started, where that may be well before `spawn` gave it. */
  ageMs?(): number;
  /** Signals this one process. It is not called once `exited` has resolved. */
  kill(signal: Signal): void;
  /** Changes the size of its terminal. It is not called again until a returned promise has settled. */
  resize?(size: TerminalSize): void | Promise<void>;
  /** Stops the process from keeping the host alive. It is called when one survives SIGKILL. */
  unref?(): void;
}

/** Starts processes, and nothing else: deadlines, limits and escalation are the supervisor's. */
export interface SpawnBackend {
  /**
   * Declares that children are processes of this machine, started as requested. Only then is the executable looked
   * up here, and only then does a pid reach a real signal or the guardian.
   * @default false
   */
  readonly local?: boolean;
  /** The optional parts of a request that it honours. A run that needs another is refused. */
  readonly capabilities?: readonly Capability[];
  /**
   * Starts one process, or throws an error whose `code` is the system's (`ENOENT`, `EACCES`).
   * The code `ELOST` says that the process may have started all the same, and `ENOTTY` that no terminal can be had.
   */
  spawn(request: SpawnRequest): SpawnedProcess | Promise<SpawnedProcess>;
  /** Opens a pipe to join two children, or gives `null`: their bytes are then relayed. The caller closes both ends. */
  openPipe?(): Promise<{ readonly read: number; readonly write: number } | null>;
}

/** The source of time for deadlines and durations. */
export interface Clock {
  /** Milliseconds on a clock that never goes back. */
  now(): number;
  /** Calls back after `ms`, which is a second at most. Returns a function that cancels the call. */
  schedule(callback: () => void, ms: number): () => void;
}
