// deno-lint-ignore-file no-control-regex -- control characters are what this file is about.
import { show } from "../fault.ts";

/**
 * Control sequences, strings such as titles and links, and two-character escapes.
 * `stripVTControlCharacters` is not used because it matches different things on each runtime and version.
 */
const ESCAPES = /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]/g;
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)$/;
const LONGEST_ESCAPE = 4096;
/** Moving to the first column does what a carriage return does. */
const TO_FIRST_COLUMN = /\x1b\[[01]?G/g;

/** Removes escape sequences, and the control characters that act on a terminal. NUL and other separators are data. */
export function stripEscapes(text: string): string {
  return text.replace(ESCAPES, "").replace(/[\x05\x07\x08\x0e\x0f\x1b\x7f-\x9f]/g, "");
}

/** How much of the text can be stripped now: the rest may be the first half of an escape sequence. */
export function settledLength(text: string): number {
  const start = Math.max(0, text.length - LONGEST_ESCAPE);
  const at = text.slice(start).search(UNFINISHED_ESCAPE);
  return at < 0 ? text.length : start + at;
}

/**
 * Text as it would be left on a terminal: without colours and other escapes, with LF line endings, and with only the
 * last drawing of a line that was redrawn with a carriage return.
 *
 * @example
 * ```ts
 * import { plainText } from "runleash";
 * plainText("10%\r\x1b[32m100%\x1b[0m\r\n"); // "100%\n"
 * ```
 */
export function plainText(text: string): string {
  if (typeof text !== "string") throw new TypeError(`plainText takes a string; got ${show(text)}`);
  const stripped = stripEscapes(text.replace(TO_FIRST_COLUMN, "\r"));
  if (!stripped.includes("\r")) return stripped;
  return stripped.split("\n").map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}
