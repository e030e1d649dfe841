import type { Clock } from "../../core/backend.ts";
import type { RunningProcess } from "../../core/calls/api.ts";
import { LISTENERS, type ProcessHandle } from "../../core/calls/handle/process-handle.ts";
import type { Listener } from "../../core/containment.ts";
import { StreamDecoder } from "../../core/output/characters.ts";
import type { Cursor } from "../../core/output/readers/replay.ts";
import { wrong } from "../../core/plan/checks.ts";
import { formatDuration } from "../../core/plan/units.ts";
import { defer } from "../../core/promises.ts";
import { type CallSite, withStackOf } from "../../core/report/call-site.ts";
import {
  CommandAbortedError,
  type CommandError,
  CommandFailedError,
  CommandTimeoutError,
} from "../../core/report/errors.ts";
import { describeCommand, describeTail } from "../../core/report/message.ts";
import type { AnyResult } from "../../core/report/result.ts";
import { Timer, within } from "../../core/timer.ts";
import { Candidates } from "./candidates.ts";
import { readHealthOptions } from "./options.ts";
import { isLoopback, PrintedPorts } from "./printed-ports.ts";
import { Prober } from "./prober.ts";
import { authority } from "./request.ts";
import { chooseTargets, type Given, type Protocol, type Target } from "./targets.ts";

/** Where a healthy server is. */
export interface Health {
  /** Its origin, with no path: `http://127.0.0.1:5173`. */
  readonly url: string;
  /** The address that answered. */
  readonly host: string;
  /** The port that answered. */
  readonly port: number;
  /** How it was probed. */
  readonly protocol: Protocol;
  /** Where the port came from. */
  readonly source: "given" | "output" | "socket";
  /** How long the wait took. */
  readonly startupMs: number;
}

type Server = RunningProcess<string | Uint8Array>;

const POLL_MS = 4;

export async function awaitHealth(server: Server, options: unknown, clock: Clock, site: CallSite): Promise<Health> {
  if (typeof server?.read !== "function") wrong("The process", "what `await start(…)` gives", server);
  const wanted = readHealthOptions(options);
  const startedAt = clock.now();
  const output = new OutputWatch(server);
  let probeEnded = defer();
  const prober = new Prober(clock, wanted, () => probeEnded.resolve());
  const candidates = new Candidates();
  let isOverdue = false;
  const timer = new Timer(clock, wanted.timeout, () => isOverdue = true);
  let state = "";
  try {
    while (server.running && !isOverdue) {
      wanted.signal?.throwIfAborted();
      if (prober.failure) throw prober.failure.thrown;
      // Output that came during a probe may have shown its port to be a debugger's, or not the one that was meant.
      const hasNewPort = output.catchUp();
      const listeners =
        await (server as Partial<ProcessHandle>)[LISTENERS]?.(hasNewPort && prober.passed.length === 0) ?? null;
      const targets = chooseTargets(wanted, output.printed, listeners);
      candidates.update(prober.passed.splice(0), targets, clock.now());
      const chosen = candidates.chosenAt(clock.now());
      if (chosen) return healthOf(chosen, clock.now() - startedAt);
      for (const target of targets) prober.probeIfDue(target);
      const unprinted = candidates.chosenAt(Infinity);
      const now = (unprinted && `port ${unprinted.port} answers, but a printed one may yet come`) ||
        (targets.length > 0 && prober.lastOutcome) || describeSearch(wanted, output.printed, listeners, targets.length);
      if (now !== state) Promise.resolve(wanted.onProgress?.(now)).catch((thrown) => prober.failure ??= { thrown });
      state = now;
      await within(clock, POLL_MS, (probeEnded = defer()).promise);
    }
  } finally {
    timer.cancel();
    prober.close();
  }
  const hasExited = !server.running;
  const lastResort = !hasExited && candidates.chosenAt(Infinity);
  if (lastResort) return healthOf(lastResort, clock.now() - startedAt);
  const lastProbe = prober.lastOutcome && hasExited ? prober.lastOutcome : state;
  const mayNotBeHttp = !hasExited && !wanted.protocol && lastProbe.includes("no answer from");
  const why = lastProbe + (mayNotBeHttp ? '; if it is not HTTP, give the protocol "tcp" or a tcp:// URL' : "");
  throw withStackOf(site, unhealthyError(await server.stop(), hasExited ? null : wanted.timeout, why));
}

function healthOf({ address: host, port, protocol, source }: Target, ms: number): Health {
  const url = `${protocol}://${authority(host, port)}`;
  return Object.freeze({ url, host, port, protocol, source, startupMs: Math.round(ms) });
}

/** Reads a server's output as it comes, without consuming it. */
class OutputWatch {
  readonly printed: PrintedPorts = new PrintedPorts();
  readonly #server: Server;
  readonly #decoders = { stdout: new StreamDecoder("utf-8"), stderr: new StreamDecoder("utf-8") };
  #cursor: Cursor | undefined;

  constructor(server: Server) {
    this.#server = server;
  }

  /** Says whether a new port was printed. */
  catchUp(): boolean {
    const known = this.printed.ports.size;
    const reading = this.#server.read(this.#cursor);
    this.#cursor = reading.cursor;
    for (const stream of ["stdout", "stderr"] as const) {
      const data = reading[stream];
      this.printed.read(stream, typeof data === "string" ? data : this.#decoders[stream].write(data));
    }
    return this.printed.ports.size > known;
  }
}

function describeSearch(
  given: Given,
  printed: PrintedPorts,
  listeners: readonly Listener[] | null,
  targets: number,
): string {
  if (targets > 0) return "no answer yet";
  const isWanted = (port: number): boolean => given.port === undefined ? printed.ports.has(port) : port === given.port;
  const held = isLoopback(given.host ?? "")
    ? listeners?.find(({ port, owner }) => owner === "older" && isWanted(port))
    : undefined;
  if (held) return `port ${held.port} is held by an older process`;
  const port = given.port ?? [...printed.ports.keys()].at(-1);
  return port === undefined ? "no port was printed or opened" : `nothing listens on port ${port}`;
}

/** `timeout` is `null` when the server ended first. */
export function unhealthyError(result: AnyResult, timeout: number | null, state: string): CommandError {
  const tails = describeTail("stdout", result.stdout) + describeTail("stderr", result.stderr);
  const stall = result.stall ? `\n${result.stall.message}.` : "";
  const details = `\ncommand: ${describeCommand(result.command)}\nlast probe: ${state || "none"}${stall}${tails}`;
  if (timeout !== null) {
    return new CommandTimeoutError(`The server was not healthy within ${formatDuration(timeout)}${details}`, result);
  }
  const ending = result.status === "exited"
    ? `exit code ${result.exitCode}`
    : result.status === "signaled"
    ? result.signal
    : result.status;
  const Kind = result.status === "aborted"
    ? CommandAbortedError
    : result.status === "timeout"
    ? CommandTimeoutError
    : CommandFailedError;
  return new Kind(`The server ended (${ending}) before it was healthy${details}`, result);
}
