import type { Environment, Signal } from "../backend.ts";
import type { Amounts, Containment } from "../containment.ts";
import { type Interruption, messageOf, show, startFailure } from "../fault.ts";
import type { System } from "../system.ts";
import { checkText, toArgv } from "./command.ts";
import { childEnvironment, variableIn } from "./environment.ts";
import { pathsOf, preferLocalPrograms } from "./lookup.ts";
import type { Identity, LeftoverPolicy } from "./options.ts";
import { lineLimitOf, outputRoute, type Purpose, type Route, type StdinRoute, stdinRoute } from "./routes.ts";
import type { Settings } from "./settings.ts";
import { refuseTerminalConflicts, type WantedSize } from "./terminal.ts";
import { windowsShellCommand } from "./windows/launch.ts";

/** One command with its options settled. It never changes, and it is plain data, so it can go to another thread. */
export interface Plan {
  readonly command: readonly string[];
  readonly usesShell: boolean;
  readonly identity: Identity;
  readonly cwd: string;
  /** Whether that is the host's own, so that a message need not name it. */
  readonly isInHostFolder: boolean;
  readonly env: Environment;
  readonly extendEnv: boolean;
  readonly outerMarks: string | null;
  /** Why it cannot start, where that is known already. */
  readonly refusal: Interruption | null;

  readonly stdin: StdinRoute;
  readonly interactive: boolean | null;
  readonly terminal: WantedSize | null;
  readonly inputLimit: number;
  readonly stdout: Route;
  readonly stderr: Route;
  readonly mergeStderr: boolean;
  readonly encoding: string;
  readonly lineLimit: number;
  readonly splitOnCR: boolean;
  readonly secrets: readonly string[];

  readonly timeout: number;
  readonly idleTimeout: number;
  /** `null` when the run is not measured. */
  readonly limits: Amounts | null;
  readonly hostSignals: boolean;
  readonly killSignal: Signal;
  readonly killDelay: number;
  readonly killTimeout: number;
  readonly drainTimeout: number;
  readonly leftovers: LeftoverPolicy;
  readonly spare: readonly string[];
  readonly tracksDaemons: boolean;
  readonly feedsNextStage: boolean;
  readonly containment: Containment;
  readonly okCodes: readonly number[];
}

/** Settles a command and its options, or throws an error that names what is wrong with them. */
export function makePlan(command: unknown, settings: Settings, purpose: Purpose, system: System): Plan {
  if (system.refusal) throw new Error(system.refusal);
  const { cwd, isInHostFolder, refusal: cwdRefusal } = workingDirectory(settings, system);
  const { env, extendEnv, outerMarks, refusal: envRefusal } = childEnvironment(settings, cwd, system);
  let refusal = cwdRefusal ?? envRefusal;
  if (settings.preferLocal) {
    const searchPath = variableIn(env, "PATH", system.platform === "win32") ??
      (extendEnv ? system.variable("PATH") : "");
    if (searchPath !== null) preferLocalPrograms(env, searchPath, cwd, system);
    else refusal ??= startFailure("permission-denied", `Cannot use preferLocal without ${system.lacks("env")}`);
  }
  const limits = limitsOf(settings);
  const plan: Plan = {
    command: settings.shell
      ? shellCommand(command, settings.shell, system)
      : toArgv(command, system.platform === "win32"),
    usesShell: Boolean(settings.shell),
    identity: identityOf(settings),
    cwd,
    isInHostFolder,
    env,
    extendEnv,
    outerMarks,
    refusal,
    stdin: stdinRoute(settings, purpose.kind, system),
    interactive: settings.terminal ? false : settings.interactive ?? null,
    terminal: settings.terminal || null,
    inputLimit: settings.inputLimit ?? Infinity,
    stdout: outputRoute("stdout", settings, purpose, system),
    stderr: outputRoute("stderr", settings, purpose, system),
    mergeStderr: settings.stderr === "stdout" || Boolean(settings.terminal),
    encoding: settings.encoding ?? "utf-8",
    lineLimit: lineLimitOf(settings),
    splitOnCR: settings.splitOnCR ?? false,
    secrets: settings.secrets ?? [],
    timeout: settings.timeout ?? Infinity,
    idleTimeout: settings.idleTimeout ?? Infinity,
    limits,
    hostSignals: settings.hostSignals ?? false,
    killSignal: settings.killSignal ? knownSignal(settings.killSignal, "killSignal", system) : "SIGTERM",
    killDelay: settings.killDelay ?? 5000,
    killTimeout: settings.killTimeout ?? 5000,
    drainTimeout: settings.drainTimeout ?? 2000,
    leftovers: settings.leftovers ?? "stop",
    spare: settings.spare ?? [],
    tracksDaemons: (settings.containment ?? "tree") === "tree" &&
      (limits !== null || isLikelyToBeStopped(settings, purpose)),
    feedsNextStage: purpose.feedsNextStage ?? false,
    containment: settings.containment ?? "tree",
    okCodes: settings.okCodes ?? [0],
  };
  refuseConflicts(plan, settings, purpose, system);
  if (plan.terminal) refuseTerminalConflicts(settings, purpose);
  return Object.freeze(plan);
}

