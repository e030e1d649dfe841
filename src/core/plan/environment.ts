import type { Environment } from "../backend.ts";
import { type Interruption, show, startFailure } from "../fault.ts";
import type { System } from "../system.ts";
import type { Settings } from "./settings.ts";
import { TERMINAL_VARIABLES } from "./terminal.ts";

/** The variable that marks a run's descendants: one mark for each run that they are under. */
export const MARKER = "RUNLEASH_RUN";

export interface ChildEnvironment {
  readonly env: Record<string, string>;
  /** The host may not read its variables, so `env` holds only what is laid over them. */
  readonly extendEnv: boolean;
  /** The marks of the runs that the host itself is under, or `null` when the child is to carry none. */
  readonly outerMarks: string | null;
  /** Why this environment cannot be given. */
  readonly refusal: Interruption | null;
}

export function childEnvironment(settings: Settings, cwd: string, system: System): ChildEnvironment {
  const { inheritEnv = true } = settings;
  const windows = system.platform === "win32";
  const inherited = inheritEnv === true ? system.environment() : {};
  const env = inherited ?? {};
  let refusal: Interruption | null = null;
  const deny = (what: string): void => {
    refusal ??= startFailure("permission-denied", `Cannot ${what} without ${system.lacks("env")}`);
  };

  for (const name of Array.isArray(inheritEnv) ? inheritEnv : []) {
    const value = system.variable(name);
    if (value === null) deny(`pass on the variable ${show(name)}`);
    else if (value !== undefined) env[name] = value;
  }
  // Hardly any Windows program starts without it.
  const systemRoot = windows && inheritEnv !== true && system.variable("SystemRoot");
  if (systemRoot) env[spellingIn(env, "SystemRoot")] = systemRoot;
  // Programs such as make trust PWD. One that leads to the same place through a link is what the user knows it by.
  const isStale = env.PWD === undefined
    ? settings.cwd !== undefined && inheritEnv === true && !windows
    : env.PWD !== cwd &&
      (settings.cwd !== undefined || !(system.lacks("read", env.PWD) || system.realPath(env.PWD) === cwd));
  if (isStale) env.PWD = cwd;
  for (const [name, value] of settings.terminal ? TERMINAL_VARIABLES : []) {
    if (value === null) delete env[name];
    else env[name] = value;
  }
  for (const [name, value] of settings.env ?? []) {
    if (windows) delete env[spellingIn(env, name)];
    if (value !== null) env[name] = value;
    else if (inherited) delete env[name];
    else deny(`remove the variable ${show(name)}`);
  }
  const outerMarks = inheritEnv === false ? null : inherited?.[MARKER] ?? system.variable(MARKER) ?? "";
  return { env, extendEnv: !inherited, outerMarks, refusal };
}

/** A variable's value. On Windows, names have no case. */
export function variableIn(env: Environment, name: string, windows: boolean): string | undefined {
  const spelling = windows ? spellingIn(env, name) : name;
  return Object.hasOwn(env, spelling) ? env[spelling] : undefined;
}

export function spellingIn(env: Environment, name: string): string {
  const upper = name.toUpperCase();
  return Object.keys(env).find((other) => other.toUpperCase() === upper) ?? name;
}
