import assert from "node:assert/strict";
import { runtimePath } from "../../../scripts/runtimes.mjs";
import { which } from "../../../mod.ts";
import { exists, newPath } from "../../support/files.ts";
import { cliOf, exec, hostProgram, RUNTIME, said } from "../../support/hosts.ts";
import { test } from "../../support/test.ts";

const NEEDS = { node: /needs Node 20\.16 .*this is Node 20\.12/, bun: /needs Bun 1\.3 /, deno: /needs Deno 2\.4 / };

test("on a runtime that is too old, every call fails at once and names the version that it needs", {
  skip: RUNTIME === "node" && !which("micromamba"),
}, async () => {
  const [old, file] = [runtimePath(`${RUNTIME}-too-old`), newPath()];
  const host = hostProgram(`
    const command = ["touch", "${file}"];
    const calls = ["run", "text", "lines", "start", "startDetached", "runSync"].map((name) => async () => rl[name](command));
    say(await Promise.all([...calls, () => rl.pipeline([command])].map((call) => call().catch((error) => error.message))));`);
  for (const message of await said(host.with(0, old))) assert.match(message, NEEDS[RUNTIME]);
  const { code, stderr } = await exec([...cliOf().with(0, old), "touch", file]);
  assert.match(stderr, NEEDS[RUNTIME]);
  assert.deepEqual([code, exists(file)], [126, false]);
});
