import type { Clock, SpawnBackend } from "../backend.ts";
import { checkFields, integer, isRecord, withMethods, wrong } from "../plan/checks.ts";
import { lookUp } from "../plan/lookup.ts";
import { makePlan } from "../plan/plan.ts";
import { readSettings } from "../plan/settings.ts";
import type { Host } from "../system.ts";
import type { Runner } from "./api.ts";
import { LinesSync, runSync } from "./blocking/calls.ts";
import { type Context, planCall } from "./call.ts";
import { startDetached } from "./detached.ts";
import { Lines } from "./lines.ts";
import { LiveRuns } from "./live-runs.ts";
import { pipeline } from "./pipeline/pipeline.ts";
import { start } from "./process-handle.ts";
import { Queue } from "./queue.ts";
import { runToEnd, textOf } from "./execute.ts";

const RUNNER_CHECKS = {
  backend: withMethods<SpawnBackend>("spawn"),
  clock: withMethods<Clock>("now", "schedule"),
  concurrency: (value: unknown, name: string): number => value === Infinity ? value : integer(1, Infinity)(value, name),
};

export function makeRunner(host: Host, options: unknown = {}, isClosable: boolean = true): Runner {
  if (!isRecord(options)) wrong("The defaults", "an object", options);
  const { backend, clock, concurrency, ...defaults } = options;
  const own = checkFields(RUNNER_CHECKS, { backend, clock, concurrency });
  const context: Context = {
    host: { ...host, backend: own.backend ?? host.backend, clock: own.clock ?? host.clock },
    defaults: readSettings(defaults, { isClosable }),
    queue: own.concurrency ? new Queue(own.concurrency) : null,
    live: new LiveRuns(),
    isCustom: Boolean(own.backend ?? own.clock),
  };
  const calls: Record<keyof Runner, (command: unknown, options: unknown) => unknown> = {
    run: async (command, options) => await runToEnd(planCall(context, "run", command, options)),
    text: async (command, options) => textOf(await runToEnd(planCall(context, "text", command, options))),
    lines: (command, options) => new Lines(context, command, options),
    start: (command, options) => start(context, command, options),
    pipeline: (stages, options) => pipeline(context, stages, options),
    runSync: (command, options) => runSync(context, "run", command, options),
    textSync: (command, options) => textOf(runSync(context, "text", command, options)),
    linesSync: (command, options) => new LinesSync(context, command, options),
    startDetached: (command, options) => startDetached(context, command, options),
    which: (name, options) => which(context, name, options),
    close: () => context.live.close(),
    [Symbol.asyncDispose]: () => context.live.close(),
  };
  // Inside, input is unknown until checked and output is of either encoding. The types follow the options only here.
  return calls as Runner;
}

function which({ host: { system }, defaults, live }: Context, name: unknown, options: unknown): string | null {
  live.refuseIfClosed();
  const plan = makePlan([name], { ...readSettings(options, defaults), shell: false }, "start", system);
  const flag = system.lacks("read") ?? (plan.extendEnv ? system.lacks("env") : null);
  if (flag) throw new Error(`Cannot look for a program without ${flag}`);
  const found = lookUp(plan.command[0] ?? "", plan.env, plan.cwd, system);
  return found?.isExecutable ? found.path : null;
}
