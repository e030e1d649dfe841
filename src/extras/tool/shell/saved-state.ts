import { Buffer } from "node:buffer";

/** What a shell wrote to its state file. */
export interface SavedState {
  readonly cwd: string;
  readonly variables: ReadonlyMap<string, string>;
  /** The command's exit code, if the shell now only waits for its background jobs. */
  readonly exitCode: number | null;
}

/** Prints one record: the variables and then the directory, each ended by NUL. bash can do so with no new process. */
export const PRINT_STATE: string = [
  `if [ -n "\${BASH_VERSION-}" ]; then command export -p; command printf '\\0'; else /usr/bin/env -0; fi`,
  "command pwd",
  "command printf '\\0\\0'",
].join(" && ");

/** A record that is larger, or has a larger variable, could keep every later command from starting. */
export const LONGEST_RECORD: number = 512 * 1024;
const LONGEST_VARIABLE = 127 * 1024;

/** A line of bash's `export -p`. The value is in "…" or in $'…'. */
const DECLARATION =
  /^(?:declare|export)(?: -\w+)? (\w+)=(?:"([^"\\]*(?:\\.[^"\\]*)*)"|\$'([^'\\]*(?:\\.[^'\\]*)*)')$/gms;
const ESCAPES: Readonly<Record<string, number>> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, E: 27 };

/** Reads the last whole record. The text is latin1, since bash escapes bytes and not characters. */
export function parseState(text: string): SavedState | null {
  const records = text.split("\0\0");
  const [exitCode = "", record = ""] = [records.pop(), records.pop()];
  const entries = record.split("\0");
  const cwd = entries.pop()?.slice(0, -1);
  if (!cwd?.startsWith("/") || record.length > LONGEST_RECORD) return null;
  const pairs = entries.flatMap(pairsIn);
  if (pairs.some(([name, value]) => name.length + value.length > LONGEST_VARIABLE)) return null;
  return {
    cwd: asUtf8(cwd),
    variables: new Map(pairs.map(([name, value]) => [asUtf8(name), asUtf8(value)])),
    exitCode: /^\d+$/.test(exitCode) ? Number(exitCode) : null,
  };
}

function pairsIn(entry: string): [string, string][] {
  const [, name, value = ""] = /^([^= ]+)=(.*)$/s.exec(entry) ?? [];
  if (name) return [[name, value]];
  return [...entry.matchAll(DECLARATION)].map((
    [, variable = "", quoted, escaped = ""],
  ) => [variable, quoted?.replace(/\\(["$`\\])/g, "$1") ?? escaped.replace(/\\([0-7]{3}|.)/g, unescape)]);
}

function unescape(_: string, escape: string): string {
  const code = escape.length === 3 ? parseInt(escape, 8) : ESCAPES[escape];
  return code === undefined ? escape : String.fromCharCode(code);
}

function asUtf8(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}
