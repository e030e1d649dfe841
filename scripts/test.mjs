// Runs the one suite: node scripts/test.mjs [--quick | --slow] [--jobs N] [suites, by default node bun deno] [parts of
// files' names]
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { NAMES, runtimePath } from "./runtimes.mjs";

const INSTALLED = {
  node: process.execPath,
  bun: path.resolve("node_modules/bun/bin/bun.exe"),
  deno: path.resolve("node_modules/deno", process.platform === "win32" ? "deno.exe" : "deno"),
};
const FLAGS = {
  node: ["--require", "./tests/support/register.cjs", "--test-reporter=spec"],
  bun: ["test", "--timeout=120000"],
  deno: ["test", "--allow-all", "--no-check"],
};
const PACKAGING = /^tests.(package|docs)/;
/** The files that install packages, drive large programs or stage odd machines. They take most of the time. */
const SLOW = [
  "package",
  "docs",
  "examples",
  "cli/group",
  "cli/server",
  "containment/guardian",
  "containment/job-control",
  "containment/spared",
  "containment/terminal",
  "containment/usage/measure",
  "core/plan/windows/shims",
  "core/report/real-prompts",
  "core/supervise/limits",
  "extras/group/stack",
  "extras/health",
  "extras/tool/frameworks",
  "extras/tool/shell/agent",
  "extras/tool/shell/state",
  "runtimes/degradation",
  "runtimes/node/spawn-helper",
  "runtimes/odd-hosts",
  "runtimes/pipes/real-pipes",
  "runtimes/system/fake-timers",
  "runtimes/system/versions",
  "runtimes/terminal/keyboard",
].map((name) => path.join("tests", `${name}.test.ts`));
const LONGEST_FILE_MS = 600_000;
const runtimeOf = (suite) => suite.split("-")[0];

/** A suite's name begins with its runtime's. */
const SUITES = {
  "node": {},
  // The helper that spawns for a large Node host must pass the same suite.
  "node-helper": { env: { RUNLEASH_SPAWN_HELPER: "always" }, skips: PACKAGING },
  "bun": {},
  "deno": {},
  // As near to macOS as Linux allows.
  ...Object.fromEntries(
    Object.keys(INSTALLED).map((
      runtime,
    ) => [`${runtime}-no-proc`, { env: { RUNLEASH_PROC: "off" }, skips: PACKAGING }]),
  ),
  ...Object.fromEntries(NAMES.map((name) => [name, { isOtherVersion: true }])),
};

const { values: flags, positionals: args } = parseArgs({
  allowPositionals: true,
  options: {
    quick: { type: "boolean" },
    slow: { type: "boolean" },
    // Tests wait about as long as they work.
    jobs: { type: "string", default: `${2 * os.availableParallelism()}` },
  },
});
const chosen = args.filter((arg) => arg in SUITES);
const filters = args.filter((arg) => !(arg in SUITES));
const files = fs.readdirSync("tests", { recursive: true }).map((file) => path.join("tests", file))
  .filter((file) => file.endsWith(".test.ts") && (filters.length === 0 || filters.some((part) => file.includes(part))))
  .filter((file) => !(SLOW.includes(file) ? flags.quick : flags.slow))
  .sort();
if (files.length === 0) throw new Error(`No test file matches ${filters.join(", ")}`);

const jobs = (chosen.length > 0 ? chosen : Object.keys(INSTALLED)).flatMap((suite) => {
  const { env, skips, isOtherVersion } = SUITES[suite];
  const program = isOtherVersion ? runtimePath(suite) : INSTALLED[runtimeOf(suite)];
  return files.filter((file) => !skips?.test(file)).map((file) => ({ suite, program, env, file }));
});

/** Runs one file in a process of its own. Its output goes to a file, which nothing that it leaves can hold up. */
async function runJob({ suite, program, env, file }) {
  const runtime = runtimeOf(suite);
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "runleash-"));
  fs.chmodSync(scratch, 0o755);
  const log = fs.openSync(`${scratch}.log`, "a");
  const startedAt = performance.now();
  const child = spawn(program, [...FLAGS[runtime], `./${file}`], {
    stdio: ["ignore", log, log],
    timeout: LONGEST_FILE_MS,
    killSignal: "SIGKILL",
    env: {
      ...process.env,
      RUNLEASH_TEST_NODE: runtime === "node" ? program : INSTALLED.node,
      TMPDIR: scratch,
      NO_COLOR: "1",
      DENO_NO_UPDATE_CHECK: "1",
      ...env,
    },
  });
  const [code] = await once(child, "exit");
  fs.closeSync(log);
  const output = fs.readFileSync(`${scratch}.log`, "utf8");
  for (const each of [scratch, `${scratch}.log`]) fs.rmSync(each, { recursive: true, force: true });
  return { isOk: code === 0, output, seconds: (performance.now() - startedAt) / 1000 };
}

const failed = [];
await Promise.all(Array.from({ length: Number(flags.jobs) }, async () => {
  for (let job; (job = jobs.shift());) {
    const { isOk, output, seconds } = await runJob(job);
    console.log(`=== ${job.suite}: ${job.file} (${seconds.toFixed(1)} s)\n${output}`);
    if (!isOk) failed.push(`${job.suite}: ${job.file}`);
  }
}));
console.log(failed.length > 0 ? `Failed:\n${failed.join("\n")}` : "Passed on every runtime that was run.");
process.exitCode = failed.length > 0 ? 1 : 0;
