import type { Command, LeftoverPolicy, Overflow, RunOptions } from "../../mod.ts";
import { type Call, planCall } from "../core/calls/call.ts";
import { runToEnd } from "../core/calls/execute.ts";
import { LiveRuns } from "../core/calls/live-runs.ts";
import { splitLimit } from "../core/output/store.ts";
import { oneOf, wrong } from "../core/plan/checks.ts";
import type { Route } from "../core/plan/routes.ts";
import { checkEncoding } from "../core/plan/settings.ts";
import {
  formatSize,
  parseCpuLimit,
  parseDuration,
  parseMemoryLimit,
  parseSize,
  parseTimeout,
} from "../core/plan/units.ts";
import { makeTracer } from "../core/report/tracer.ts";
import { host } from "../runtimes/host.ts";
import {
  count,
  duration,
  names,
  optionally,
  readArguments,
  requireCommand,
  terminalSize,
  variables,
} from "./arguments.ts";
import { passingDescriptors } from "./descriptors.ts";
import { type Entry, entryOf } from "./entry.ts";
import { HELP, VERSION } from "./help.ts";
import { conclude, notice, ownInput, printJson, settle, STDERR, STDOUT, write } from "./terminal.ts";

const FLAGS = {
  "timeout": "value",
  "idle-timeout": "value",
  "kill-delay": "value",
  "output-limit": "value",
  "overflow": "value",
  "measure": "switch",
  "cpu-limit": "value",
  "memory-limit": "value",
  "process-limit": "value",
  "cwd": "value",
  "env": "list",
  "clean-env": "switch",
  "stdin": "value",
  "encoding": "value",
  "shell": "switch",
  "terminal": "switch",
  "terminal-size": "value",
  "leftovers": "value",
  "keep-leftovers": "switch",
  "spare": "list",
  "allow": "list",
  "block": "list",
  "trace": "switch",
  "json": "switch",
  "help": "switch",
  "version": "switch",
} as const;

const SUBCOMMANDS: readonly string[] = ["server", "group"];

const ESCAPES: Readonly<Record<string, string>> = { "\\n": "\n", "\\t": "\t", "\\\\": "\\" };

export const main: Entry = entryOf("runleash", runCommand);

/** `runleash [options] -- command`. Gives the exit code. */
async function runCommand(args: readonly string[]): Promise<number> {
  const { values, command: words, isAfterDashes } = readArguments(args, FLAGS);
  if (values.help || values.version) return await write(STDOUT, values.help ? HELP : `${VERSION}\n`).then(() => 0);
  requireCommand(words);
  if (SUBCOMMANDS.includes(words[0] ?? "") && !isAfterDashes) {
    throw new TypeError(`${words[0]} comes before its options; to run a program of that name, put -- before it`);
  }
  const command = values.shell ? words.join(" ") : words;
  const limit = optionally(values["output-limit"], "--output-limit", parseSize);
  const overflow = oneOf("kill", "head", "tail", "ends")(values.overflow ?? "kill", "--overflow");
  const encoding = checkEncoding(values.encoding ?? "utf-8", "--encoding");
  const terminal = terminalSize(values["terminal-size"]) ?? values.terminal;
  const options: RunOptions = {
    timeout: duration(values.timeout, "--timeout", parseTimeout),
    idleTimeout: duration(values["idle-timeout"], "--idle-timeout", parseTimeout),
    killDelay: duration(values["kill-delay"], "--kill-delay", parseDuration),
    measure: values.measure,
    cpuLimit: duration(values["cpu-limit"], "--cpu-limit", parseCpuLimit),
    memoryLimit: optionally(values["memory-limit"], "--memory-limit", parseMemoryLimit),
    processLimit: count(values["process-limit"], "--process-limit"),
    cwd: values.cwd,
    env: variables(values.env),
    inheritEnv: !values["clean-env"],
    shell: values.shell,
    leftovers: leftoverPolicy(values.leftovers, values["keep-leftovers"]),
    spare: names(values.spare),
    policy: values.allow || values.block ? { allow: names(values.allow), block: names(values.block) } : undefined,
    // Unlike our own writes, this one is done before the command can write anything.
    tracer: values.trace && makeTracer((line) => console.error("%s", line), {}, host.system.platform === "win32"),
    hostSignals: true,
    ...await ownInput(),
    ...terminal && { terminal, interactive: false },
    ...values.stdin !== undefined &&
      { stdin: undefined, input: values.stdin.replace(/\\[nt\\]/g, (escape) => ESCAPES[escape] ?? escape) },
  };

  if (values.json) {
    if (encoding === "bytes") wrong("With --json, --encoding", "a text encoding", encoding);
    const ending = await settle(runToEnd(plan(command, { ...options, encoding, outputLimit: limit, overflow })));
    await printJson(ending.result);
    return await conclude(ending);
  }
  if (limit !== undefined && limit !== Infinity) return await showWithin(limit, overflow, command, options);
  return await conclude(await settle(runToEnd(plan(command, { ...options, stdout: "inherit", stderr: "inherit" }))));
}

/** Plans a call of the library's `run`. Its other calls would take longer to load than many a command takes to run. */
function plan(command: Command, options: RunOptions): Call {
  const context = {
    host: { ...host, backend: passingDescriptors(host.backend) },
    defaults: {},
    queue: null,
    live: new LiveRuns(),
    isCustom: false,
    isClosable: false,
  };
  return planCall({ context, command, options, site: {} }, "run");
}

function leftoverPolicy(mode: string | undefined, keeps: boolean | undefined): LeftoverPolicy {
  if (mode !== undefined && keeps) throw new TypeError("Give --leftovers or --keep-leftovers, not both");
  if (mode?.trim().toLowerCase() === "adopt") {
    throw new TypeError("--leftovers cannot be adopt: runleash ends with its command, and they would end with it");
  }
  return oneOf("stop", "stop-all", "keep")(mode ?? (keeps ? "keep" : "stop"), "--leftovers");
}

/** Shows the head of each stream as it comes. A tail can only be shown once the stream has ended. */
async function showWithin(limit: number, overflow: Overflow, command: Command, options: RunOptions): Promise<number> {
  const [head, tail] = splitLimit(limit, overflow);
  const call = plan(command, { ...options, encoding: "bytes", outputLimit: tail });
  const writeLimit = { bytes: head, kills: overflow === "kill" };
  const route: Route = { ...call.plan.stdout, show: true, writeLimit, overflow: tail > 0 ? "tail" : overflow };
  const shown = overflow === "kill" ? { ...route, keep: null } : route;
  const ending = await settle(runToEnd({ ...call, plan: { ...call.plan, stdout: shown, stderr: shown } }));
  for (const [stream, fd] of [["stdout", STDOUT], ["stderr", STDERR]] as const) {
    const [kept, unshown] = [ending.result[stream], Math.max(0, ending.result.output[stream].bytes - head)];
    // Even an empty write would wait behind one that a stalled reader has not taken.
    if (unshown > 0 && kept.length > 0) await write(fd, kept.slice(-unshown));
    if (unshown <= kept.length || overflow === "kill") continue;
    await notice(
      `${stream} went past the output limit of ${formatSize(limit)}, and ${unshown - kept.length} bytes were dropped`,
    );
  }
  return await conclude(ending);
}
