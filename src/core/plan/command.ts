import { fileURLToPath } from "node:url";
import { show } from "../fault.ts";
import { WordReader } from "./words.ts";

/** One argument. A URL must be a file's, and stands for its path. */
export type Argument = string | number | URL;

/** An argv array, or a string that is split by POSIX quoting with no shell. */
export type Command = string | readonly Argument[];

/** What `cmd` takes between its literal parts. An array must stand alone, and becomes several arguments. */
export type CommandValue = Argument | readonly Argument[];

export function splitCommand(text: string, windows: boolean): string[] {
  if (typeof text !== "string") throw new TypeError(`The text to split must be a string; got ${show(text)}`);
  const reader = new WordReader({ literalBackslash: windows, spansLines: false });
  // Line endings around the text separate nothing. Trailing spaces stay, since one may be escaped.
  const trailing = text.slice(text.trimEnd().length);
  reader.read(text.trim() + trailing.replace(/[\r\n]/g, ""));
  return reader.finish();
}

export function fillTemplate(parts: TemplateStringsArray, values: readonly unknown[], windows: boolean): string[] {
  if (!Array.isArray(parts?.raw)) throw new TypeError("cmd is a template tag: write cmd`git status`");
  const reader = new WordReader({ literalBackslash: windows, spansLines: true });
  parts.raw.forEach((part, index) => {
    readLiteral(part, reader);
    if (index === values.length) return;
    const value = values[index];
    if (!Array.isArray(value)) return reader.addText(argumentText(value, `Value ${index + 1} of cmd`));
    const next = parts.raw[index + 1] ?? "";
    const endsWord = /^[ \t\r\n]/.test(next) || (next === "" && index === values.length - 1);
    if (!reader.isBetweenWords || !endsWord) {
      throw new TypeError(`Value ${index + 1} of cmd is an array, so it must stand alone between spaces`);
    }
    for (const item of value) {
      reader.addText(argumentText(item, `Value ${index + 1} of cmd`));
      reader.endWord();
    }
  });
  return reader.finish();
}

/** JavaScript has no other way to put a backquote or `${` in a template than with a backslash, so that one is no text. */
function readLiteral(raw: string, reader: WordReader): void {
  let at = 0;
  for (const { 0: escape, 1: text, index } of raw.matchAll(/\\(?:(`|\$\{)|[^])/g)) {
    if (text === undefined) continue;
    reader.read(raw.slice(at, index));
    reader.addText(text);
    at = index + escape.length;
  }
  reader.read(raw.slice(at));
}

function argumentText(value: unknown, name: string): string {
  if (typeof value === "string") return value;
  if (typeof value === "number" && Number.isFinite(value)) return String(value);
  if (value instanceof URL && value.protocol === "file:") return fileURLToPath(value);
  throw new TypeError(`${name} must be a string, a finite number or a file URL; got ${show(value)}`);
}

export function checkArgument(value: unknown, name: string): string {
  return checkText(argumentText(value, name), name);
}

/** The argv of a command that runs without a shell. */
export function toArgv(command: unknown, windows: boolean): string[] {
  if (typeof command !== "string" && !Array.isArray(command)) {
    const hint = typeof command === "object" && command !== null ? "; to bind options, use createRunner" : "";
    throw new TypeError(`The command must be a string or an array of strings; got ${show(command)}${hint}`);
  }
  const argv: unknown[] = typeof command === "string" ? splitCommand(command, windows) : [...command];
  if (argv.length === 0 || argv[0] === "") throw new TypeError("The command is empty");
  return argv.map((word, index) => checkArgument(word, `Argument ${index} of the command`));
}

/** A string that the system can pass on whole. Its value stays out of the error, since it may be a secret. */
export function checkText(value: unknown, name: string): string {
  if (typeof value !== "string") throw new TypeError(`${name} must be a string; got ${show(value)}`);
  if (value.includes("\0")) throw new TypeError(`${name} must not contain a NUL character`);
  return value;
}
