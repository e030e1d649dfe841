import type { Group, HealthOptions, TaskOptions } from "../../mod.ts";
import { show } from "../core/fault.ts";
import { formatDuration, parseDuration, parseTimeout } from "../core/plan/units.ts";
import { optional } from "../core/promises.ts";
import { Timer } from "../core/timer.ts";
import { checkMemberName } from "../extras/group/options.ts";
import { readHealthOptions } from "../extras/health/options.ts";
import { host } from "../runtimes/host.ts";
import { count, duration, names, readArguments, requireCommand, type Values } from "./arguments.ts";
import { type Entry, entryOf } from "./entry.ts";
import { GROUP_HELP } from "./help.ts";
import {
  asFailure,
  exitCodeForFailure,
  groupFor,
  runThen,
  serverOptions,
  STACK_FLAGS,
  startupTimeout,
} from "./stack.ts";
import { EXIT, lastNotice, STDOUT, write } from "./terminal.ts";

const FLAGS = {
  ...STACK_FLAGS,
  "names": "list",
  "url": "list",
  "restart": "value",
  "keep-going": "switch",
  "timeout": "value",
  "kill-delay": "value",
} as const;

/** Variables, and words that only lead to the program or script that a person would name. */
const LEAD_IN =
  /^[\s(]*(?:cd\s+\S+\s*(?:&&|;)\s*|\w+=(?:'[^']*'|"[^"]*"|[^\s'"])*\s+|(?:exec|npx|bunx|(?:npm|pnpm|yarn|bun)(?:\s+run)?|deno\s+task)\s+(?=\w))*/;
const LONGEST_GUESSED_NAME = 20;

interface Line {
  readonly name: string;
  readonly line: string;
  readonly ready: HealthOptions | false;
}

export const main: Entry = entryOf("runleash group", groupCommand);

/** `runleash group [options] LINE…`. Gives the exit code. */
async function groupCommand(args: readonly string[]): Promise<number> {
  const { values, command: lines } = readArguments(args, FLAGS, true);
  if (values.help) return await write(STDOUT, GROUP_HELP).then(() => 0);
  requireCommand(lines);
  const members = readLines(lines, values);
  const taken = members.map(({ name }) => name);
  const thenName = values.then ? guessName(values.then, taken) : "";
  const restart = values.restart?.trim() === "0" ? 0 : count(values.restart, "--restart");
  const timeout = duration(values.timeout, "--timeout", parseTimeout) ?? Infinity;
  const overdue = new AbortController();
  const group = groupFor(values, {
    shell: true,
    hostSignals: true,
    keepGoing: values["keep-going"],
    killDelay: duration(values["kill-delay"], "--kill-delay", parseDuration),
    signal: overdue.signal,
  }, Math.max(...[...taken, thenName].map(({ length }) => length)));

  const timer = new Timer(host.clock, timeout, () => overdue.abort());
  let wasReady = !values.then;
  try {
    const starts = members.map((member) => optional(startLine(group, member, { ...serverOptions(values), restart })));
    if (!values.then) return await untilEnded(group, starts);
    const urls = await Promise.all(starts);
    const env = Object.fromEntries(taken.map((name, index) => [urlVariable(name), urls[index]]));
    wasReady = true;
    await runThen(group, thenName, values.then, { env });
    return process.exitCode ? EXIT.cancelled : 0;
  } catch (error) {
    await group.stop();
    if (process.exitCode) return EXIT.cancelled;
    if (overdue.signal.aborted) await lastNotice(`The group timed out after ${formatDuration(timeout)}`, true);
    if (error === overdue.signal.reason) return EXIT.timeout;
    const failure = asFailure(error);
    if (values.then && wasReady && failure.exitCode === 0) await lastNotice("A server ended before --then did", true);
    return exitCodeForFailure(failure, wasReady);
  } finally {
    timer.cancel();
  }
}

/** Gives a server's URL. Any other line is a task, whose input stays open, since some watchers end with theirs. */
async function startLine(group: Group, { name, line, ready }: Line, options: TaskOptions): Promise<string | null> {
  if (ready) return (await group.start(name, line, { ...options, ready })).url;
  await group.run(name, line, { ...options, stdin: "pipe" });
  return null;
}

/** A signal to us shows in the exit code that the group has set. */
async function untilEnded(group: Group, starts: readonly Promise<unknown>[]): Promise<number> {
  await group.wait();
  await Promise.all(starts);
  return process.exitCode ? EXIT.cancelled : 0;
}

function readLines(lines: readonly string[], values: Values<typeof FLAGS>): Line[] {
  if (lines.some((line) => line.trim() === "")) throw new TypeError("A line is empty");
  const given = names(values.names)?.map((name) => checkMemberName(name, "Each of --names"));
  if (given && given.length !== lines.length) {
    throw new TypeError(`--names has ${given.length} for ${lines.length} lines; quote each line as one argument`);
  }
  const all = given ?? lines.reduce<string[]>((taken, line) => [...taken, guessName(line, taken)], []);
  const keys = values.then ? all.map(urlVariable) : all;
  const repeated = keys.find((key, index) => keys.indexOf(key) < index);
  if (repeated !== undefined) {
    throw new TypeError(`--names gives two lines the ${values.then ? "variable" : "name"} ${show(repeated)}`);
  }

  const urls = new Map(values.url?.map((text) => readUrl(text, all)));
  const timeout = startupTimeout(values);
  if (timeout && !values.then && urls.size === 0) throw new TypeError("--startup-timeout needs --then or --url");
  return all.map((name, index) => {
    const isProbed = values.then || urls.has(name);
    return { name, line: lines[index] ?? "", ready: isProbed ? { url: urls.get(name), timeout } : false };
  });
}

function readUrl(text: string, known: readonly string[]): [name: string, url: string] {
  const [, name = "", url = ""] = /^\s*([^=]*?)\s*=(.*)$/s.exec(text) ?? [];
  if (!known.includes(name)) {
    throw new TypeError(`--url must be NAME=URL, for one of ${known.join(", ")}; got ${show(text)}`);
  }
  readHealthOptions({ url });
  return [name, url];
}

/** `npm run dev` is `dev`, and `./bin/redis-server --port 6380` is `redis-server`. */
function guessName(line: string, taken: readonly string[]): string {
  const program = line.replace(LEAD_IN, "").split(/[\s;&|<>]/)[0] ?? "";
  const word = program.replace(/^.*[/\\]|[^\w.:-]/g, "").slice(0, LONGEST_GUESSED_NAME) || "sh";
  const isTaken = (name: string): boolean => taken.some((other) => urlVariable(other) === urlVariable(name));
  let name = word;
  for (let number = 2; isTaken(name); number++) name = `${word}-${number}`;
  return name;
}

function urlVariable(name: string): string {
  return `${name.toUpperCase().replace(/\W/g, "_").replace(/^\d/, "_$&")}_URL`;
}
