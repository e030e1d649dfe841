import type { Command, OutputOf, Overflow, RunOptions, RunResult } from "../../mod.ts";
import { run as runIn } from "../core/calls/run.ts";
import { oneOf, wrong } from "../core/plan/checks.ts";
import { checkEncoding } from "../core/plan/settings.ts";
import { parseDuration, parseSize, parseTimeout } from "../core/plan/units.ts";
import { makeTracer } from "../core/report/tracer.ts";
import { host } from "../runtimes/host.ts";
import { duration, readArguments, requireCommand, variables } from "./arguments.ts";
import { HELP, VERSION } from "./help.ts";
import { LimitedRelay } from "./limited-relay.ts";
import { conclude, EXIT, printJson, settle, STDOUT, write } from "./terminal.ts";

const FLAGS = {
  "timeout": "value",
  "idle-timeout": "value",
  "kill-delay": "value",
  "output-limit": "value",
  "overflow": "value",
  "cwd": "value",
  "env": "list",
  "clean-env": "switch",
  "stdin": "value",
  "encoding": "value",
  "shell": "switch",
  "keep-leftovers": "switch",
  "allow": "list",
  "block": "list",
  "trace": "switch",
  "json": "switch",
  "help": "switch",
  "version": "switch",
} as const;

const ESCAPES: Readonly<Record<string, string>> = { "\\n": "\n", "\\t": "\t", "\\\\": "\\" };

/** `runleash [options] -- command`. Gives the exit code. */
export async function runCommand(args: readonly string[]): Promise<number> {
  const { values, command: words, isAfterDashes } = readArguments(args, FLAGS);
  if (values.help || values.version) return await write(STDOUT, values.help ? HELP : `${VERSION}\n`).then(() => 0);
  requireCommand(words);
  if (words[0] === "server" && !isAfterDashes) {
    throw new TypeError("server comes before its options; to run a program of that name, put -- before it");
  }
  const command = values.shell ? words.join(" ") : words;
  const limit = values["output-limit"] === undefined ? undefined : parseSize(values["output-limit"], "--output-limit");
  const overflow = oneOf("kill", "head", "tail", "ends")(values.overflow ?? "kill", "--overflow");
  const encoding = checkEncoding(values.encoding ?? "utf-8", "--encoding");
  const options: RunOptions = {
    timeout: duration(values.timeout, "--timeout", parseTimeout),
    idleTimeout: duration(values["idle-timeout"], "--idle-timeout", parseTimeout),
    killDelay: duration(values["kill-delay"], "--kill-delay", parseDuration),
    cwd: values.cwd,
    env: variables(values.env),
    inheritEnv: !values["clean-env"],
    shell: values.shell,
    leftovers: values["keep-leftovers"] ? "keep" : "stop",
    policy: values.allow || values.block ? { allow: names(values.allow), block: names(values.block) } : undefined,
    // Unlike our own writes, this one is done before the command can write anything.
    tracer: values.trace && makeTracer((line) => console.error("%s", line), {}, host.system.platform === "win32"),
    hostSignals: true,
    ...values.stdin === undefined
      ? { stdin: "inherit" }
      : { input: values.stdin.replace(/\\[nt\\]/g, (escape) => ESCAPES[escape] ?? escape) },
  };

  if (values.json) {
    if (encoding === "bytes") wrong("With --json, --encoding", "a text encoding", encoding);
    const ending = await settle(run(command, { ...options, encoding, outputLimit: limit, overflow }));
    await printJson(ending.result);
    return await conclude(ending);
  }
  if (limit !== undefined && limit !== Infinity) return await relayWithin(limit, overflow, command, options);
  return await conclude(await settle(run(command, { ...options, stdout: "inherit", stderr: "inherit" })));
}

/** The library's `run` by itself. The other calls would take longer to load than many a command takes to run. */
function run<Encoding extends string>(
  command: Command,
  options: RunOptions<Encoding>,
): Promise<RunResult<OutputOf<Encoding>>> {
  const context = { host, defaults: {}, queue: null, isCustom: false };
  return runIn(context, "run", command, options) as Promise<RunResult<OutputOf<Encoding>>>;
}

function names(lists: readonly string[] | undefined): string[] | undefined {
  return lists?.flatMap((list) => list.split(",")).map((name) => name.trim()).filter(Boolean);
}

async function relayWithin(limit: number, overflow: Overflow, command: Command, options: RunOptions): Promise<number> {
  const stopper = new AbortController();
  const stop = (reason: unknown): void => stopper.abort(reason);
  const [stdout, stderr] = [
    new LimitedRelay("stdout", limit, overflow, stop),
    new LimitedRelay("stderr", limit, overflow, stop),
  ];
  const ending = await settle(run(command, {
    ...options,
    encoding: "bytes",
    outputLimit: stdout.tailSize,
    overflow: "tail",
    stdoutMonitors: [stdout.monitor],
    stderrMonitors: [stderr.monitor],
    signal: stopper.signal,
  }));
  const { aborted, reason } = stopper.signal;
  if (aborted && !(reason instanceof LimitedRelay)) throw reason;
  await stdout.finish(ending.result);
  await stderr.finish(ending.result);
  const isLimited = aborted && ending.result.status !== "timeout" && ending.result.termination !== "unconfirmed";
  return isLimited ? EXIT.outputLimit : await conclude(ending);
}
