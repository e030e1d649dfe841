import path from "node:path";
import type { StreamName } from "../../../core/backend.ts";
import type { Runner, RunnerOptions } from "../../../core/calls/api.ts";
import { messageOf } from "../../../core/fault.ts";
import { textMonitor } from "../../../core/output/monitors/sinks.ts";
import { maskText } from "../../../core/output/secrets/masker.ts";
import { checkBoolean, checkName, listOf } from "../../../core/plan/checks.ts";
import { isCaptured, type Settings } from "../../../core/plan/settings.ts";
import { formatDuration, parseTimeout } from "../../../core/plan/units.ts";
import type { Stall } from "../../../core/report/prompts/stalls.ts";
import { fateOfJobs, OUTPUT_LIMIT, requireOptions, withToolDefaults } from "../defaults.ts";
import { defineTool, type Tool } from "../definition.ts";
import { type Ending, endingOf, settle, type Settled } from "../ending.ts";
import { readFields } from "../fields.ts";
import { Transcript } from "../transcript.ts";
import { type Allowance, fieldsFor, type ToolInput } from "./input.ts";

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
  readonly status: Ending["status"];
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

/** A tool that runs one command to its end. */
export type SubprocessTool = Tool<ToolInput, ToolOutput>;

export function makeTool(createRunner: (defaults: RunnerOptions) => Runner, options: ToolOptions): SubprocessTool {
  requireOptions(options);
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
  const { options: runnerOptions, settings } = withToolDefaults(defaults, "stop-all");
  const { cwd: home = ".", encoding, secrets = [] } = settings;
  const limits = { stdout: OUTPUT_LIMIT, stderr: OUTPUT_LIMIT, ...settings.outputLimit };
  const runner = createRunner({ ...runnerOptions, outputLimit: limits });
  const fields = fieldsFor(allowance);

  async function act(input: unknown, signal: AbortSignal | undefined): Promise<ToolOutput> {
    const { command = "", cwd, timeout_seconds: timeoutMs = Infinity, ...own } = readFields(fields, input);
    const transcripts = {
      stdout: new Transcript(limits.stdout, settings),
      stderr: new Transcript(limits.stderr, settings),
    };
    const monitorsOf = (stream: StreamName): RunnerOptions["stdoutMonitors"] =>
      isCaptured(settings[stream]) ? [textMonitor((text) => transcripts[stream].write(text), { encoding })] : [];
    const running = runner.run(command, {
      ...own,
      cwd: cwd === undefined || path.isAbsolute(cwd) ? cwd : path.join(home, cwd),
      shell: own.shell && (shell || true),
      timeout: Math.min(timeoutMs, allowance.timeoutMs),
      signal,
      stdoutMonitors: monitorsOf("stdout"),
      stderrMonitors: monitorsOf("stderr"),
    });
    return outputOf(await settle(running), transcripts);
  }

  function refuse(thrown: unknown): ToolOutput {
    const wayOut = allowance.shell
      ? "pass shell: true"
      : "no shell is available, so run one program at a time; set cwd for cd";
    // The library's advice names calls and options that a model does not have.
    const advice = maskText(messageOf(thrown), secrets).replace(/, as in cmd`.*/, "")
      .replace(/: [^:]*, or pass shell: true$/, `: ${wayOut}, or quote it if it is text`);
    return { status: "runtime_error", stdout: "", stderr: "", exit_code: null, error: advice };
  }

  return defineTool({
    name: checkName(name, "name"),
    description: description ?? describe(allowance, defaults, settings),
    fields,
    act,
    refuse,
  });
}

function describe(
  { shell, timeoutMs }: Allowance,
  { policy, terminal }: ToolOptions,
  settings: Settings,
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
    fateOfJobs(settings),
  ].filter(Boolean).join(" ");
}

function outputOf(settled: Settled, transcripts: Record<StreamName, Transcript>): ToolOutput {
  for (const transcript of Object.values(transcripts)) transcript.flush(true);
  const [stdout, stderr] = [transcripts.stdout.take(), transcripts.stderr.take()];
  const [{ status, ...ending }, { result }] = [endingOf(settled), settled];
  return {
    status,
    stdout: stdout.text,
    stderr: stderr.text,
    ...ending,
    ...stdout.dropped + stderr.dropped > 0 && { truncated: { stdout: stdout.dropped, stderr: stderr.dropped } },
    ...result.stall && { stall: result.stall },
    ...result.leftovers === "stopped" && { leftovers: "stopped" as const },
  };
}
