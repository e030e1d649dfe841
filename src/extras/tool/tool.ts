import path from "node:path";
import type { StreamName } from "../../core/backend.ts";
import type { Runner, RunnerOptions } from "../../core/calls/api.ts";
import { messageOf } from "../../core/fault.ts";
import { textMonitor } from "../../core/output/monitors/sinks.ts";
import { maskText } from "../../core/output/secrets/masker.ts";
import { checkBoolean, checkName, isRecord, listOf, wrong } from "../../core/plan/checks.ts";
import type { LeftoverPolicy } from "../../core/plan/options.ts";
import { readSettings, type Settings } from "../../core/plan/settings.ts";
import { formatDuration, parseTimeout } from "../../core/plan/units.ts";
import { CommandError } from "../../core/report/errors.ts";
import type { RunResult } from "../../core/report/result.ts";
import type { Stall } from "../../core/report/prompts/stalls.ts";
import { exitCodeOf } from "../exit-code.ts";
import { type Allowance, readInput, schemaFor, type ToolInput, type ToolSchema } from "./input.ts";
import { Transcript } from "./transcript.ts";

/** What the host decides. `timeout` is the model's ceiling; the rest are defaults as for `createRunner`. */
export interface ToolOptions extends Omit<RunnerOptions, "check" | "okCodes" | "input"> {
  /** By default, `"run_command"`. */
  readonly name?: string | undefined;
  /** By default, one that states the limits in force. */
  readonly description?: string | undefined;
  /** Let the model ask for a shell. Only a `policy` restricts what runs: `sh -c` is a command like any other. */
  readonly allowShell?: boolean | undefined;
  /** Let the model set the listed variables, or any. */
  readonly allowEnv?: boolean | readonly string[] | undefined;
}

/** What a model gets back. */
export type ToolOutput = {
  /** `success` says that the process completed, whatever its code. */
  readonly status: "success" | "timeout" | "not_found" | "runtime_error";
  /** Plain text, with a mark where bytes were cut. */
  readonly stdout: string;
  /** Plain text, with a mark where bytes were cut. */
  readonly stderr: string;
  /** The code, 128+n for a signal, 127 for `not_found`, or `null`. */
  readonly exit_code: number | null;
  /** Why the status is not `success`. */
  readonly error?: string;
  /** The bytes of plain text that were cut from each stream, if any were. */
  readonly truncated?: { readonly stdout: number; readonly stderr: number };
  /** What the command seems to have been waiting for. */
  readonly stall?: Stall;
  /** Present when the command left background jobs, which were stopped. */
  readonly leftovers?: "stopped";
};

/** What a framework passes beside the input. Frameworks differ on the signal's name. */
export interface ToolContext {
  /** Cancels the command. */
  readonly signal?: AbortSignal | undefined;
  /** The same. */
  readonly abortSignal?: AbortSignal | undefined;
}

/** A tool in the shape that agent frameworks take. */
export interface SubprocessTool {
  /** The tool's name. */
  readonly name: string;
  /** What to tell the model about it. */
  readonly description: string;
  /** The input's JSON Schema. Fields that are not allowed are left out. */
  readonly inputSchema: ToolSchema;
  /** Checks the input, and runs the command. It never throws. */
  execute(input: ToolInput | unknown, context?: ToolContext): Promise<ToolOutput>;
}

const OUTPUT_LIMIT = 32 * 1024;

const FATE_OF_JOBS: Readonly<Record<LeftoverPolicy, string>> = {
  "stop-all": "Background jobs are stopped when it ends.",
  "stop": "Background jobs are stopped when it ends, but for daemons and jobs under nohup.",
  "keep": "Background jobs keep running after it ends.",
  "adopt": "Background jobs keep running after it ends, for as long as this tool's host does.",
};

/** Enough for programs to be found and to run, and nothing that tends to hold a credential. */
const MINIMAL_ENV = ["PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR"];
const WINDOWS_ENV = [
  "PATHEXT",
  "SystemRoot",
  "SystemDrive",
  "ComSpec",
  "TEMP",
  "TMP",
  "USERPROFILE",
  "APPDATA",
  "LOCALAPPDATA",
];

