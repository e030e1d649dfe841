import { Buffer } from "node:buffer";
import type { Signal } from "../backend.ts";
import { show } from "../fault.ts";
import { ignore } from "../promises.ts";
import {
  callable,
  checkAbortSignal,
  checkBoolean,
  checkCount,
  type Checked,
  checkFields,
  checkName,
  checkPath,
  integer,
  isRecord,
  listOf,
  oneOf,
  withMethods,
  wrong,
} from "./checks.ts";
import { checkText } from "./command.ts";
import type { Input, OutputMonitor, OutputStream, PolicyRequest, ProcessMonitor, Trace } from "./options.ts";
import { checkTerminal } from "./terminal.ts";
import { parseCpuLimit, parseDuration, parseMemoryLimit, parseSize, parseTimeout } from "./units.ts";

const POLICY_CHECKS = {
  allow: listOf(checkPath),
  block: listOf(checkPath),
  executableRoots: listOf(checkPath),
  cwdRoots: listOf(checkPath),
};

export type CleanRules = Checked<typeof POLICY_CHECKS>;
export type CleanPolicy = CleanRules | ((request: PolicyRequest) => unknown);
/** Text is encoded only as it is written, which saves a copy of it all. */
export type FixedInput = { readonly data: string | Uint8Array; readonly bytes: number };
export type InputStream = Exclude<Input, string | Uint8Array>;
export type CleanInput = FixedInput | { readonly data: InputStream; readonly bytes?: undefined };
export type CleanTarget =
  | ("capture" | "tee" | "inherit" | "ignore")
  | { file: string; append?: boolean; limit?: number; capture?: boolean; stream?: undefined }
  | { stream: OutputStream; file?: undefined };

/** The clean form of each option. Those that add up across a runner and a call become lists. */
const CHECKS = {
  cwd: checkPath,
  env: checkEnv,
  inheritEnv: (value: unknown, name: string) =>
    Array.isArray(value) ? listOf(checkVariableName)(value, name) : checkBoolean(value, name),
  shell: (value: unknown, name: string) => typeof value === "boolean" ? value : checkPath(value, name),
  preferLocal: checkBoolean,
  argv0: checkName,
  uid: integer(0, 2 ** 31 - 1),
  gid: integer(0, 2 ** 31 - 1),
  input: checkInput,
  inputLimit: parseSize,
  stdio: (value: unknown, name: string) =>
    Array.isArray(value) || value === "pipe"
      ? wrong(name, '"inherit" or "ignore"; for anything else, use stdin, stdout and stderr', value)
      : oneOf("inherit", "ignore")(value, name),
  stdin: (value: unknown, name: string) =>
    isRecord(value) && Symbol.asyncIterator in value
      ? wrong(name, '"ignore", "inherit", "pipe" or { file }; give a stream as input', value)
      : isRecord(value)
      ? { file: checkFields({ file: checkPath }, value, name).file ?? checkPath(undefined, `${name}.file`) }
      : oneOf("ignore", "inherit", "pipe")(value, name),
  interactive: checkBoolean,
  terminal: checkTerminal,
  stdout: checkTarget,
  stderr: (value: unknown, name: string) => value === "stdout" ? "stdout" as const : checkTarget(value, name),
  encoding: checkEncoding,
  outputLimit: (value: unknown, name: string): { stdout?: number; stderr?: number } =>
    isRecord(value)
      ? checkFields({ stdout: parseSize, stderr: parseSize }, value, name)
      : { stdout: parseSize(value, name), stderr: parseSize(value, name) },
  overflow: oneOf("kill", "head", "tail", "ends"),
  onStdout: callable<(line: string) => unknown>,
  onStderr: callable<(line: string) => unknown>,
  lineLimit: parseSize,
  splitOnCR: checkBoolean,
  timeout: parseTimeout,
  idleTimeout: parseTimeout,
  signal: (value: unknown, name: string) => [checkAbortSignal(value, name)],
  hostSignals: checkBoolean,
  killSignal: checkSignalName,
  killDelay: parseDuration,
  killTimeout: parseTimeout,
  drainTimeout: parseDuration,
  leftovers: oneOf("stop", "stop-all", "keep", "adopt"),
  spare: listOf(checkProgramName),
  containment: oneOf("tree", "group", "process"),
  measure: checkBoolean,
  cpuLimit: parseCpuLimit,
  memoryLimit: parseMemoryLimit,
  processLimit: checkCount,
  check: checkBoolean,
  okCodes: listOf(integer(0, 2 ** 32 - 1)),
  policy: (value: unknown, name: string): CleanPolicy[] => [
    typeof value === "function" ? value as CleanPolicy : checkFields(POLICY_CHECKS, value, name),
  ],
  allowBatchFiles: checkBoolean,
  stdoutMonitors: listOf(withMethods<OutputMonitor>("process")),
  stderrMonitors: listOf(withMethods<OutputMonitor>("process")),
  processMonitors: listOf((value, name) => {
    const monitor = withMethods<ProcessMonitor>("observe")(value, name);
    return { monitor, period: parseTimeout(monitor.period, `${name}.period`) };
  }),
  tracer: callable<(trace: Trace) => unknown>,
  secrets: checkSecrets,
};

