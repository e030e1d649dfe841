import type { Pipeline, RunnerOptions, RunningProcess, RunOptions } from "../../core/calls/api.ts";
import type { Sink } from "../../core/output/monitors/sinks.ts";
import type { Command } from "../../core/plan/command.ts";
import type { Duration } from "../../core/plan/units.ts";
import type { RunResult } from "../../core/report/result.ts";
import type { HealthOptions } from "../health/options.ts";
import type { Health } from "../health/wait.ts";

/** Besides these, a group's options are defaults for its members, as for `createRunner`. */
export interface GroupOptions extends RunnerOptions {
  /** Where the members' lines and the notices go, or `false` for nowhere. By default, the host's stdout. */
  readonly output?: Sink<string> | false | undefined;
  /** A member that fails for good does not stop the rest. */
  readonly keepGoing?: boolean | undefined;
  /** SIGINT and SIGTERM to the host stop the group in order, and set the exit code. A second one kills. */
  readonly hostSignals?: boolean | undefined;
}

/** A member is ready once it has printed something. */
export interface ReadyByOutput {
  /** What to look for, on either stream, in plain text. */
  readonly output: string | RegExp;
  /** By default, 60 s. */
  readonly timeout?: Duration | undefined;
}

/** A member is ready once another command succeeds. */
export interface ReadyByCommand {
  /** It is run again and again, in the member's directory and with its variables. */
  readonly command: Command;
  /** By default, 60 s. */
  readonly timeout?: Duration | undefined;
}

/** When a member is ready. With `true` or health options, that is when it answers, as for `waitUntilHealthy`. */
export type Ready = boolean | HealthOptions | ReadyByOutput | ReadyByCommand;

/** When a member is started again. */
export interface RestartOptions {
  /** The most restarts in a row. A server's count starts over once it has been ready for 10 s. By default, 5. */
  readonly times?: number | undefined;
  /** The wait before the first. It doubles each time, up to 10 s. By default, 250 ms. */
  readonly delay?: Duration | undefined;
  /** By default, `"failure"`. */
  readonly on?: "failure" | "always" | undefined;
}

/** The options of `group.run`. */
export interface TaskOptions extends RunOptions {
  /** A count of restarts, or their rules. By default there are none. */
  readonly restart?: number | RestartOptions | undefined;
}

/** The options of `group.start`. */
export interface MemberOptions<When extends Ready = Ready> extends TaskOptions {
  /** By default, it is ready once it has started. */
  readonly ready?: When | undefined;
}

/** `Value` for a member that is probed, and else `null`. */
export type IfProbed<When, Value> = When extends false | ReadyByOutput | ReadyByCommand ? null : Value;

/** A member of a group. Its fields follow its restarts. */
export interface Member<When extends Ready = Ready> {
  /** Its name. */
  readonly name: string;
  /** Where it answers. */
  readonly url: IfProbed<When, string>;
  /** The same, as `waitUntilHealthy` gives it. */
  readonly health: IfProbed<When, Health>;
  /** Its latest process. */
  readonly process: RunningProcess;
  /** How often it has been started again. */
  readonly restarts: number;
  /** Stops its tree and starts it again, even if it had ended. Resolves once it is ready. */
  restart(): Promise<void>;
  /** Stops its tree, and gives its result. The rest of the group goes on. */
  stop(): Promise<RunResult>;
}

/** Named commands that are shown together, and stopped together. */
export interface Group {
  /** Starts a member, and resolves once it is ready. */
  start<When extends Ready = false>(
    name: string,
    command: Command | Pipeline,
    options?: MemberOptions<When>,
  ): Promise<Member<When>>;
  /** Runs a member to its end. */
  run(name: string, command: Command | Pipeline, options?: TaskOptions): Promise<RunResult>;
  /** The results by name, once all members have ended. It rejects with the first failure. */
  wait(): Promise<Record<string, RunResult>>;
  /** Stops the members one by one, the latest first. It throws only if something survives SIGKILL. */
  stop(): Promise<void>;
  /** Stops the group. */
  [Symbol.asyncDispose](): Promise<void>;
}
