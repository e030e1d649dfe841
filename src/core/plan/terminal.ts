import type { TerminalSize } from "../backend.ts";
import { checkFields, integer, isRecord, wrong } from "./checks.ts";

/** A size of which either part may be left open. */
export type WantedSize = { -readonly [Part in keyof TerminalSize]?: number };

/** More than any display has, and few enough for a screen's cells to fit in memory. */
const SIDE = integer(1, 4096);

export function checkSize(value: unknown, name: string): WantedSize {
  return checkFields({ columns: SIDE, rows: SIDE }, value, name, { cols: "use columns" });
}

export function checkTerminal(value: unknown, name: string): WantedSize | false {
  if (typeof value === "boolean") return value && {};
  return isRecord(value) ? checkSize(value, name) : wrong(name, "true, false or { columns, rows }", value);
}

/** The variables that describe the host's terminal, and would mislead a child that has another. */
export const TERMINAL_VARIABLES: ReadonlyMap<string, string | null> = new Map([
  ["TERM", "xterm-256color"],
  ["COLUMNS", null],
  ["LINES", null],
  ["TERMCAP", null],
]);

/** The part of the settings that a terminal can be at odds with. */
type Streams = Partial<Record<"stdin" | "stdout" | "stderr" | "interactive" | "onStdout" | "onStderr", unknown>>;

export function refuseTerminalConflicts(
  settings: Streams,
  { feedsNextStage, bareStreams }: { readonly feedsNextStage?: boolean; readonly bareStreams?: readonly string[] },
): void {
  const { stdin, stdout, stderr = "stdout", interactive, onStdout, onStderr } = settings;
  if (feedsNextStage) {
    throw new TypeError(
      "A stage whose output goes to the next cannot have a terminal; give it to the last alone: { command, terminal }",
    );
  }
  const isSeparate = stderr !== "stdout" && (stderr !== stdout || stderr === "capture");
  const reader = onStderr && !onStdout ? "onStderr" : bareStreams?.join() === "stderr" && 'source: "stderr"';
  if (isSeparate || reader) {
    throw new TypeError(
      `On a terminal all output is stdout, so there is no ${reader ? `stderr for ${reader}` : "separate stderr"}`,
    );
  }
  if (typeof stdin === "object") {
    throw new TypeError("With terminal, stdin cannot be a file; give its text as input, which is typed");
  }
  if (interactive) {
    throw new TypeError('A child cannot have its own terminal and the host\'s (interactive); use stdin: "inherit"');
  }
}
