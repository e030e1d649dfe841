// deno-lint-ignore-file no-control-regex -- control characters are what this file is about.

/**
 * Control sequences, strings such as titles and links, and two-character escapes.
 * `stripVTControlCharacters` is not used because it matches different things on each runtime and version.
 */
const ESCAPES = /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]/g;
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)$/;
const LONGEST_ESCAPE = 4096;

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
