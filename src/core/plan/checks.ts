import { fileURLToPath } from "node:url";
import { show } from "../fault.ts";
import { checkText } from "./command.ts";

/** Takes a value as a user gave it, and gives its clean form or throws an error that names it. */
export type Check<T> = (value: unknown, name: string) => T;

/** The clean form of an object whose fields are all optional. */
export type Checked<Checks> = { [Name in keyof Checks]?: Checks[Name] extends Check<infer T> ? T : never };

export function wrong(name: string, expected: string, value: unknown): never {
  throw new TypeError(`${name} must be ${expected}; got ${show(value)}`);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function checkBoolean(value: unknown, name: string): boolean {
  return typeof value === "boolean" ? value : wrong(name, "true or false", value);
}

export function checkName(value: unknown, name: string): string {
  return checkText(value, name) || wrong(name, "a string that is not empty", value);
}

export function checkPath(value: unknown, name: string): string {
  const isUrl = value instanceof URL || (typeof value === "string" && value.startsWith("file://"));
  if (isUrl && String(value).startsWith("file:")) return checkText(fileURLToPath(value), name);
  return typeof value === "string" ? checkName(value, name) : wrong(name, "a path or a file URL", value);
}

export function checkAbortSignal(value: unknown, name: string): AbortSignal {
  return withMethods<AbortSignal>("addEventListener", "removeEventListener")(value, name);
}

export function callable<T>(value: unknown, name: string): T {
  return typeof value === "function" ? value as T : wrong(name, "a function", value);
}

export function withMethods<T>(...methods: string[]): Check<T> {
  return (value, name) =>
    isRecord(value) && methods.every((method) => typeof value[method] === "function")
      ? value as T
      : wrong(name, `an object with ${methods.map((method) => `${method}()`).join(" and ")}`, value);
}

export function integer(least: number, most: number): Check<number> {
  return (value, name) => {
    if (!Number.isInteger(value)) wrong(name, "a whole number", value);
    if (Number(value) >= least && Number(value) <= most) return Number(value);
    throw new RangeError(
      `${name} must be ${most === Infinity ? `at least ${least}` : `${least} to ${most}`}; got ${value}`,
    );
  };
}

/** A number above 0, where `Infinity` means no limit. */
export function checkCount(value: unknown, name: string): number {
  return value === Infinity ? value : integer(1, Infinity)(value, name);
}

export function oneOf<const T extends string>(...choices: T[]): Check<T> {
  return (value, name) => {
    const typed = typeof value === "string" ? value.trim().toLowerCase() : value;
    return choices.find((choice) => choice === typed) ?? wrong(name, `one of ${choices.map(show).join(", ")}`, value);
  };
}

export function listOf<T>(check: Check<T>): Check<T[]> {
  return (value, name) =>
    Array.isArray(value)
      ? Array.from(value, (item, index) => check(item, `${name}[${index}]`))
      : wrong(name, "an array", value);
}

/**
 * Checks each field that is present, and refuses unknown ones. `name` is empty for a call's own options. `others` are
 * fields that the caller has taken out already, which a hint should name too.
 */
export function checkFields<Checks extends Record<string, Check<unknown>>>(
  checks: Checks,
  value: unknown,
  name: string = "",
  hints: Readonly<Record<string, string>> = {},
  others: readonly string[] = [],
): Checked<Checks> {
  if (!isRecord(value)) wrong(name || "The options", "an object", value);
  const clean: Record<string, unknown> = {};
  for (const key in value) {
    const path = name ? `${name}.${key}` : key;
    const check = Object.hasOwn(checks, key) ? checks[key] : undefined;
    if (!check) {
      const known = [...others, ...Object.keys(checks)];
      const near = known.find((other) => stemOf(other) === stemOf(key.replace(/ms$/i, "")));
      const hint = near ? `did you mean ${near}?` : Object.hasOwn(hints, key) ? hints[key] : `use ${known.join(", ")}`;
      throw new TypeError(`Unknown option ${show(path)}: ${hint}`);
    }
    if (value[key] !== undefined) clean[key] = check(value[key], path);
  }
  return clean as Checked<Checks>;
}

function stemOf(option: string): string {
  return option.toLowerCase().replace(/[_-]|s$/g, "");
}