export function knownSignal(signal: Signal, name: string, system: System): Signal {
  if (system.signalNumber(signal) !== undefined) return signal;
  throw new RangeError(`${name} must be the name of a signal, such as "SIGINT"; got ${show(signal)}`);
}

function identityOf({ argv0, uid, gid }: Settings): Identity {
  return { ...argv0 !== undefined && { argv0 }, ...uid !== undefined && { uid }, ...gid !== undefined && { gid } };
}

function limitsOf(
  { measure, cpuLimit = Infinity, memoryLimit = Infinity, processLimit = Infinity }: Settings,
): Amounts | null {
  const isMeasured = measure || Math.min(cpuLimit, memoryLimit, processLimit) !== Infinity;
  return isMeasured ? { cpu: cpuLimit, memory: memoryLimit, processes: processLimit } : null;
}

function isLikelyToBeStopped(settings: Settings, { kind, isClosable }: Purpose): boolean {
  const { timeout = Infinity, idleTimeout = Infinity, signal, hostSignals, outputLimit, leftovers } = settings;
  return kind === "start" || kind === "lines" || Math.min(timeout, idleTimeout) !== Infinity ||
    Boolean(signal || hostSignals || outputLimit || isClosable) || leftovers === "stop-all" || leftovers === "adopt";
}

function workingDirectory({ cwd = "." }: Settings, system: System): Pick<Plan, "cwd" | "isInHostFolder" | "refusal"> {
  const paths = pathsOf(system);
  try {
    const home = system.cwd();
    const resolved = paths.resolve(home, cwd);
    return { cwd: resolved, isInHostFolder: resolved === home, refusal: null };
  } catch (error) {
    if (paths.isAbsolute(cwd)) return { cwd: paths.resolve(cwd), isInHostFolder: false, refusal: null };
    const message = `The host's working directory is gone, so give an absolute cwd: ${messageOf(error)}`;
    return { cwd, isInHostFolder: cwd === ".", refusal: startFailure("cwd-not-found", message, error) };
  }
}

function shellCommand(command: unknown, shell: true | string, system: System): string[] {
  if (Array.isArray(command)) throw new TypeError("With shell, the command must be a string: see shellQuote");
  const script = checkText(command, "The command");
  if (script.trim() === "") throw new TypeError("The command is empty");
  if (system.platform === "win32") return windowsShellCommand(script, shell, system);
  return [shell === true ? "/bin/sh" : shell, "-c", script];
}

function refuseConflicts(plan: Plan, settings: Settings, { kind }: Purpose, system: System): void {
  if (plan.encoding === "bytes" && (kind === "text" || kind === "lines")) {
    throw new TypeError(`${kind} gives text, so encoding cannot be "bytes"; use run or start`);
  }
  if (kind === "text" && plan.stdout.keep === null && !plan.feedsNextStage) {
    throw new TypeError('text returns stdout, so stdout must be "capture", "tee" or { file, capture: true }');
  }
  if (plan.secrets.length > 0 && plan.encoding === "bytes") {
    throw new TypeError('secrets cannot be used with encoding "bytes": masking would corrupt the data');
  }
  if (plan.secrets.length > 0 && (settings.stdout === "inherit" || settings.stderr === "inherit")) {
    throw new TypeError('secrets cannot be masked in "inherit" output; use "tee"');
  }
  const source = typeof plan.stdin === "object" && system.inspect(plan.stdin.file)?.isFile && plan.stdin.file;
  const isSource = (file?: string): boolean =>
    Boolean(source && file && system.realPath(file) === system.realPath(source));
  if (isSource(plan.stdout.file?.path) || isSource(plan.stderr.file?.path)) {
    throw new TypeError(`stdin and the output name the same file, which would destroy it: ${show(source)}`);
  }
}
