import assert from "node:assert/strict";
import { folder } from "./support/files.ts";
import { cliOf, exec, hostProgram, said } from "./support/hosts.ts";
import { test } from "./support/test.ts";

const RUNTIMES = ["node", "bun", "deno"];
const cwd = folder({ "crlf": "#!/bin/sh\r\n", "plain": "" });
const sh = (script) => ["sh", "-c", script];

/** Each is decided by what the child does, and never by how long it takes. */
const SCENARIOS = [
  [sh("echo $0; cat; echo e >/dev/stderr; exit 3"), { input: "é" }],
  [sh("printf '\\357\\273\\277a\\377'")],
  [sh("printf '\\223\\200'"), { encoding: "windows-1252" }],
  [sh("echo o; echo e >&2; echo o"), { stderr: "stdout" }],
  [sh("kill -SEGV $$")],
  [sh("trap '' TERM; echo 0123456789; exec sleep 30"), { outputLimit: 4, killDelay: 50 }],
  [["sleep", "30"], { timeout: 50 }],
  [["sleep", "30"], { idleTimeout: 50 }],
  [sh("sleep 30 & echo hi"), { drainTimeout: 50 }],
  [["seq", "100000"], { outputLimit: 20, overflow: "ends" }],
  [sh("printf 'Password: s3'; printf 'cret\\nContinue? [y/N] '; exit 1"), { secrets: ["s3cret"] }],
  [sh("read x </dev/tty")],
  [["/usr/bin/env"], { inheritEnv: false, env: { A: "1" } }],
  [sh("stty size; cat; echo e >&2; kill -INT $$"), { terminal: { rows: 7 } }],
  [["no-such-program"]],
  [["./crlf"]],
  [["./plain"]],
  [["true"], { cwd: "/no/such" }],
  [["true"], { policy: { allow: [] } }],
];
const stable = (json) => json.replace(/"(pid|durationMs)":[\d.]+/g, '"$1":0');

test("a table of scenarios gives the same JSON on all three runtimes, awaited and blocking", async () => {
  const body = `const results = [];
    for (const [command, options] of ${JSON.stringify(SCENARIOS)}) {
      for (const call of [rl.run, rl.runSync]) results.push(await call(command, { check: false, ...options }));
    }
    say(results.map((result) => JSON.stringify(result)));`;
  const [node, ...others] = await Promise.all(
    RUNTIMES.map(async (runtime) => (await said(hostProgram(body, { runtime }), { cwd })).map(stable)),
  );
  assert.equal(new Set(node).size, SCENARIOS.length);
  for (const other of others) assert.deepEqual(other, node);
});

test("the command line gives the same JSON on all three runtimes", async () => {
  const args = ["--json", "--output-limit", "4", "--kill-delay", "50ms", ...SCENARIOS[5][0]];
  const outputs = await Promise.all(RUNTIMES.map((runtime) => exec([...cliOf(runtime), ...args], { cwd })));
  const [node, ...others] = outputs.map(({ code, stdout, stderr }) => [code, stable(stdout), stderr]);
  assert.match(node[1], /"status":"output-limit","termination":"kill"/);
  for (const other of others) assert.deepEqual(other, node);
});
