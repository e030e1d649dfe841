import {
  binaryMonitor,
  CommandError,
  CommandTimeoutError,
  createRunner,
  type HealthOptions,
  type RunningProcess,
  type RunOptions,
  waitUntilHealthy,
} from "../../mod.ts";
import { show } from "../core/fault.ts";
import { formatDuration, parseTimeout } from "../core/plan/units.ts";
import { readHealthOptions } from "../extras/health/options.ts";
import { host } from "../runtimes/host.ts";
import { duration, names, readArguments, requireCommand, variables } from "./arguments.ts";
import { passingDescriptors } from "./descriptors.ts";
import { SERVER_HELP } from "./help.ts";
import {
  conclude,
  EXIT,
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
  "wait-healthy": "switch",
  "startup-timeout": "value",
  "host": "value",
  "port": "value",
  "path": "value",
  "protocol": "value",
  "url": "value",
  "exit-after-ready": "switch",
  "then": "value",
  "cwd": "value",
  "env": "list",
  "spare": "list",
  "json": "switch",
  "help": "switch",
} as const;

const { run, start } = createRunner({ backend: passingDescriptors(host.backend) });

type Values = ReturnType<typeof readArguments<typeof FLAGS>>["values"];

/** `runleash server [options] -- command`. Gives the exit code. */
export async function serverCommand(args: readonly string[]): Promise<number> {
  const { values, command, isAfterDashes } = readArguments(args, FLAGS);
  if (values.then && command.includes("--") && !isAfterDashes) {
    throw new TypeError('Quote the whole line of --then, as in --then "npm test" -- npm run dev');
  }
  if (values.help) return await write(STDOUT, SERVER_HELP).then(() => 0);
  requireCommand(command);
  if (values.then?.trim() === "") throw new TypeError("--then needs a command");
  if (values.then && values["exit-after-ready"]) throw new TypeError("Give --then or --exit-after-ready, not both");
  const health = healthOptions(values);
  const shared = { cwd: values.cwd, env: variables(values.env), spare: names(values.spare), hostSignals: true };
  const { interactive } = await ownInput();

  const display = new WaitDisplay();
  const broken = new AbortController();
  const relayTo = (fd: number): RunOptions["stdoutMonitors"] => [
    binaryMonitor((chunk) => display.relay(fd, chunk).catch((error: unknown) => broken.abort(error))),
  ];
  let server: RunningProcess;
  try {
    server = await start(command, {
      ...shared,
      // Some dev servers end with their input, so it is left open unless there is a person to type into it.
      interactive,
      stdin: interactive && isTerminal(0) && !values.then && !values["exit-after-ready"] ? "inherit" : "pipe",
      stdoutMonitors: relayTo(values.json ? STDERR : STDOUT),
      stderrMonitors: relayTo(STDERR),
      signal: broken.signal,
    });
  } catch (error) {
    const ending = await settle(Promise.reject(error));
    if (values.json) await printJson(ending.result);
    return await conclude(ending);
  }
  try {
    const code = await serve(server, values, health, shared, display);
    broken.signal.throwIfAborted();
    return code;
  } finally {
    await server.stop();
  }
}

/** `null` when nothing asks for the wait. Naming an address does: it would have no other effect. */
function healthOptions(values: Values): HealthOptions | null {
  const { url, host, path, port } = values;
  if (port !== undefined && !/^\s*\d+\s*$/.test(port)) {
    throw new TypeError(`--port must be a number; got ${show(port)}`);
  }
  const timeout = duration(values["startup-timeout"], "--startup-timeout", parseTimeout);
  const options = {
    url,
    host,
    path,
    port: port === undefined ? undefined : Number(port),
    protocol: values.protocol,
    timeout,
  };
  readHealthOptions(options);
  const isWanted = values["wait-healthy"] ?? values["exit-after-ready"] ?? values.then ??
    Object.values(options).some(Boolean);
  return isWanted ? options as HealthOptions : null;
}

async function serve(
  server: RunningProcess,
  values: Values,
  health: HealthOptions | null,
  shared: RunOptions,
  display: WaitDisplay,
): Promise<number> {
  if (!health) {
    const ending = await settle(server.wait());
    if (values.json) await printJson(ending.result);
    return await conclude(ending);
  }
  const { port, timeout } = readHealthOptions(health);
  await display.begin(values.url ?? (port ? `port ${port}` : "the server"), formatDuration(timeout));
  const waiting = waitUntilHealthy(server, { ...health, onProgress: (state) => display.state = state });
  const ready = await waiting.finally(() => display.end()).catch((error: unknown) => {
    if (error instanceof CommandError) return error;
    throw error;
  });
  if (ready instanceof CommandError) return await reportUnhealthy(ready, values.json);
  await notice(`healthy at ${ready.url} after ${formatDuration(ready.startupMs)}`);
  if (values.json) await printJson(ready);

  if (values["exit-after-ready"]) return 0;
  if (!values.then) return await conclude(await settle(server.wait()));
  const stdout: RunOptions = values.json
    ? { stdout: "ignore", stdoutMonitors: [binaryMonitor((chunk) => write(STDERR, chunk))] }
    : { stdout: "inherit" };
  const env = { ...shared.env, SERVER_URL: ready.url };
  const ending = await settle(
    run(values.then, { ...shared, ...stdout, ...await ownInput(), env, shell: true, stderr: "inherit" }),
  );
  if (!server.running && ending.result.status !== "aborted") {
    const { exitCode, signal } = await server.stop();
    await notice(`The server ended (${signal ?? `exit code ${exitCode}`}) before --then did`);
  }
  return await conclude(ending);
}

async function reportUnhealthy(error: CommandError, json: boolean | undefined): Promise<number> {
  const { result } = error;
  if (json) await printJson(result);
  await noticeOf(error);
  if (error instanceof CommandTimeoutError) return EXIT.timeout;
  // A server that ends before it is healthy has failed, whatever its own code says.
  return await conclude({ result }) || EXIT.timeout;
}
