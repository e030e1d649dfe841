import { show } from "../../core/fault.ts";
import { checkBoolean, checkFields, checkName, isRecord, wrong } from "../../core/plan/checks.ts";
import type { Command } from "../../core/plan/command.ts";
import { parseTimeout } from "../../core/plan/units.ts";

/** What a model sends. */
export interface ToolInput {
  /** A command line, or an argv array. */
  readonly command: Command;
  /** Run it in a shell. It needs `allowShell`. */
  readonly shell?: boolean | undefined;
  /** The working directory, from the tool's own. */
  readonly cwd?: string | undefined;
  /** Variables to set. It needs `allowEnv`. */
  readonly env?: Readonly<Record<string, string>> | undefined;
  /** A timeout below the tool's ceiling. */
  readonly timeout_seconds?: number | undefined;
}

/** The JSON Schema of a tool's input. */
// An interface would not be assignable to the index signatures that agent frameworks declare.
export type ToolSchema = {
  /** Always an object. */
  type: "object";
  /** The fields that the host allows. */
  properties: Record<string, object>;
  /** The fields that must be there. */
  required: string[];
  /** No other field is taken. */
  additionalProperties: false;
};

/** What the host lets a model choose. */
export interface Allowance {
  readonly shell: boolean;
  readonly env: boolean | readonly string[];
  readonly timeoutMs: number;
}

export function schemaFor({ shell, env, timeoutMs }: Allowance): ToolSchema {
  const variables = typeof env === "boolean"
    ? { additionalProperties: { type: "string" } }
    : { properties: Object.fromEntries(env.map((name) => [name, { type: "string" }])), additionalProperties: false };
  const ceiling = timeoutMs === Infinity ? {} : { maximum: timeoutMs / 1000, default: timeoutMs / 1000 };
  return {
    type: "object",
    properties: {
      command: {
        description: "The program and its arguments: one line with POSIX quoting, or an array of strings.",
        anyOf: [{ type: "string", minLength: 1 }, { type: "array", items: { type: "string" }, minItems: 1 }],
      },
      ...shell &&
        {
          shell: {
            type: "boolean",
            description: "Run the line in a shell, for pipes, redirections, globs and variables.",
          },
        },
      cwd: { type: "string", description: "The working directory." },
      ...(env === true || (env && env.length > 0)) &&
        { env: { type: "object", description: "Environment variables to set.", ...variables } },
      timeout_seconds: {
        type: "number",
        exclusiveMinimum: 0,
        ...ceiling,
        description: "Stop the command after this long.",
      },
    },
    required: ["command"],
    additionalProperties: false,
  };
}

const CHECKS = {
  command: (value: unknown): Command => value as Command,
  shell: checkBoolean,
  cwd: checkName,
  env: (value: unknown, name: string): Record<string, string> => {
    if (!isRecord(value)) wrong(name, "an object", value);
    const text = (each: unknown): string =>
      typeof each === "number" || typeof each === "boolean" ? String(each) : each as string;
    // To the library, null would remove the host's value. From a model it means "not given".
    const given = Object.entries(value).filter(([, each]) => each !== null && each !== undefined);
    return Object.fromEntries(given.map(([variable, each]) => [variable, text(each)]));
  },
  timeout_seconds: (value: unknown, name: string): number => {
    const seconds = typeof value === "string" && value.trim() !== "" ? Number(value) : value;
    return typeof seconds === "number" && seconds > 0
      ? parseTimeout(seconds * 1000, name)
      : wrong(name, "a number above 0", value);
  },
};

/** Checks a model's input against the allowance, or throws an error that tells the model what to change. */
export function readInput(
  input: unknown,
  allowance: Allowance,
): Omit<ToolInput, "timeout_seconds"> & { readonly timeout: number } {
  if (!isRecord(input)) wrong("The input", "an object with a command", input);
  // Models fill fields that they do not mean with null or an empty string.
  const meant = Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null && value !== ""));
  const unknown = Object.keys(meant).find((name) => !Object.hasOwn(CHECKS, name));
  if (unknown !== undefined) {
    const offered = Object.keys(schemaFor(allowance).properties);
    throw new TypeError(`Unknown field ${show(unknown)}: use ${offered.join(", ")}`);
  }
  const { command = "", timeout_seconds: timeout = Infinity, ...rest } = checkFields(CHECKS, meant);
  if (rest.shell && !allowance.shell) {
    throw new TypeError("shell is not allowed: run one program at a time, with its arguments");
  }
  const { env } = allowance;
  const refused = Object.keys(rest.env ?? {}).find((name) => env !== true && !(env && env.includes(name)));
  if (refused !== undefined) {
    const others = Array.isArray(env) && env.length > 0 ? `; only ${env.join(", ")} may be set` : "";
    throw new TypeError(`Setting the variable ${show(refused)} is not allowed${others}`);
  }
  return { ...rest, command, timeout: Math.min(timeout, allowance.timeoutMs) };
}
