import { show } from "../../../core/fault.ts";
import { checkName, isRecord, wrong } from "../../../core/plan/checks.ts";
import type { Command } from "../../../core/plan/command.ts";
import { asText, checkFlag, checkSeconds, type Field, type FieldSchema } from "../fields.ts";
import { nullable } from "../schema.ts";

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

/** What the host lets a model choose. */
export interface Allowance {
  readonly shell: boolean;
  readonly env: boolean | readonly string[];
  readonly timeoutMs: number;
}

export type CommandFields = {
  readonly command: Field<Command>;
  readonly shell: Field<boolean>;
  readonly cwd: Field<string>;
  readonly env: Field<Record<string, string>>;
  /** It is read as milliseconds. */
  readonly timeout_seconds: Field<number>;
};

export function fieldsFor({ shell, env, timeoutMs }: Allowance): CommandFields {
  const ceiling = timeoutMs === Infinity ? {} : { maximum: timeoutMs / 1000, default: timeoutMs / 1000 };
  return {
    command: {
      isRequired: true,
      schema: {
        description: "The program and its arguments: one line with POSIX quoting, or an array of strings.",
        anyOf: [{ type: "string", minLength: 1 }, { type: "array", items: { type: "string" }, minItems: 1 }],
      },
      check: (value) => value as Command,
    },
    shell: {
      schema: shell
        ? { type: "boolean", description: "Run the line in a shell, for pipes, redirections, globs and variables." }
        : null,
      check(value: unknown, name: string): boolean {
        if (shell || !checkFlag(value, name)) return checkFlag(value, name);
        throw new TypeError("shell is not allowed: run one program at a time, with its arguments");
      },
    },
    cwd: { schema: { type: "string", description: "The working directory." }, check: checkName },
    env: {
      schema: variablesSchema(env),
      // The strict rules have no object with free names.
      strictSchema: env === true
        ? { type: "array", items: { type: "string" }, description: "Environment variables to set, as NAME=value." }
        : undefined,
      check: (value, name) => checkVariables(value, name, env),
    },
    timeout_seconds: {
      schema: { type: "number", exclusiveMinimum: 0, ...ceiling, description: "Stop the command after this long." },
      check: (value, name) => checkSeconds(value, name) || wrong(name, "a number above 0", value),
    },
  };
}

function variablesSchema(allowed: Allowance["env"]): FieldSchema | null {
  const common = { type: "object", description: "Environment variables to set." };
  if (allowed === true) return { ...common, additionalProperties: { type: "string" } };
  if (!allowed || allowed.length === 0) return null;
  const properties = Object.fromEntries(allowed.map((name) => [name, nullable({ type: "string" })]));
  return { ...common, properties, additionalProperties: false };
}

function checkVariables(value: unknown, name: string, allowed: Allowance["env"]): Record<string, string> {
  const split = (assignment: unknown): string[] =>
    /^([^=]+)=(.*)$/s.exec(String(assignment))?.slice(1) ?? wrong(`Each of ${name}`, "NAME=value", assignment);
  if (!isRecord(value) && !Array.isArray(value)) wrong(name, "an object", value);
  // To the library, null would remove the host's value. From a model it means "not given".
  const given = (Array.isArray(value) ? value.map(split) : Object.entries(value))
    .filter(([, each]) => each !== null && each !== undefined);
  const refused = given.find(([variable = ""]) => allowed !== true && !(allowed && allowed.includes(variable)));
  if (!refused) return Object.fromEntries(given.map(([variable, each]) => [variable, asText(each) as string]));
  const others = Array.isArray(allowed) && allowed.length > 0 ? `; only ${allowed.join(", ")} may be set` : "";
  throw new TypeError(`Setting the variable ${show(refused[0])} is not allowed${others}`);
}
