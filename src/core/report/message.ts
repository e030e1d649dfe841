import { decode } from "../output/characters.ts";
import { plainText } from "../output/plain-text.ts";
import { maskText } from "../output/secrets/masker.ts";
import { joinPosix } from "../plan/quoting.ts";

const LONGEST_COMMAND = 300;
const TAIL_LINES = 10;
const TAIL_CHARACTERS = 1000;
/** Enough to leave a tail once escapes and redraws are gone. */
const TAIL_WINDOW = 8192;

/** A command on one line, in which no character can act on a terminal or fake a line of a log. */
export function describeCommand(command: readonly string[]): string {
  const words = command.slice(0, LONGEST_COMMAND).map((word) => word.slice(0, LONGEST_COMMAND + 1));
  return shorten(visible(joinPosix(words)), LONGEST_COMMAND);
}

export function shorten(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}

export function visible(text: string): string {
  const escape = (character: string): string =>
    character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, escape);
}

/** The end of an output, as text. */
export function endOf(output: string | Uint8Array): string {
  const end = output.slice(-TAIL_WINDOW);
  return typeof end === "string" ? end.replace(/^[\udc00-\udfff]/, "") : decode(end, "utf-8", false);
}

/** The last few lines of output as plain text, set off under a heading. It is empty when there are none. */
export function describeTail(heading: string, output: string | Uint8Array, secrets: readonly string[] = []): string {
  // Applying redraws can join the halves of a secret.
  const plain = maskText(plainText(endOf(output)), secrets).trimEnd();
  if (plain === "") return "";
  const lines = plain.slice(-TAIL_CHARACTERS).replace(/^[\udc00-\udfff]/, "").split("\n").slice(-TAIL_LINES);
  return `\n${heading}:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}
