// Runs the one suite: node scripts/test.mjs [suites, by default node node-helper bun deno] [parts of files' names]
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { NAMES, runtimePath } from "./runtimes.mjs";

const INSTALLED = {
  node: process.execPath,
  bun: path.resolve("node_modules/bun/bin/bun.exe"),
  deno: path.resolve("node_modules/deno", process.platform === "win32" ? "deno.exe" : "deno"),
};
const FLAGS = {
  node: ["--require", "./tests/support/register.cjs", "--test", "--test-reporter=spec"],
  bun: ["test", "--timeout=120000"],
  deno: ["test", "--allow-all", "--no-check"],
};
const PACKAGING = /^tests.(package|docs)/;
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

const args = process.argv.slice(2);
const chosen = args.filter((arg) => arg in SUITES);
const filters = args.filter((arg) => !(arg in SUITES));
const files = fs.readdirSync("tests", { recursive: true }).map((file) => path.join("tests", file))
  .filter((file) => file.endsWith(".test.ts") && (filters.length === 0 || filters.some((part) => file.includes(part))))
  .sort();
if (files.length === 0) throw new Error(`No test file matches ${filters.join(", ")}`);

const failed = [];
for (const name of chosen.length > 0 ? chosen : ["node", "node-helper", "bun", "deno"]) {
  const { env, skips, isOtherVersion } = SUITES[name];
  const runtime = runtimeOf(name);
  const program = isOtherVersion ? runtimePath(name) : INSTALLED[runtime];
  const own = files.filter((file) => !skips?.test(file));
  if (own.length === 0) continue;
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "runleash-"));
  fs.chmodSync(scratch, 0o755);
  console.log(`\n=== ${name} ===`);
  // In the test runners of older versions, one failure takes the files after it along.
  const groups = isOtherVersion && runtime !== "node" ? own.map((file) => [file]) : [own];
  const statuses = groups.map((group) =>
    spawnSync(program, [...FLAGS[runtime], ...group.map((file) => `./${file}`)], {
      stdio: ["ignore", "inherit", "inherit"],
      timeout: groups.length > 1 ? 300_000 : undefined,
      env: {
        ...process.env,
        RUNLEASH_TEST_NODE: runtime === "node" ? program : INSTALLED.node,
        TMPDIR: scratch,
        NO_COLOR: "1",
        DENO_NO_UPDATE_CHECK: "1",
        ...env,
      },
    }).status
  );
  fs.rmSync(scratch, { recursive: true, force: true });
  if (statuses.some((status) => status !== 0)) failed.push(name);
}
console.log(failed.length > 0 ? `\nFailed on: ${failed.join(", ")}` : "\nPassed on every runtime that was run.");
process.exitCode = failed.length > 0 ? 1 : 0;