/** Options that have been checked one by one. */
export type Settings = Checked<typeof CHECKS>;

/** Names that people bring from other libraries, or put in the wrong place. */
const HINTS: Readonly<Record<string, string>> = {
  maxBuffer: "use outputLimit",
  reject: "use check",
  nothrow: "use check: false",
  cancelSignal: "use signal",
  extendEnv: "use inheritEnv",
  forceKillAfterDelay: "use killDelay",
  inputFile: "use stdin: { file }",
  verbose: "use tracer: commandTracer(console.error)",
  allow: "use policy: { allow }",
  block: "use policy: { block }",
  pty: "use terminal",
  tty: "use terminal",
  all: 'use stderr: "stdout"',
  detached: 'use startDetached, or leftovers: "keep"',
  backend: "only createRunner takes it",
  clock: "only createRunner takes it",
  concurrency: "only createRunner takes it",
  source: "only lines takes it",
};

const ADDITIVE = [
  "signal",
  "policy",
  "secrets",
  "spare",
  "stdoutMonitors",
  "stderrMonitors",
  "processMonitors",
] as const;

/** Checks a call's options, and lays them over its runner's. `others` is as for `checkFields`. */
export function readSettings(options: unknown, base: Settings = {}, others: readonly string[] = []): Settings {
  if (options === undefined) return base;
  if (Array.isArray(options)) {
    throw new TypeError('The options must be an object. Arguments belong in the command: run(["git", "status"])');
  }
  const own = checkFields(CHECKS, options, "", HINTS, others);
  if (own.stdio) {
    if (!own.input) own.stdin ??= own.stdio;
    own.stdout ??= own.stdio;
    own.stderr ??= own.stdio;
  }
  const merged = { ...base, ...own };
  for (const name of ADDITIVE) {
    if (base[name] && own[name]) Object.assign(merged, { [name]: [...base[name], ...own[name]] });
  }
  if (base.env && own.env) merged.env = new Map([...base.env, ...own.env]);
  if (base.outputLimit && own.outputLimit) merged.outputLimit = { ...base.outputLimit, ...own.outputLimit };
  // A call's choice of input replaces its runner's, whichever option each used.
  if (own.input && !own.stdin) delete merged.stdin;
  if (own.stdin && !own.input) delete merged.input;
  // A call cannot loosen its runner's policy.
  if (base.policy && !base.allowBatchFiles) merged.allowBatchFiles = false;
  return merged;
}

function checkVariableName(value: unknown, name: string): string {
  const variable = checkName(value, name);
  // What follows the sign may be a secret.
  if (variable.includes("=")) {
    throw new TypeError(`${name} must not contain "=": ${show(`${variable.split("=")[0]}=…`)}`);
  }
  return variable;
}

