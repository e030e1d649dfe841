import type { Stdio } from "../backend.ts";
import { Child } from "../child.ts";
import type { Interruption } from "../fault.ts";
import { isRecord } from "../plan/checks.ts";
import { explainStartFailure, type Launch } from "../plan/launch.ts";
import type { CleanTarget, Settings } from "../plan/settings.ts";
import { Redirects } from "../stdio/redirects.ts";
import { type Call, type Invocation, planCall, prepareLaunch } from "./call.ts";
import { newRuns } from "./execute.ts";
import { superviseAndReport } from "./supervision.ts";

/** What is settled by the time that the program has started. Every other option needs a supervisor. */
const LAUNCH_OPTIONS = [
  "cwd",
  "env",
  "inheritEnv",
  "shell",
  "preferLocal",
  "argv0",
  "uid",
  "gid",
  "policy",
  "allowBatchFiles",
  "tracer",
  "secrets",
] as const;
const STREAM_OPTIONS = ["stdin", "stdout", "stderr"] as const;

/** Starts a program that is meant to outlive the host. Nothing watches it, so it gets no mark and no guardian. */
export async function startDetached(invocation: Invocation): Promise<{ pid: number }> {
  const { context, options } = invocation;
  const defaults = Object.fromEntries(LAUNCH_OPTIONS.map((name) => [name, context.defaults[name]])) as Settings;
  const call = planCall({ ...invocation, context: { ...context, defaults } }, "run");
  if (call.stages) throw new TypeError("startDetached cannot serve a pipeline, since nothing supervises it; use shell");
  refuseSupervision(options, call.settings);
  const launch = prepareLaunch(call);
  const started = "status" in launch ? launch : await spawnDetached(call, launch);
  if ("pid" in started) return started;
  const { first, deadlines } = newRuns(call);
  const report = await superviseAndReport(call, first, started, {});
  deadlines.close();
  throw report.error(call.site);
}

function refuseSupervision(
  options: unknown,
  { stdin = "ignore", stdout = "ignore", stderr = "ignore", secrets }: Settings,
): void {
  const known: readonly string[] = [...LAUNCH_OPTIONS, ...STREAM_OPTIONS, "stdio"];
  const [unserved] = Object.entries(isRecord(options) ? options : {})
    .find(([name, value]) => value !== undefined && !known.includes(name)) ?? [];
  if (unserved) {
    throw new TypeError(`startDetached cannot serve ${unserved}, since nothing supervises the program; use start`);
  }
  const targets: readonly (CleanTarget | "pipe" | "stdout")[] = [stdin, stdout, stderr];
  for (const [index, target] of targets.entries()) {
    const isPlainFile = typeof target === "object" && !target.stream && target.limit === undefined && !target.capture;
    if (isPlainFile || target === "ignore" || target === "stdout") continue;
    const allowed = '"ignore" or a { file } with no limit or capture';
    throw new TypeError(
      `With startDetached, ${STREAM_OPTIONS[index]} must be ${allowed}, since the program outlives us`,
    );
  }
  if (secrets?.length && [stdout, stderr].some((target) => typeof target === "object")) {
    throw new TypeError("startDetached cannot mask secrets in a file that the program writes itself");
  }
}

async function spawnDetached({ plan, host }: Call, launch: Launch): Promise<{ pid: number } | Interruption> {
  const { cwd, env, extendEnv, identity, mergeStderr } = plan;
  const redirects = new Redirects(plan, host.system);
  try {
    const unopened = await redirects.open();
    if (unopened) return unopened;
    const [stdin, stdout, stderr] = STREAM_OPTIONS.map((name): Stdio => {
      const fd = redirects.fds[name === "stderr" && mergeStderr ? "stdout" : name];
      return fd === undefined ? "ignore" : { fd };
    }) as [Stdio, Stdio, Stdio];
    const child = new Child(
      await host.backend.spawn({ env, ...launch, ...identity, cwd, extendEnv, stdin, stdout, stderr, detached: true }),
    );
    child.unref();
    return { pid: child.pid };
  } catch (error) {
    return explainStartFailure(error, plan, launch, host);
  } finally {
    redirects.close();
  }
}
