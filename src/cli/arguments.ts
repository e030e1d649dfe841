import { parseArgs } from "node:util";
import { show } from "../core/fault.ts";
import { type Check, checkCount, wrong } from "../core/plan/checks.ts";
import { checkSize, type WantedSize } from "../core/plan/terminal.ts";

type Kind = "switch" | "value" | "list";
export type Values<Flags> = {
  [Name in keyof Flags]?: Flags[Name] extends "switch" ? true : Flags[Name] extends "list" ? string[]
  : string;
};

/** Flags that people bring from other programs. */
const HINTS: ReadonlyMap<string, string> = new Map([
  ["interactive", "a command has the terminal whenever runleash is in its foreground"],
  ["kill-others", "a group stops when a line fails, or when the line of --then ends"],
  ["kill-others-on-fail", "a group does that by default"],
  ["kill-timeout", "use --kill-delay"],
  ["restart-tries", "a group has --restart"],
]);

/** Reads our flags up to `--`, and unless they `mayFollow`, up to the first word that is none. The rest is the command's. */
export function readArguments<const Flags extends Record<string, Kind>>(
  args: readonly string[],
  flags: Flags,
  mayFollow: boolean = false,
): { values: Values<Flags>; command: string[]; isAfterDashes: boolean } {
  const options = Object.fromEntries(
    Object.entries(flags).map(([name, kind]) => [name, {
      type: kind === "switch" ? "boolean" as const : "string" as const,
      ...(name === "help" || name === "version") && { short: name.charAt(0) },
    }]),
  );
  const values: Record<string, true | string | string[]> = {};
  const words: string[] = [];
  for (const token of parseArgs({ args: [...args], options, strict: false, tokens: true }).tokens) {
    if (token.kind === "positional" && mayFollow) {
      words.push(token.value);
      continue;
    }
    if (token.kind !== "option") {
      const isAfterDashes = token.kind !== "positional";
      const command = [...words, ...args.slice(token.index + (isAfterDashes ? 1 : 0))];
      return { values: values as Values<Flags>, command, isAfterDashes };
    }
    const { name, rawName, value, inlineValue } = token;
    const kind = Object.hasOwn(flags, name) ? flags[name] : undefined;
    if (!kind) {
      const near = Object.keys(flags).find((flag) => name.length > 2 && flag.includes(name));
      const hint = HINTS.get(name) ?? (near && `did you mean --${near}?`);
      throw new TypeError(`Unknown option ${show(rawName)}${hint ? `: ${hint}` : ""}`);
    }
    if (kind === "switch") {
      if (value !== undefined) throw new TypeError(`${rawName} takes no value`);
      values[name] = true;
    } else if (value === undefined || (!inlineValue && value.startsWith("--"))) {
      throw new TypeError(`${rawName} needs a value`);
    } else values[name] = kind === "list" ? [...values[name] as string[] | undefined ?? [], value] : value;
  }
  return { values: values as Values<Flags>, command: words, isAfterDashes: false };
}

/** On the command line, a bare number is seconds. */
export function duration(
  text: string | undefined,
  flag: string,
  parse: (value: unknown, name: string) => number,
): number | undefined {
  if (text === undefined) return;
  try {
    return parse(/^\s*-?[\d.]+\s*$/.test(text) ? `${text}s` : text, flag);
  } catch (error) {
    if (error instanceof RangeError) throw error;
    throw new TypeError(`${flag} must be seconds or a time with a unit, such as 500ms or 2min; got ${show(text)}`);
  }
}

export function optionally<T>(text: string | undefined, flag: string, check: Check<T>): T | undefined {
  return text === undefined ? undefined : check(text, flag);
}

export function count(text: string | undefined, flag: string): number | undefined {
  return text === undefined ? undefined : checkCount(/^\s*\d+\s*$/.test(text) ? Number(text) : text, flag);
}

export function terminalSize(text: string | undefined): WantedSize | undefined {
  if (text === undefined) return;
  const [, columns, rows] = /^\s*(\d+)\s*[x\xd7,]\s*(\d+)\s*$/i.exec(text) ?? [];
  if (rows === undefined) wrong("--terminal-size", "COLUMNSxROWS, such as 120x40", text);
  return checkSize({ columns: Number(columns), rows: Number(rows) }, "--terminal-size");
}

export function variables(assignments: readonly string[] = []): Record<string, string> {
  return Object.fromEntries(assignments.map((assignment) => {
    const at = assignment.indexOf("=");
    if (at < 1) throw new TypeError(`--env must be NAME=VALUE; got ${show(at < 0 ? assignment : "=…")}`);
    return [assignment.slice(0, at), assignment.slice(at + 1)];
  }));
}

export function requireCommand(command: readonly string[]): void {
  if (command.length === 0) throw new TypeError("No command was given");
}

export function names(lists: readonly string[] | undefined): string[] | undefined {
  return lists?.flatMap((list) => list.split(",")).map((name) => name.trim()).filter(Boolean);
}
