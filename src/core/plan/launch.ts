import type { Capability, Environment, SpawnRequest } from "../backend.ts";
import { codeOf, type Interruption, messageOf, quote, startFailure } from "../fault.ts";
import type { Host, System } from "../system.ts";
import { variableIn } from "./environment.ts";
import { isBareName, lookUp, preferLocalPrograms } from "./lookup.ts";
import type { Plan } from "./plan.ts";
import { inRealFolder, judge } from "./policy.ts";
import { readScope } from "./read-scope.ts";
import { refuseUnenforced } from "./resources.ts";
import type { Settings } from "./settings.ts";
import { windowsLaunch } from "./windows/launch.ts";

/** The program and arguments that a backend is given. */
export interface Launch extends Pick<SpawnRequest, "file" | "args" | "verbatimArguments"> {
  /** The child's whole environment, where that is not the plan's. */
  readonly env?: Environment;
}

/** Finds the executable and judges it. This happens at the launch, since a queued run's program may be new by then. */
export function resolveLaunch(plan: Plan, settings: Settings, { system, backend, trees }: Host): Launch | Interruption {
  if (plan.refusal) return plan.refusal;
  const [name = "", ...args] = plan.command;
  const local = backend.local === true;
  const unserved = Object.keys(plan.identity).find((option) => !backend.capabilities?.includes(option as Capability));
  if (unserved) {
    return startFailure("spawn-failed", `The option ${unserved} cannot be served by this backend or system`);
  }
  if (plan.terminal && !backend.capabilities?.includes("terminal")) {
    return terminalUnavailable(
      'it takes Linux or macOS, or a backend that declares "terminal", as one on node-pty can',
    );
  }
  const unenforced = plan.limits && refuseUnenforced(plan.limits, trees, local);
  if (unenforced) return unenforced;
  const windows = system.platform === "win32";
  const knowsPath = !plan.extendEnv || variableIn(plan.env, "PATH", windows) !== undefined;
  const scope = readScope(system);
  const mayLook = local && (knowsPath || !isBareName(name, system));
  const seen = mayLook ? lookUp(name, plan.env, plan.cwd, scope.system) : null;
  // A folder that could not be read may hold the program that comes first.
  const hasLooked = mayLook && !scope.missingFlag();
  const found = hasLooked ? seen : null;
  let file = found?.path ?? name;

  if (settings.policy) {
    const lackedFlag = (): string | null => local ? scope.missingFlag() ?? system.lacks("env") : null;
    // Judge and launch a path in which no folder link can be swapped meanwhile.
    if (found) file = inRealFolder(file, scope.system);
    const refusal = lackedFlag()
      ? null
      : judge(settings.policy, { plan, executable: found && file, local }, scope.system);
    if (lackedFlag()) return startFailure("permission-denied", `Cannot enforce a policy without ${lackedFlag()}`);
    if (refusal) return refusal;
  }
  if (!local) return { file, args, verbatimArguments: false };

  const cwdFailure = checkWorkingDirectory(plan, system);
  if (cwdFailure) return cwdFailure;
  if (found?.isExecutable === false) return notExecutable(file, system);
  // A host that may not look leaves that to its backend, which must not fall back on a PATH of its own.
  if (!found && (hasLooked || (isBareName(name, system) && lacksPath(plan, windows)))) return notFound(plan, system);
  if (!windows) return { file, args, verbatimArguments: false };

  const { usesShell, env, cwd } = plan;
  if (!found && !/\.(exe|com)$/i.test(name)) {
    const flag = scope.missingFlag() ?? system.lacks("env");
    return startFailure("permission-denied", `Cannot rule out a batch file without ${flag}; name the .exe in full`);
  }
  const allowBatchFiles = settings.allowBatchFiles ?? false;
  return windowsLaunch({ executable: file, args, usesShell, allowBatchFiles, env, cwd }, system);
}

export function terminalUnavailable(why: string, cause?: unknown): Interruption {
  return startFailure("terminal-unavailable", `No terminal can be had: ${why}`, cause);
}

function lacksPath(plan: Plan, windows: boolean): boolean {
  return !plan.extendEnv && !variableIn(plan.env, "PATH", windows);
}

