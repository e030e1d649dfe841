// Runs the one suite on each runtime: node scripts/test.mjs [node] [node-helper] [bun] [deno] [part of a file's name]
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const node = process.env.RUNLEASH_TEST_NODE ?? process.execPath;
const deno = path.resolve("node_modules/deno", process.platform === "win32" ? "deno.exe" : "deno");
const nodeTest = [node, "--require", "./tests/support/register.cjs", "--test", "--test-reporter=spec"];
const SUITES = {
  "node": { argv: nodeTest },
  // The helper that spawns for a large Node host must pass the same suite.
  "node-helper": { argv: nodeTest, env: { RUNLEASH_SPAWN_HELPER: "always" }, skips: /^tests.(package|docs)/ },
  "bun": { argv: [path.resolve("node_modules/bun/bin/bun.exe"), "test", "--timeout=120000"] },
  "deno": { argv: [deno, "test", "--allow-all", "--no-check"] },
};

const args = process.argv.slice(2);
const chosen = args.filter((arg) => arg in SUITES);
const filters = args.filter((arg) => !(arg in SUITES));
const files = fs.readdirSync("tests", { recursive: true }).map((file) => path.join("tests", file))
  .filter((file) => file.endsWith(".test.ts") && (filters.length === 0 || filters.some((part) => file.includes(part))))
  .sort();
if (files.length === 0) throw new Error(`No test file matches ${filters.join(", ")}`);

const failed = [];
for (const name of chosen.length > 0 ? chosen : Object.keys(SUITES)) {
  const { argv: [program, ...flags], env, skips } = SUITES[name];
  const own = files.filter((file) => !skips?.test(file));
  if (own.length === 0) continue;
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "runleash-"));
  fs.chmodSync(scratch, 0o755);
  console.log(`\n=== ${name} ===`);
  const { status } = spawnSync(program, [...flags, ...own.map((file) => `./${file}`)], {
    stdio: ["ignore", "inherit", "inherit"],
    env: {
      ...process.env,
      RUNLEASH_TEST_NODE: node,
      TMPDIR: scratch,
      NO_COLOR: "1",
      DENO_NO_UPDATE_CHECK: "1",
      ...env,
    },
  });
  fs.rmSync(scratch, { recursive: true, force: true });
  if (status !== 0) failed.push(name);
}
console.log(failed.length > 0 ? `\nFailed on: ${failed.join(", ")}` : "\nPassed on every runtime that was run.");
process.exitCode = failed.length > 0 ? 1 : 0;
