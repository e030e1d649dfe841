import path from "node:path";
import type { Runner, RunnerOptions } from "../../core/calls/api.ts";
import { messageOf } from "../../core/fault.ts";
import { plainText } from "../../core/output/plain-text.ts";
import { maskText } from "../../core/output/secrets.ts";
import { checkBoolean, checkName, checkPath, isRecord, listOf, wrong } from "../../core/plan/checks.ts";
import { checkEncoding, checkSecrets } from "../../core/plan/settings.ts";
import { formatDuration, parseTimeout } from "../../core/plan/units.ts";
import { CommandError } from "../../core/report/errors.ts";
import type { RunResult } from "../../core/report/result.ts";
import type { Stall } from "../../core/report/stalls.ts";
import { exitCodeOf } from "../exit-code.ts";
import { type Allowance, readInput, schemaFor, type ToolInput, type ToolSchema } from "./input.ts";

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
  /** The bytes that were cut from each stream, if any were. */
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
  if (checkEncoding(defaults.encoding ?? "utf-8", "encoding") === "bytes") {
    wrong("encoding", "a text encoding", "bytes");
  }
  const runner = createRunner({
    ...defaults,
    inheritEnv: defaults.inheritEnv ??
      (process.platform === "win32" ? [...MINIMAL_ENV, ...WINDOWS_ENV] : MINIMAL_ENV),
    outputLimit: typeof defaults.outputLimit === "object"
      ? { stdout: defaults.outputLimit.stdout ?? "32KiB", stderr: defaults.outputLimit.stderr ?? "32KiB" }
      : defaults.outputLimit ?? "32KiB",
    overflow: defaults.overflow ?? "ends",
    leftovers: defaults.leftovers ?? "stop-all",
    check: true,
  });
  const home = checkPath(defaults.cwd ?? ".", "cwd");
  const secrets = checkSecrets(defaults.secrets ?? [], "secrets");

  async function execute(input: unknown, context?: ToolContext): Promise<ToolOutput> {
    try {
      const { command, cwd, ...own } = readInput(input, allowance);
      const where = cwd === undefined ? undefined : path.resolve(home, cwd);
      return outputOf(
        await runner.run(command, {
          ...own,
          cwd: where,
          shell: own.shell && (shell || true),
          signal: context?.signal ?? context?.abortSignal,
        }),
        secrets,
      );
    } catch (error) {
      if (error instanceof CommandError) {
        return outputOf(error.result as RunResult, secrets, error.message.split("\n")[0]);
      }
      const wayOut = allowance.shell
        ? "pass shell: true"
        : "no shell is available, so run one program at a time; set cwd for cd";
      // The library's advice names calls and options that a model does not have.
      const advice = maskText(messageOf(error), secrets).replace(
        /: [^:]*, or pass shell: true$/,
        `: ${wayOut}, or quote it if it is text`,
      );
      return { status: "runtime_error", stdout: "", stderr: "", exit_code: null, error: advice };
    }
  }
  return {
    name: checkName(name, "name"),
    description: description ?? describe(allowance, defaults.policy),
    inputSchema: schemaFor(allowance),
    execute,
  };
}

function describe({ shell, timeoutMs }: Allowance, policy: ToolOptions["policy"]): string {
  const programs = typeof policy === "object" ? policy.allow : undefined;
  return [
    "Runs a command and returns its exit code, stdout and stderr.",
    shell
      ? "Pipes, redirections, globs and variables need shell: true."
      : "There is no shell: no pipes, redirections, globs or variables.",
    programs && `It can start only these programs: ${programs.join(", ")}.`,
    "It has no terminal and no input, so pass the flags that keep it from asking questions.",
    timeoutMs === Infinity ? "" : `It is stopped after ${formatDuration(timeoutMs)} at most.`,
    "Long output is cut, and background jobs are stopped when it ends.",
  ].filter(Boolean).join(" ");
}

function outputOf(result: RunResult, secrets: readonly string[], error?: string): ToolOutput {
  const isComplete = (result.status === "exited" || result.status === "signaled") &&
    result.termination !== "unconfirmed" && result.monitorFailures.length === 0;
  const isMissing = result.fault?.code === "not-found" || result.fault?.code === "cwd-not-found";
  const { stdout, stderr } = result.output;
  const textOf = (stream: "stdout" | "stderr"): string => {
    const { gapAt, dropped } = result.output[stream];
    const parts = gapAt === null ? [result[stream]] : [result[stream].slice(0, gapAt), result[stream].slice(gapAt)];
    // Taking the colours out can join the halves of a secret.
    return parts.map((part) => maskText(plainText(part), secrets)).join(`\n[… ${dropped} bytes omitted …]\n`);
  };
  return {
    status: isComplete
      ? "success"
      : isMissing
      ? "not_found"
      : result.status === "timeout"
      ? "timeout"
      : "runtime_error",
    stdout: textOf("stdout"),
    stderr: textOf("stderr"),
    exit_code: isComplete ? exitCodeOf(result) : isMissing ? 127 : null,
    ...!isComplete && error !== undefined && { error },
    ...stdout.dropped + stderr.dropped > 0 && { truncated: { stdout: stdout.dropped, stderr: stderr.dropped } },
    ...result.stall && { stall: result.stall },
    ...result.leftovers === "stopped" && { leftovers: "stopped" as const },
  };
}
