// What `runleash server` and `runleash group` share.
import { createRunner, type Group, type GroupOptions, type HealthOptions, type MemberOptions } from "../../mod.ts";
import { parseTimeout } from "../core/plan/units.ts";
import { CommandError } from "../core/report/errors.ts";
import type { AnyResult } from "../core/report/result.ts";
import { makeGroup } from "../extras/group/create.ts";
import { host } from "../runtimes/host.ts";
import { duration, names, type Values, variables } from "./arguments.ts";
import { passingDescriptors } from "./descriptors.ts";
import { EXIT, exitCodeFor } from "./terminal.ts";

export const STACK_FLAGS = {
  "then": "value",
  "startup-timeout": "value",
  "cwd": "value",
  "env": "list",
  "spare": "list",
  "help": "switch",
} as const;

type StackValues = Values<typeof STACK_FLAGS>;

export function groupFor(values: StackValues, options: GroupOptions, nameWidth?: number): Group {
  if (values.then?.trim() === "") throw new TypeError("--then needs a command");
  const shared = { cwd: values.cwd, env: variables(values.env), spare: names(values.spare) };
  return makeGroup(host, createRunner, { ...shared, backend: passingDescriptors(host.backend), ...options }, nameWidth);
}

export function startupTimeout(values: StackValues): HealthOptions["timeout"] {
  return duration(values["startup-timeout"], "--startup-timeout", parseTimeout);
}

/** While `--then` needs a server, no end of it is a good one. */
export function serverOptions({ then }: StackValues): MemberOptions<never> {
  return then ? { okCodes: [] } : {};
}

/** Runs the line of `--then`, and stops the servers. It rejects with the first failure, a server's included. */
export async function runThen(
  group: Group,
  name: string,
  line: string,
  options: MemberOptions<never>,
): Promise<AnyResult> {
  const result = await group.run(name, line, { ...options, shell: true });
  await group.stop();
  await group.wait();
  return result;
}

/** A member that has failed never gives 0, whatever its own code says. */
export function exitCodeForFailure(error: CommandError, wasReady: boolean): number {
  const isOverdue = error.name === "CommandTimeoutError";
  return isOverdue ? EXIT.timeout : exitCodeFor(error.result) || (wasReady ? EXIT.failed : EXIT.timeout);
}

/** Throws again whatever is not a command's failure. */
export function asFailure(error: unknown): CommandError {
  if (error instanceof CommandError) return error;
  throw error;
}
