import type { Clock } from "../../core/backend.ts";
import type { Pipeline, Runner, RunnerOptions, RunOptions } from "../../core/calls/api.ts";
import { checkBoolean, checkFields, checkName, isRecord, wrong } from "../../core/plan/checks.ts";
import type { Command } from "../../core/plan/command.ts";
import type { ProcessMonitor } from "../../core/plan/options.ts";
import { isCaptured, readSettings, type Settings } from "../../core/plan/settings.ts";
import { ignore } from "../../core/promises.ts";
import type { System } from "../../core/system.ts";
import type { MemberParts } from "./member.ts";
import { lineMonitor } from "./output/line-monitor.ts";
import type { Printer } from "./output/printer.ts";
import { readinessOf } from "./readiness.ts";
import { Backoff, checkRestart } from "./restart.ts";

/** A group's options, checked. */
export interface GroupConfig {
  /** For its members' runners. */
  readonly defaults: RunnerOptions;
  readonly settings: Settings;
  readonly output: unknown;
  readonly keepGoing: boolean;
  readonly hostSignals: boolean;
  readonly signal: AbortSignal | undefined;
  readonly concurrency: number;
}

/** What the members of one group share. */
export interface GroupContext {
  readonly config: GroupConfig;
  /** For `ready: { command }`. */
  readonly probeRunner: Runner;
  newRunner(): Runner;
  readonly printer: Printer;
  readonly system: System;
  readonly clock: Clock;
}

/** One call of `start` or `run`, as its user made it. */
export interface MemberRequest {
  readonly name: unknown;
  readonly command: unknown;
  readonly options: unknown;
  readonly call: "start" | "run";
}

const LONGEST_NAME = 64;
/** What a crashed server leaves behind holds its port, and is not worth a long wait. */
const SERVER_DRAIN_MS = 500;
/** What has been shown is kept only for a result and an error's tail. */
const KEPT_OF_SHOWN = "1MiB";

export function readGroupOptions(options: unknown = {}): GroupConfig {
  if (!isRecord(options)) wrong("The options", "an object", options);
  const { output, keepGoing, backend, clock, concurrency, ...rest } = options;
  const misplaced = ["ready", "restart"].find((name) => name in rest);
  if (misplaced) throw new TypeError(`Unknown option "${misplaced}": give it to each member`);
  const settings = readSettings(rest, {}, ["output", "keepGoing", "concurrency"]);
  // Given to the runner, these two would stop all members at once.
  const { hostSignals: _, signal, ...shared } = rest as RunOptions;
  return {
    defaults: { ...shared, leftovers: shared.leftovers ?? "stop-all", backend, clock, concurrency } as RunnerOptions,
    settings,
    output,
    keepGoing: checkFields({ keepGoing: checkBoolean }, { keepGoing }).keepGoing ?? false,
    hostSignals: settings.hostSignals ?? false,
    signal,
    concurrency: Number(concurrency ?? Infinity),
  };
}

export function checkMemberName(value: unknown, name: string): string {
  const trimmed = checkName(value, name).trim();
  if (/^\P{Cc}+$/u.test(trimmed) && trimmed.length <= LONGEST_NAME) return trimmed;
  return wrong(name, `one line of up to ${LONGEST_NAME} characters`, value);
}

export function readMemberOptions(
  { name: givenName, command, options = {}, call }: MemberRequest,
  { config, probeRunner, newRunner, printer, clock }: GroupContext,
): Omit<MemberParts, "onEnd"> {
  const name = checkMemberName(givenName, "A member's name");
  if (command === undefined) {
    throw new TypeError(`A member needs a name and a command: group.${call}("api", "npm start")`);
  }
  if (!isRecord(options)) wrong("The options", "an object", options);
  const { ready, restart, ...rest } = options;
  const isTask = call === "run";
  if (ready !== undefined && isTask) throw new TypeError("Only group.start takes ready");
  const [own, settings] = [rest as RunOptions, readSettings(rest, config.settings, ["ready", "restart"])];
  const { encoding = "utf-8", secrets = [] } = settings;
  if (encoding === "bytes") wrong("In a group, encoding", "a text encoding", encoding);
  const backoff = new Backoff(checkRestart(restart), isTask);
  const readiness = readinessOf(ready, { runner: probeRunner, clock, options: own, settings });

  // What would be shown on the host's own stream, or goes elsewhere, is not shown again.
  const monitorsOf = (stream: "stdout" | "stderr"): RunOptions["stdoutMonitors"] => {
    const isShown = printer.isOn && settings[stream] !== "tee" && isCaptured(settings[stream]);
    return [...own[`${stream}Monitors`] ?? [], ...isShown ? [lineMonitor(printer, name, encoding, secrets)] : []];
  };
  const notice = (text: string): void => printer.notice(name, text);
  const env = Object.entries(printer.variables).filter(([variable]) => !settings.env?.has(variable));
  const launchOptions: RunOptions = {
    ...own,
    env: { ...Object.fromEntries(env), ...own.env },
    ...isTask && !settings.stdin && !settings.input && { stdin: "ignore" },
    ...!isTask && { drainTimeout: settings.drainTimeout ?? SERVER_DRAIN_MS },
    ...printer.isOn && settings.outputLimit === undefined && { outputLimit: KEPT_OF_SHOWN },
    stdoutMonitors: monitorsOf("stdout"),
    stderrMonitors: monitorsOf("stderr"),
  };
  return {
    name,
    readiness,
    backoff,
    clock,
    signal: own.signal,
    adoptsLeftovers: (own.leftovers ?? config.defaults.leftovers) === "adopt",
    newRunner,
    launch(runner) {
      const processMonitors = [...own.processMonitors ?? [], announcer(notice)];
      return runner.start(command as Command | Pipeline, { ...launchOptions, processMonitors });
    },
    notice,
  };
}

/** A monitor gives the notice, since output can come before `start` has resolved. A pipeline gets only one. */
function announcer(notice: (text: string) => void): ProcessMonitor {
  let stages = 0;
  return { period: Infinity, observe: ignore, onStart: (pid) => stages++ === 0 && notice(`started (pid ${pid})`) };
}
