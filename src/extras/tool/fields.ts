import { show } from "../../core/fault.ts";
import { type Check, checkBoolean, type Checked, checkFields, isRecord, wrong } from "../../core/plan/checks.ts";
import { parseDuration } from "../../core/plan/units.ts";

/** The part of JSON Schema that the tools use. */
export interface FieldSchema {
  readonly type?: string | readonly string[];
  readonly description?: string;
  readonly properties?: Readonly<Record<string, FieldSchema>>;
  readonly [keyword: string]: unknown;
}

/** One field of a tool's input: how it is offered to a model, and how it is read. */
export interface Field<Value = unknown> {
  /** `null` for a field that the host does not allow. It is still read, to say so. */
  readonly schema: FieldSchema | null;
  /** Where the strict rules cannot express `schema`. */
  readonly strictSchema?: FieldSchema | undefined;
  readonly isRequired?: boolean;
  readonly check: Check<Value>;
}

export type Fields = Readonly<Record<string, Field>>;

export type InputOf<All extends Fields> = Checked<{ [Name in keyof All]: All[Name]["check"] }>;

/** Checks a model's input, or throws an error that tells the model what to change. */
export function readFields<All extends Fields>(fields: All, input: unknown): InputOf<All> {
  const offered = Object.keys(fields).filter((name) => fields[name]?.schema);
  if (!isRecord(input)) wrong("The input", `an object with a ${offered[0]}`, input);
  // Models fill fields that they do not mean with null or an empty string.
  const meant = Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null && value !== ""));
  const unknown = Object.keys(meant).find((name) => !Object.hasOwn(fields, name));
  if (unknown !== undefined) throw new TypeError(`Unknown field ${show(unknown)}: use ${offered.join(", ")}`);
  const checks = Object.fromEntries(Object.entries(fields).map(([name, { check }]) => [name, check]));
  return checkFields(checks, meant) as InputOf<All>;
}

/** Models also send `"true"`. */
export function checkFlag(value: unknown, name: string): boolean {
  const word = typeof value === "string" && value.trim().toLowerCase();
  return word === "true" || word === "false" ? word === "true" : checkBoolean(value, name);
}

/** Text, of which models send digits as a number. */
export function asText(value: unknown): unknown {
  return typeof value === "number" || typeof value === "boolean" ? String(value) : value;
}

/** Gives milliseconds for `5`, `"5"` or `"5s"`. */
export function checkSeconds(value: unknown, name: string): number {
  const seconds = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
  try {
    return parseDuration(typeof seconds === "number" && !Number.isNaN(seconds) ? seconds * 1000 : value, name);
  } catch {
    return wrong(name, "a number of seconds", value);
  }
}
