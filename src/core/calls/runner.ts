import type { Clock, SpawnBackend } from "../backend.ts";
import { checkCount, checkFields, isRecord, withMethods, wrong } from "../plan/checks.ts";
import { lookUp } from "../plan/lookup.ts";
import { makePlan } from "../plan/plan.ts";
import { readScope } from "../plan/read-scope.ts";
import { readSettings } from "../plan/settings.ts";
import { callSiteOf } from "../report/call-site.ts";
import type { Host } from "../system.ts";
import type { Runner } from "./api.ts";
import { LinesSync, runSync } from "./blocking/calls.ts";
import { type Context, type Invocation, planCall } from "./call.ts";
import { startDetached } from "./detached.ts";
import { Lines } from "./lines.ts";
import { LiveRuns } from "./live-runs.ts";
import { start } from "./handle/process-handle.ts";
import { Queue } from "./queue.ts";
import { runToEnd, textOf } from "./execute.ts";

const RUNNER_CHECKS = {
  backend: withMethods<SpawnBackend>("spawn"),
  clock: withMethods<Clock>("now", "schedule"),
  concurrency: checkCount,
};

export function makeRunner(host: Host, options: unknown = {}, isClosable: boolean = true): Runner {
  if (!isRecord(options)) wrong("The defaults", "an object", options);
  const { backend, clock, concurrency, ...defaults } = options;
  const own = checkFields(RUNNER_CHECKS, { backend, clock, concurrency });
  const context: Context = {
    host: { ...host, backend: own.backend ?? host.backend, clock: own.clock ?? host.clock },
    defaults: readSettings(defaults),
    queue: own.concurrency ? new Queue(own.concurrency) : null,
    live: new LiveRuns(),
    isCustom: Boolean(own.backend ?? own.clock),
    isClosable,
  };
  const entry = (serve: (invocation: Invocation) => unknown) =>
    function call(command: unknown, options: unknown): unknown {
      return serve({ context, command, options, site: callSiteOf(call) });
    };
  const calls: Record<keyof Runner, (command: unknown, options: unknown) => unknown> = {
    run: entry(async (call) => await runToEnd(planCall(call, "run"))),
    text: entry(async (call) => textOf(await runToEnd(planCall(call, "text")))),
    lines: entry((call) => new Lines(call)),
    start: entry(start),
    pipeline: entry(async (call) => await runToEnd(planCall({ ...call, command: { pipeline: call.command } }, "run"))),
    runSync: entry((call) => runSync(call, "run")),
    textSync: entry((call) => textOf(runSync(call, "text"))),
    linesSync: entry((call) => new LinesSync(call)),
    startDetached: entry(startDetached),
    which: (name, options) => which(context, name, options),
    close: () => context.live.close(),
    [Symbol.asyncDispose]: () => context.live.close(),
  };
  // Inside, input is unknown until checked and output is of either encoding. The types follow the options only here.
  return calls as Runner;
}

function which({ host: { system }, defaults, live }: Context, name: unknown, options: unknown): string | null {
  live.refuseIfClosed();
  const plan = makePlan([name], { ...readSettings(options, defaults), shell: false }, { kind: "start" }, system);
  const scope = readScope(system);
  const found = lookUp(plan.command[0] ?? "", plan.env, plan.cwd, scope.system);
  const flag = scope.missingFlag() ?? (plan.extendEnv ? system.lacks("env") : null);
  if (flag) throw new Error(`Cannot look for a program without ${flag}`);
  return found?.isExecutable ? found.path : null;
}
