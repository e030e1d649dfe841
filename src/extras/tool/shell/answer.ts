import type { Prompt } from "../../../core/report/prompts/question.ts";
import type { Stall } from "../../../core/report/prompts/stalls.ts";
import type { Ending } from "../ending.ts";

/** What a model gets back from `run_shell`, `poll_job` and `stop_job`. */
// An interface would not be assignable to the index signatures that agent frameworks declare.
export type ShellAnswer = {
  /** `success` says that the command completed, whatever its code. */
  readonly status: Ending["status"] | "running" | "stopped";
  /** What is new on both streams, in order and as plain text, or the screen of a program that has taken it over. */
  readonly output: string;
  /** The code, 128+n for a signal, or `null`. */
  readonly exit_code: number | null;
  /** For `poll_job` and `stop_job`, if the command outlasted its call. */
  readonly job_id?: string;
  /** What went wrong. */
  readonly error?: string;
  /** The question that it waits at. */
  readonly prompt?: Prompt;
  /** What else it seems to be waiting for. */
  readonly stall?: Stall;
  /** The bytes that were cut from `output`. */
  readonly truncated?: number;
  /** A file with the command's output from its start, once any has been cut. */
  readonly log_file?: string;
  /** The processes that it left running. */
  readonly background?: readonly { readonly pid: number; readonly name: string }[];
  /** What to do next. */
  readonly hint?: string;
};

export function refusal(error: string, status: ShellAnswer["status"] = "runtime_error"): ShellAnswer {
  return { status, output: "", exit_code: null, error };
}

export function withHints(answer: ShellAnswer, ...hints: readonly (string | false | null | undefined)[]): ShellAnswer {
  const hint = [answer.hint, ...hints].filter(Boolean).join(" ");
  return hint === "" ? answer : { ...answer, hint };
}

/** Advice to a model, by the case that calls for it. */
export const HINTS = {
  running: "It goes on as a job: poll_job gives more of its output, and stop_job ends it.",
  silent: String.raw`If it is waiting for stdin, poll_job can type input, or "\u0004" to end that.`,
  silentOnPipes: "A REPL may answer only when it is run with terminal: true.",
  prompt: String.raw`It seems to be waiting for input. Type with poll_job, where "\n" is Enter, or poll to wait on.`,
  fullScreen: String.raw`This is its screen. Type keys with poll_job: "q" leaves a pager, and "\u001b:wq\n" vi.`,
  editorOnPipes: "End it with stop_job.",
  needsTerminal: "To use it by keys, run it with terminal: true.",
  noTerminal: "Run it without terminal.",
  noEnter: String.raw`The input had no Enter, which is "\n".`,
  truncated: "The output was cut. Search log_file with grep -a, or read it in parts.",
  background: "What it left running goes on until you kill it, and its output is discarded. " +
    "To read that, redirect it to a file, or run the program without & as a job.",
  leftoversStopped: "Its background jobs were stopped. Run such a program without &, and it goes on as a job.",
  stateLost: "The shell could not report its directory and variables, so they are as before this command.",
  changesUnkept: "It was a job, so its cd and its exports do not hold for later commands.",
  timeout: "Start it again if it is still needed.",
} as const;