export function makeTool(createRunner: (defaults: RunnerOptions) => Runner, options: ToolOptions): SubprocessTool {
  if (!isRecord(options as unknown)) wrong("The options", "an object", options);
  const {
    name = "run_command",
    description,
    allowShell = false,
    allowEnv = false,
    timeout = "2 min",
    shell,
    ...defaults
  } = options;
  const allowance: Allowance = {
    shell: checkBoolean(allowShell, "allowShell"),
    env: typeof allowEnv === "boolean" ? allowEnv : listOf(checkName)(allowEnv, "allowEnv"),
    timeoutMs: parseTimeout(timeout, "timeout"),
  };
  if (shell && !allowShell) {
    throw new TypeError("shell only chooses the shell; to let the model use it, set allowShell: true");
  }
  const { backend, clock, concurrency, ...callDefaults } = defaults;
  const settings = readSettings(callDefaults);
  const { cwd: home = ".", encoding, secrets = [], outputLimit, overflow = "ends", leftovers = "stop-all" } = settings;
  if (encoding === "bytes") wrong("encoding", "a text encoding", "bytes");
  const limits = { stdout: OUTPUT_LIMIT, stderr: OUTPUT_LIMIT, ...outputLimit };
  const runner = createRunner({
    ...callDefaults,
    ...{ backend, clock, concurrency, overflow, leftovers },
    // On a pipe, Python keeps what it prints in a buffer, which a timeout would lose.
    env: { PYTHONUNBUFFERED: "1", ...defaults.env },
    inheritEnv: defaults.inheritEnv ??
      (process.platform === "win32" ? [...MINIMAL_ENV, ...WINDOWS_ENV] : MINIMAL_ENV),
    outputLimit: limits,
    check: true,
  });

  async function execute(input: unknown, context?: ToolContext): Promise<ToolOutput> {
    const transcripts = {
      stdout: new Transcript(limits.stdout, overflow, secrets),
      stderr: new Transcript(limits.stderr, overflow, secrets),
    };
    const monitorsOf = (stream: StreamName): RunnerOptions["stdoutMonitors"] =>
      isCaptured(settings[stream]) ? [textMonitor((text) => transcripts[stream].write(text), { encoding })] : [];
    try {
      const { command, cwd, ...own } = readInput(input, allowance);
      const result = await runner.run(command, {
        ...own,
        cwd: cwd === undefined || path.isAbsolute(cwd) ? cwd : path.join(home, cwd),
        shell: own.shell && (shell || true),
        signal: context?.signal ?? context?.abortSignal,
        stdoutMonitors: monitorsOf("stdout"),
        stderrMonitors: monitorsOf("stderr"),
      });
      return outputOf(result, transcripts);
    } catch (error) {
      if (error instanceof CommandError) return outputOf(error.result, transcripts, error.message.split("\n")[0]);
      const wayOut = allowance.shell
        ? "pass shell: true"
        : "no shell is available, so run one program at a time; set cwd for cd";
      // The library's advice names calls and options that a model does not have.
      const advice = maskText(messageOf(error), secrets).replace(/, as in cmd`.*/, "")
        .replace(/: [^:]*, or pass shell: true$/, `: ${wayOut}, or quote it if it is text`);
      return { status: "runtime_error", stdout: "", stderr: "", exit_code: null, error: advice };
    }
  }
  return {
    name: checkName(name, "name"),
    description: description ??
      describe(allowance, defaults, settings.containment === "process" ? "keep" : leftovers),
    inputSchema: schemaFor(allowance),
    execute,
  };
}

function isCaptured(target: Settings["stderr"] = "capture"): boolean {
  return typeof target === "object"
    ? !target.stream && target.capture === true
    : target === "capture" || target === "tee";
}

function describe(
  { shell, timeoutMs }: Allowance,
  { policy, terminal }: ToolOptions,
  leftovers: LeftoverPolicy,
): string {
  const programs = typeof policy === "object" ? policy.allow : undefined;
  return [
    "Runs a command and returns its exit code, stdout and stderr.",
    shell
      ? "Pipes, redirections, globs and variables need shell: true."
      : "There is no shell: no pipes, redirections, globs or variables.",
    programs && `It can start only these programs: ${programs.join(", ")}.`,
    `It has ${terminal ? "" : "no terminal and "}no input, so pass the flags that keep it from asking questions.`,
    timeoutMs === Infinity ? "" : `It is stopped after ${formatDuration(timeoutMs)} at most.`,
    "Long output is cut.",
    FATE_OF_JOBS[leftovers],
  ].filter(Boolean).join(" ");
}

function outputOf(result: RunResult, transcripts: Record<StreamName, Transcript>, error?: string): ToolOutput {
  const isComplete = (result.status === "exited" || result.status === "signaled") &&
    result.termination !== "unconfirmed" && result.monitorFailures.length === 0;
  const isMissing = result.fault?.code === "not-found" || result.fault?.code === "cwd-not-found";
  const [stdout, stderr] = [transcripts.stdout.end(), transcripts.stderr.end()];
  return {
    status: isComplete
      ? "success"
      : isMissing
      ? "not_found"
      : result.status === "timeout"
      ? "timeout"
      : "runtime_error",
    stdout: stdout.text,
    stderr: stderr.text,
    exit_code: isComplete ? exitCodeOf(result) : isMissing ? 127 : null,
    ...!isComplete && error !== undefined && { error },
    ...stdout.dropped + stderr.dropped > 0 && { truncated: { stdout: stdout.dropped, stderr: stderr.dropped } },
    ...result.stall && { stall: result.stall },
    ...result.leftovers === "stopped" && { leftovers: "stopped" as const },
  };
}