/** A path stands for its last part, since a process is known by its name alone. */
function checkProgramName(value: unknown, name: string): string {
  const program = checkText(value, name).trim().replace(/^.*\//s, "");
  return /^\P{Cc}+$/u.test(program) ? program : wrong(name, "a program's name", value);
}

function checkEnv(value: unknown, name: string): Map<string, string | null> {
  if (!isRecord(value) || value instanceof Map) wrong(name, "a plain object", value);
  const env = new Map<string, string | null>();
  for (const [key, text] of Object.entries(value)) {
    checkVariableName(key, `A name in ${name}`);
    const isAbsent = text === undefined || text === null;
    if (!isAbsent && typeof text !== "string" && !Number.isFinite(text)) {
      wrong(`${name}.${key}`, "a string or a number", text);
    }
    env.set(key, isAbsent ? null : checkText(String(text), `${name}.${key}`));
  }
  return env;
}

export function fixInput(data: unknown, name: string): FixedInput {
  if (typeof data === "string") return { data, bytes: Buffer.byteLength(data) };
  if (!(data instanceof Uint8Array)) wrong(name, "a string or a Uint8Array", data);
  // The copy lets the caller reuse its buffer.
  return { data: new Uint8Array(data), bytes: data.length };
}

function checkInput(value: unknown, name: string): CleanInput {
  if (typeof value === "string" || value instanceof Uint8Array) return fixInput(value, name);
  if (value instanceof ReadableStream && value.locked) {
    throw new TypeError(`${name} is a stream that is already being read`);
  }
  if (isRecord(value) && Symbol.asyncIterator in value) {
    // A Node stream that fails before it is read would crash the host. Its iterator still throws the error.
    if (typeof value.on === "function") value.on("error", ignore);
    return { data: value as unknown as InputStream };
  }
  return wrong(name, "a string, a Uint8Array, a ReadableStream or an async iterable", value);
}

export function isOutputStream(value: unknown): value is OutputStream {
  return isRecord(value) && ("getWriter" in value || ("write" in value && "once" in value));
}

/** Whether the result keeps a stream that goes to this target. */
export function isCaptured(target: Settings["stderr"] = "capture"): boolean {
  return typeof target === "object"
    ? !target.stream && target.capture === true
    : target === "capture" || target === "tee";
}

function checkTarget(value: unknown, name: string): CleanTarget {
  if (isOutputStream(value)) {
    if ("locked" in value && value.locked) throw new TypeError(`${name} is a stream that is already being written`);
    // A Node stream that fails to open would crash the host. Its first write still gives the error.
    if ("once" in value && "pending" in value && value.pending) value.once("error", ignore);
    return { stream: value };
  }
  if (!isRecord(value)) return oneOf("capture", "tee", "inherit", "ignore")(value, name);
  const target = checkFields(
    { file: checkPath, append: checkBoolean, limit: parseSize, capture: checkBoolean },
    value,
    name,
  );
  return { ...target, file: target.file ?? checkPath(undefined, `${name}.file`) };
}

/** The encoding's canonical name, or `"bytes"`. */
export function checkEncoding(value: unknown, name: string): string {
  const label = checkText(value, name).trim().toLowerCase();
  if (label === "bytes") return label;
  try {
    return new TextDecoder(label === "utf16le" ? "utf-16le" : label).encoding;
  } catch {
    throw new RangeError(`${name} must be "bytes" or a TextDecoder label, such as "utf-8"; got ${show(value)}`);
  }
}

export function checkSignalName(value: unknown, name: string): Signal {
  return `SIG${checkText(value, name).trim().toUpperCase().replace(/^SIG/, "")}` as Signal;
}

function checkSecrets(value: unknown, name: string): string[] {
  const isEntry = (entry: unknown): boolean => entry === undefined || entry === null || typeof entry === "string";
  // No value is shown: it would be the secret.
  if (!Array.isArray(value) || !value.every(isEntry)) throw new TypeError(`${name} must be an array of strings`);
  // A token that is read from a file has a line ending, which it will not have where it is printed.
  return value.map((secret) => secret?.trim() || secret).filter(Boolean);
}
