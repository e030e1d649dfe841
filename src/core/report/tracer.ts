import type { Environment } from "../backend.ts";
import { callable, checkFields, checkName, listOf, oneOf } from "../plan/checks.ts";
import { MARKER, variableIn } from "../plan/environment.ts";
import type { Trace } from "../plan/options.ts";
import { joinPosix, joinPowerShell, quotePosix, quotePowerShell } from "../plan/quoting.ts";

/** What a traced line says about the environment. */
export interface EnvChanges {
  /** Variables to set. */
  readonly set?: Environment | undefined;
  /** Names to unset. */
  readonly removed?: readonly string[] | undefined;
  /** Names to report, in a comment, as absent from the child's environment. */
  readonly missing?: readonly string[] | undefined;
  /** Start from an empty environment. */
  readonly clear?: boolean | undefined;
}

/** How {@link commandTracer} writes its lines. */
export interface TracerOptions {
  /**
   * Which variables to show: `"none"` (the default), those that differ from the host's (`"changed"`), all of them
   * (`"recreated"`), the listed ones, or what a function of both environments picks.
   */
  readonly env?:
    | "none"
    | "changed"
    | "recreated"
    | readonly string[]
    | ((env: Environment, hostEnv: Environment) => EnvChanges)
    | undefined;
  /** The shell to write for. By default, PowerShell on Windows and a POSIX shell elsewhere. */
  readonly shell?: "posix" | "powershell" | undefined;
}

type Selection = NonNullable<TracerOptions["env"]>;

export function makeTracer(
  log: (line: string) => unknown,
  options: TracerOptions,
  windows: boolean,
): (trace: Trace) => void {
  callable(log, "log");
  const checks = {
    env: (value: unknown, name: string): Selection =>
      typeof value === "function"
        ? value as Selection
        : Array.isArray(value)
        ? listOf(checkName)(value, name)
        : oneOf("none", "changed", "recreated")(value, name),
    shell: oneOf("posix", "powershell"),
  };
  const { env = "none", shell = windows ? "powershell" : "posix" } = checkFields(checks, options);
  return (trace) => {
    const changes = select(env, trace, windows);
    const line = shell === "posix" ? posixLine(trace, changes) : powerShellLine(trace, changes);
    // No line that every shell reads could set the identity.
    const { argv0, uid, gid } = trace;
    const notes = Object.entries({ missing: changes.missing?.join(", ") || undefined, argv0, uid, gid })
      .flatMap(([name, value]) => value === undefined ? [] : `${name}: ${`${value}`.replace(/[^\w.,/* -]/g, "?")}`);
    log(notes.length > 0 ? `${line} # ${notes.join("; ")}` : line);
  };
}

function select(selection: Selection, { cwd, env, hostEnv }: Trace, windows: boolean): EnvChanges {
  if (typeof selection === "function") return selection(env, hostEnv);
  if (selection === "none") return {};
  const entries = Object.entries(env).filter(([name]) => name !== MARKER);
  if (selection === "recreated") return { clear: true, set: Object.fromEntries(entries) };
  const lacks = (name: string): boolean => variableIn(env, name, windows) === undefined;
  if (selection === "changed") {
    // The line's own `cd` sets PWD.
    const changed = entries.filter(([name, value]) =>
      value !== (name === "PWD" ? cwd : undefined) && value !== variableIn(hostEnv, name, windows)
    );
    return {
      set: Object.fromEntries(changed),
      removed: Object.keys(hostEnv).filter((name) => name !== MARKER && lacks(name)),
    };
  }
  const present = selection.filter((name) => !lacks(name));
  const set = Object.fromEntries(present.map((name) => [name, variableIn(env, name, windows) ?? ""]));
  return { set, missing: selection.filter(lacks) };
}

/** A subshell, so that pasting it changes nothing in the shell that it is pasted into. */
function posixLine({ command, cwd }: Trace, { set = {}, removed = [], clear }: EnvChanges): string {
  const flags = clear ? ["-i"] : removed.flatMap((name) => ["-u", name]);
  const assignments = Object.entries(set).map(([name, value]) => `${name}=${value}`);
  // `exec` runs the program and never a builtin of the same name, as we do.
  if (flags.length + assignments.length === 0) return `(cd ${quotePosix(cwd)} && exec ${joinPosix(command)})`;
  // `env` would take a program with an equals sign in its name for one more assignment. `nice -n 0` only runs it.
  const program = command[0]?.includes("=") ? ["/usr/bin/nice", "-n", "0", "--", ...command] : command;
  return `(cd ${quotePosix(cwd)} && exec ${joinPosix(["env", ...flags, "--", ...assignments, ...program])})`;
}

function powerShellLine({ command, cwd }: Trace, { set = {}, removed = [], clear }: EnvChanges): string {
  const item = (name: string): string => `-LiteralPath ${quotePowerShell(`Env:${name}`)}`;
  return [
    `Set-Location -LiteralPath ${quotePowerShell(cwd)} -ErrorAction Stop`,
    ...clear ? ["Remove-Item Env:*"] : removed.map((name) => `Remove-Item ${item(name)} -ErrorAction Ignore`),
    ...Object.entries(set).map(([name, value]) => `Set-Item ${item(name)} -Value ${quotePowerShell(value)}`),
    joinPowerShell(command),
  ].join("; ");
}
