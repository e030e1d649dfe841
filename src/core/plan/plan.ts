import type { Environment, Signal, StreamName } from "../backend.ts";
import type { Containment } from "../containment.ts";
import { type Interruption, messageOf, show, startFailure } from "../fault.ts";
import type { System } from "../system.ts";
import { checkText, toArgv } from "./command.ts";
import { childEnvironment, variableIn } from "./environment.ts";
import { pathsOf, preferLocalPrograms } from "./lookup.ts";
import type { LeftoverPolicy, Overflow } from "./options.ts";
import type { CleanTarget, Settings } from "./settings.ts";
import { formatSize } from "./units.ts";
import { windowsShellCommand } from "./windows.ts";

/** The call that a plan is for. A few defaults depend on it. */
export type CallKind = "run" | "text" | "lines" | "start" | "inner-stage";

/** Where one output stream goes. */
export interface Route {
  /** Bytes to keep, or `null` when the stream is not captured. */
  readonly keep: number | null;
  readonly overflow: Overflow;
  /** Show it on the host's own stream. */
  readonly show: boolean;
  readonly file: { readonly path: string; readonly append: boolean } | null;
  /** The most to write to the file, or to show. */
  readonly writeLimit: number;
  /** The caller gets no result beside it that could say that its end is missing. */
  readonly mustBeWhole: boolean;
}

/** One command with its options settled. It never changes, and it is plain data, so it can go to another thread. */
export interface Plan {
  readonly command: readonly string[];
  readonly usesShell: boolean;
  readonly cwd: string;
  readonly env: Environment;
  readonly extendEnv: boolean;
  readonly outerMarks: string | null;
  /** Why it cannot start, where that is known already. */
  readonly refusal: Interruption | null;

