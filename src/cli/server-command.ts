import { binaryMonitor, type CommandError, type Group, type HealthOptions, type RunOptions } from "../../mod.ts";
import { show } from "../core/fault.ts";
import { formatDuration } from "../core/plan/units.ts";
import type { Member } from "../extras/group/api.ts";
import { readHealthOptions } from "../extras/health/options.ts";
import { readArguments, requireCommand, type Values } from "./arguments.ts";
import { type Entry, entryOf } from "./entry.ts";
import { SERVER_HELP } from "./help.ts";
import {
  asFailure,
  exitCodeForFailure,
  groupFor,
  runThen,
  serverOptions,
  STACK_FLAGS,
  startupTimeout,
} from "./stack.ts";
import {
  conclude,
  isTerminal,
  notice,
  noticeOf,
  ownInput,
  printJson,
  settle,
  STDERR,
  STDOUT,
  write,
} from "./terminal.ts";
import { WaitDisplay } from "./wait-display.ts";

const FLAGS = {
  ...STACK_FLAGS,
  "wait-healthy": "switch",
  "host": "value",
  "port": "value",
  "path": "value",
  "protocol": "value",
  "url": "value",
  "exit-after-ready": "switch",
  "json": "switch",
} as const;

type ServerValues = Values<typeof FLAGS>;

export const main: Entry = entryOf("runleash server", serverCommand);

/** `runleash server [options] -- command`. Gives the exit code. */
async function serverCommand(args: readonly string[]): Promise<number> {
  const { values, command, isAfterDashes } = readArguments(args, FLAGS);
  if (values.then && command.includes("--") && !isAfterDashes) {
    throw new TypeError('Quote the whole line of --then, as in --then "npm test" -- npm run dev');
  }
  if (values.help) return await write(STDOUT, SERVER_HELP).then(() => 0);
  requireCommand(command);
  if (values.then && values["exit-after-ready"]) throw new TypeError("Give --then or --exit-after-ready, not both");
  // Output passes through byte for byte, and leftovers are treated as by a plain command.
  const group = groupFor(values, { output: false, leftovers: "stop", drainTimeout: "2s" });
  const broken = new AbortController();
  try {
    const code = await serve(group, command, values, broken);
    broken.signal.throwIfAborted();
    return code;
  } finally {
    await group.stop();
  }
}

/** `null` when nothing asks for the wait. Naming an address does: it would have no other effect. */
function healthOptions(values: ServerValues): HealthOptions | null {
  const { url, host, path, port } = values;
  if (port !== undefined && !/^\s*\d+\s*$/.test(port)) {
    throw new TypeError(`--port must be a number; got ${show(port)}`);
  }
  const options = {
    url,
    host,
    path,
    port: port === undefined ? undefined : Number(port),
    protocol: values.protocol,
    timeout: startupTimeout(values),
  };
  readHealthOptions(options);
  const isWanted = values["wait-healthy"] ?? values["exit-after-ready"] ?? values.then ??
    Object.values(options).some(Boolean);
  return isWanted ? options as HealthOptions : null;
}

async function serve(group: Group, command: string[], values: ServerValues, broken: AbortController): Promise<number> {
  const health = healthOptions(values);
  const { interactive } = await ownInput();
  const display = new WaitDisplay();
  const relayTo = (fd: number): RunOptions["stdoutMonitors"] => [
    binaryMonitor((chunk) => display.relay(fd, chunk).catch((error: unknown) => broken.abort(error))),
  ];
  if (health) {
    const { port, timeout } = readHealthOptions(health);
    await display.begin(values.url ?? (port ? `port ${port}` : "the server"), formatDuration(timeout));
  }
  const server = await group.start("server", command, {
    ...serverOptions(values),
    ready: health ? { ...health, onProgress: (state: string) => display.state = state } : false,
    // Some dev servers end with their input, so it is left open unless there is a person to type into it.
    interactive,
    stdin: interactive && isTerminal(0) && !values.then && !values["exit-after-ready"] ? "inherit" : "pipe",
    stdoutMonitors: relayTo(values.json ? STDERR : STDOUT),
    stderrMonitors: relayTo(STDERR),
    signal: broken.signal,
    hostSignals: true,
  }).finally(() => display.end()).catch(asFailure);
  if (server instanceof Error) return await reportNotReady(server, values.json);

  if (server.health) {
    await notice(`healthy at ${server.url} after ${formatDuration(server.health.startupMs)}`);
    if (values.json) await printJson(server.health);
  }
  if (values["exit-after-ready"]) return 0;
  if (values.then) return await test(group, server, values.then, values.json);
  const ending = await settle(server.process.wait());
  if (values.json && !server.health) await printJson(ending.result);
  return await conclude(ending);
}

async function test(group: Group, server: Member, line: string, json: boolean | undefined): Promise<number> {
  const stdout: RunOptions = json
    ? { stdout: "ignore", stdoutMonitors: [binaryMonitor((chunk) => write(STDERR, chunk))] }
    : { stdout: "inherit" };
  const own = { env: { SERVER_URL: server.url }, stderr: "inherit", hostSignals: true } as const;
  const ending = await settle(runThen(group, "then", line, { ...stdout, ...await ownInput(), ...own }));
  const { result: { pid, status, exitCode, signal }, error } = ending;
  if (!error || pid !== server.process.pid || status === "aborted") return await conclude(ending);
  await notice(`The server ended (${signal ?? `exit code ${exitCode}`}) before --then did`);
  return exitCodeForFailure(error, true);
}

async function reportNotReady(error: CommandError, json: boolean | undefined): Promise<number> {
  if (json) await printJson(error.result);
  await noticeOf(error);
  return exitCodeForFailure(error, false);
}
