import path from "node:path";
import { messageOf } from "../../../core/fault.ts";
import { maskText } from "../../../core/output/secrets/masker.ts";
import { wrong } from "../../../core/plan/checks.ts";
import { checkText } from "../../../core/plan/command.ts";
import { formatDuration } from "../../../core/plan/units.ts";
import { fateOfJobs } from "../defaults.ts";
import { defineTool, type Tool } from "../definition.ts";
import { asText, checkFlag, checkSeconds, type Field, readFields } from "../fields.ts";
import { refusal, type ShellAnswer } from "./answer.ts";
import type { ShellContext } from "./launch.ts";
import type { ShellConfig } from "./options.ts";
import { ShellSession } from "./session.ts";

/** What a model sends to `run_shell`. */
export interface RunShellInput {
  /** A shell line, or a whole script. */
  readonly command: string;
  /** Run it on a terminal. */
  readonly terminal?: boolean | null | undefined;
  /** After this long it goes on as a job. By default, 10. */
  readonly wait_seconds?: number | null | undefined;
}

/** What a model sends to `stop_job`. */
export interface StopJobInput {
  /** From an answer of `run_shell`. */
  readonly job_id: string;
}

/** What a model sends to `poll_job`. */
export interface PollJobInput extends StopJobInput, Pick<RunShellInput, "wait_seconds"> {
  /** Keys to type first. */
  readonly input?: string | null | undefined;
}

/** An agent's shell. */
export interface ShellTools {
  /** The tools, by name. */
  readonly tools: {
    readonly run_shell: Tool<RunShellInput, ShellAnswer>;
    readonly poll_job: Tool<PollJobInput, ShellAnswer>;
    readonly stop_job: Tool<StopJobInput, ShellAnswer>;
  };
  /** Stops every job and all that commands have left running, and removes the logs. */
  close(): Promise<void>;
  /** Closes it. */
  [Symbol.asyncDispose](): Promise<void>;
}

const [DEFAULT_WAIT_MS, LONGEST_WAIT_MS] = [10_000, 600_000];

const COMMAND: Field<string> = {
  isRequired: true,
  schema: { type: "string", minLength: 1, description: "A shell line, or a whole script." },
  check: checkText,
};
const WAIT: Field<number> = {
  schema: { type: "number", minimum: 0, description: "The longest time to wait: 10 by default, 600 at most." },
  check: (value, name) => Math.min(checkSeconds(value, name), LONGEST_WAIT_MS),
};
const JOB_ID: Field<string> = {
  isRequired: true,
  schema: { type: "string", description: "The job_id from an earlier answer." },
  check: (value, name) => checkText(asText(value), name).trim(),
};
const INPUT: Field<string> = {
  schema: {
    type: "string",
    description: String.raw`Keys to type first. "\n" is Enter, "\u0003" Ctrl-C, "\u0004" Ctrl-D and "\u001b" Escape.`,
  },
  check: (value, name) => typeof asText(value) === "string" ? String(value) : wrong(name, "a string", value),
};

export function makeShellTools(context: ShellContext): ShellTools {
  const { config } = context;
  const session = new ShellSession(context);
  const refuse = (thrown: unknown): ShellAnswer => refusal(maskText(messageOf(thrown), config.settings.secrets ?? []));
  const runFields = { command: COMMAND, terminal: terminalField(config), wait_seconds: WAIT };
  const pollFields = { job_id: JOB_ID, input: INPUT, wait_seconds: WAIT };
  const stopFields = { job_id: JOB_ID };
  const run_shell = defineTool({
    name: "run_shell",
    description: describeShell(config),
    fields: runFields,
    refuse,
    act(input: unknown, signal: AbortSignal | undefined): Promise<ShellAnswer> {
      const { command = "", terminal, wait_seconds: waitMs = DEFAULT_WAIT_MS } = readFields(runFields, input);
      if (command.trim() === "") throw new TypeError("The command is empty");
      return session.run(command, terminal ?? config.usesTerminal, { waitMs, signal });
    },
  });
  const poll_job = defineTool({
    name: "poll_job",
    description: "Types input into a job of run_shell, if any is given, and returns its new output. " +
      "It answers once that output has gone quiet or the job has ended, or after wait_seconds.",
    fields: pollFields,
    refuse,
    act(given: unknown, signal: AbortSignal | undefined): Promise<ShellAnswer> {
      const { job_id: id = "", input, wait_seconds: waitMs = DEFAULT_WAIT_MS } = readFields(pollFields, given);
      return session.poll(id, input, { waitMs, signal });
    },
  });
  const stop_job = defineTool({
    name: "stop_job",
    description: "Stops a job of run_shell and all that it has started, and returns its last output.",
    fields: stopFields,
    refuse,
    act: (input) => session.stop(readFields(stopFields, input).job_id ?? ""),
  });
  const close = (): Promise<void> => session.close();
  return { tools: { run_shell, poll_job, stop_job }, close, [Symbol.asyncDispose]: close };
}

function terminalField({ terminalSize, usesTerminal }: ShellConfig): Field<boolean> {
  const use = "Run it on a terminal, for a REPL, an editor, a password prompt or a full-screen program.";
  return {
    schema: terminalSize && { type: "boolean", description: `${use} By default, ${usesTerminal}.` },
    check(value: unknown, name: string): boolean {
      if (terminalSize || !checkFlag(value, name)) return checkFlag(value, name);
      throw new TypeError("terminal is not allowed: pass the flags that make the program run without one");
    },
  };
}

function describeShell({ shell, settings, settings: { timeout = Infinity } }: ShellConfig): string {
  return [
    `Runs a command in ${path.basename(shell)}, and returns its exit code and output.`,
    "The directory and the exported variables that it ends with hold for the next command.",
    "If it is still running after wait_seconds, or waits at a prompt, it goes on as a job for poll_job and stop_job,",
    "and its directory and variables do not hold. Start a server in that way, without &, to read its output.",
    "Its stdin stays open, so give a path or </dev/null to a program that would read it, such as rg.",
    timeout === Infinity ? "" : `A job is stopped after ${formatDuration(timeout)}.`,
    "Long output is cut, and log_file then has all of it.",
    fateOfJobs(settings),
  ].filter(Boolean).join(" ");
}