  readonly stdin: "ignore" | "inherit" | "pipe" | { readonly file: string };
  readonly interactive: boolean | null;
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

const MIB = 2 ** 20;
/** The longest string on the engine with the shortest ones, so that a limit means the same everywhere. */
const LONGEST_STRING = 2 ** 29 - 24;
const LARGEST_BUFFER = 2 ** 31 - 1;

/** Settles a command and its options, or throws an error that names what is wrong with them. */
export function makePlan(command: unknown, settings: Settings, kind: CallKind, system: System): Plan {
  const { cwd, refusal: cwdRefusal } = workingDirectory(settings, system);
  const { env, extendEnv, outerMarks, refusal: envRefusal } = childEnvironment(settings, system);
  let refusal = cwdRefusal ?? envRefusal;
  if (settings.preferLocal) {
    const searchPath = variableIn(env, "PATH", system.platform === "win32") ??
      (extendEnv ? system.variable("PATH") : "");
    if (searchPath !== null) preferLocalPrograms(env, searchPath, cwd, system);
    else refusal ??= startFailure("permission-denied", `Cannot use preferLocal without ${system.lacks("env")}`);
  }
  const plan: Plan = {
    command: settings.shell
      ? shellCommand(command, settings.shell, system)
      : toArgv(command, system.platform === "win32"),
    usesShell: Boolean(settings.shell),
    cwd,
    env,
    extendEnv,
    outerMarks,
    refusal,
    stdin: stdinOf(settings, kind, system),
    interactive: settings.interactive ?? null,
    inputLimit: settings.inputLimit ?? Infinity,
    stdout: routeOf("stdout", settings.stdout, settings, kind, system),
    stderr: routeOf("stderr", settings.stderr === "stdout" ? "ignore" : settings.stderr, settings, kind, system),
    mergeStderr: settings.stderr === "stdout",
    encoding: settings.encoding ?? "utf-8",
    lineLimit: atMost(settings.lineLimit ?? 64 * MIB, LONGEST_STRING, "lineLimit", "a string"),
    splitOnCR: settings.splitOnCR ?? false,
    secrets: settings.secrets ?? [],
    timeout: settings.timeout ?? Infinity,
    idleTimeout: settings.idleTimeout ?? Infinity,
    hostSignals: settings.hostSignals ?? false,
    killSignal: settings.killSignal ? knownSignal(settings.killSignal, "killSignal", system) : "SIGTERM",
    killDelay: settings.killDelay ?? 5000,
    killTimeout: settings.killTimeout ?? 5000,
    drainTimeout: settings.drainTimeout ?? 2000,
    leftovers: settings.leftovers ?? "stop",
    spare: settings.spare ?? [],
    tracksDaemons: (settings.containment ?? "tree") === "tree" && isLikelyToBeStopped(settings, kind),
    feedsNextStage: kind === "inner-stage",
    containment: settings.containment ?? "tree",
    okCodes: settings.okCodes ?? [0],
  };
  refuseConflicts(plan, settings, kind, system);
  return Object.freeze(plan);
}

export function knownSignal(signal: Signal, name: string, system: System): Signal {
  if (system.signalNumber(signal) !== undefined) return signal;
  throw new RangeError(`${name} must be the name of a signal, such as "SIGINT"; got ${show(signal)}`);
}

function isLikelyToBeStopped(settings: Settings, kind: CallKind): boolean {
  const { timeout = Infinity, idleTimeout = Infinity, signal, hostSignals, outputLimit, leftovers, isClosable } =
    settings;
  return kind === "start" || kind === "lines" || Math.min(timeout, idleTimeout) !== Infinity ||
    Boolean(signal || hostSignals || outputLimit || isClosable) || leftovers === "stop-all" || leftovers === "adopt";
}

function workingDirectory({ cwd = "." }: Settings, system: System): { cwd: string; refusal: Interruption | null } {
  const paths = pathsOf(system);
  try {
    return { cwd: paths.isAbsolute(cwd) ? paths.resolve(cwd) : paths.resolve(system.cwd(), cwd), refusal: null };
  } catch (error) {
    const message = `The host's working directory is gone, so give an absolute cwd: ${messageOf(error)}`;
    return { cwd, refusal: startFailure("cwd-not-found", message, error) };
  }
}

function shellCommand(command: unknown, shell: true | string, system: System): string[] {
  if (Array.isArray(command)) throw new TypeError("With shell, the command must be a string: see shellQuote");
  const script = checkText(command, "The command");
  if (script.trim() === "") throw new TypeError("The command is empty");
  if (system.platform === "win32") return windowsShellCommand(script, shell, system);
  return [shell === true ? "/bin/sh" : shell, "-c", script];
}

function stdinOf({ stdin, input, inputLimit = Infinity }: Settings, kind: CallKind, system: System): Plan["stdin"] {
  if (input) {
    if (stdin && stdin !== "pipe") throw new TypeError("Give input or stdin, not both");
    if (input instanceof Uint8Array && input.length > inputLimit) {
      throw new RangeError(`input is ${input.length} bytes, which is over the inputLimit of ${formatSize(inputLimit)}`);
    }
    return "pipe";
  }
  if (stdin === "pipe" && kind !== "start") throw new TypeError('Only start can write to stdin: "pipe"; use input');
  if (typeof stdin === "object") return { file: hostPath(stdin.file, system) };
  return stdin ?? (kind === "start" ? "pipe" : "ignore");
}

function routeOf(
  stream: StreamName,
  target: CleanTarget = "capture",
  settings: Settings,
  kind: CallKind,
  system: System,
): Route {
  if (typeof target === "object") {
    const file = { path: hostPath(target.file, system), append: target.append ?? false };
    return {
      keep: null,
      overflow: settings.overflow ?? "kill",
      show: false,
      file,
      writeLimit: target.limit ?? Infinity,
      mustBeWhole: false,
    };
  }
  const limit = settings.outputLimit?.[stream] ?? (kind === "start" ? 8 : 64) * MIB;
  const keep = settings.encoding === "bytes"
    ? atMost(limit, LARGEST_BUFFER, "outputLimit", "a buffer")
    : atMost(limit, LONGEST_STRING, "outputLimit", "a string");
  // What `text` returns has no room to say that its beginning was dropped.
  const isText = kind === "text" && stream === "stdout";
  const rolls = kind === "start" || kind === "lines" || (target === "tee" && !isText);
  return {
    keep: target === "capture" || target === "tee" ? keep : null,
    overflow: settings.overflow ?? (rolls ? "tail" : "kill"),
    show: target === "tee" || target === "inherit",
    file: null,
    writeLimit: Infinity,
    mustBeWhole: isText,
  };
}

function hostPath(file: string, system: System): string {
  const paths = pathsOf(system);
  return paths.isAbsolute(file) ? file : paths.resolve(system.cwd(), file);
}

function atMost(limit: number, most: number, name: string, holder: string): number {
  if (limit <= most) return limit;
  throw new RangeError(`${name} must be at most ${most} bytes, which is what ${holder} can hold; got ${limit}`);
}

function refuseConflicts(plan: Plan, settings: Settings, kind: CallKind, system: System): void {
  if (plan.encoding === "bytes" && (kind === "text" || kind === "lines")) {
    throw new TypeError(`${kind} gives text, so encoding cannot be "bytes"; use run or start`);
  }
  if (kind === "text" && plan.stdout.keep === null) {
    throw new TypeError('text returns stdout, so stdout must be "capture" or "tee"');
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