function checkWorkingDirectory({ cwd }: Plan, system: System): Interruption | null {
  if (system.lacks("read", cwd)) return null;
  const facts = system.inspect(cwd);
  if (facts?.isDirectory) return null;
  return startFailure(
    "cwd-not-found",
    `The working directory ${quote(cwd)} ${facts ? "is not a folder" : "was not found"}`,
  );
}

function notFound(plan: Plan, system: System, cause?: unknown): Interruption {
  const [name = ""] = plan.command;
  const where = isBareName(name, system) ? ` on PATH${adviceOn(name, plan, system)}` : "";
  return startFailure("not-found", `The program ${quote(name)} was not found${where}`, cause);
}

function adviceOn(name: string, plan: Plan, system: System): string {
  if (lacksPath(plan, system.platform === "win32")) {
    return ": the child's environment has no PATH, so give a path or pass PATH on";
  }
  if (/\s/.test(name)) return ": the program and each of its arguments must be a word of its own";
  if (name === "cd") return ": it is part of a shell, so set cwd instead";
  const local = {};
  preferLocalPrograms(local, undefined, plan.cwd, system);
  return lookUp(name, local, plan.cwd, system) ? ", but it is in node_modules/.bin: use preferLocal, or npx" : "";
}

function notExecutable(file: string, system: System, cause?: unknown): Interruption {
  const why = system.inspect(file)?.isDirectory ? "it is a folder" : "it needs execute permission";
  return startFailure("not-executable", `${quote(file)} cannot be run: ${why}`, cause);
}

/** Says why a backend could not start a process. The system's own error often blames the wrong file. */
export function explainStartFailure(
  error: unknown,
  plan: Plan,
  { file }: Launch,
  { system, backend }: Host,
): Interruption {
  const local = backend.local === true;
  const facts = local ? system.inspect(file) : null;
  const cwdFailure = local ? checkWorkingDirectory(plan, system) : null;
  if (cwdFailure) return { ...cwdFailure, cause: error };
  switch (codeOf(error)) {
    case "ENOENT":
    case "ENOTDIR":
      return facts ? badInterpreter(file, system, error) : notFound(plan, system, error);
    case "ENOCWD":
      return startFailure("cwd-not-found", `The working directory ${quote(plan.cwd)} was not found`, error);
    case "ENOEXEC":
    case "EACCES":
      return startFailure("not-executable", `The system refused to run ${quote(file)} in ${quote(plan.cwd)}`, error);
    case "EPERM":
      return startFailure("permission-denied", whyDenied(error, plan), error);
    case "ENOTTY":
      return terminalUnavailable(messageOf(error), error);
    case "E2BIG":
      return startFailure(
        "arguments-too-long",
        "The arguments and environment are too long; pass data as input",
        error,
      );
    case "EMFILE":
    case "ENFILE":
    case "EAGAIN":
    case "ENOMEM": {
      const message = `The host is out of descriptors, processes or memory (${codeOf(error)}); set concurrency`;
      return startFailure("out-of-resources", message, error);
    }
    default:
      return startFailure("spawn-failed", `The command could not start: ${messageOf(error)}`, error);
  }
}

function whyDenied(error: unknown, { identity: { uid, gid } }: Plan): string {
  return `${(uid ?? gid) === undefined ? "" : "Only root may set another uid or gid: "}${messageOf(error)}`;
}

/** The interpreter that a script's first line names, carriage return and all. */
export function interpreterOf(head: string): string | undefined {
  return /^#![ \t]*([^ \t\n]+)/.exec(head)?.[1];
}

function badInterpreter(file: string, system: System, cause: unknown): Interruption {
  const interpreter = interpreterOf(system.readText(file, 256) ?? "");
  const why = interpreter === undefined
    ? "the loader that it was built for is missing"
    : interpreter.endsWith("\r")
    ? "its first line ends in a carriage return; save it with LF line endings"
    : `its interpreter ${quote(interpreter)} was not found`;
  return startFailure("bad-interpreter", `${quote(file)} cannot be run: ${why}`, cause);
}
