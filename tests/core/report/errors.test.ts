import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import { test } from "node:test";
import * as rl from "../../../mod.ts";
import { timedOutWhen } from "../../support/fakes.ts";
import { exec, hostProgram } from "../../support/hosts.ts";
import { collect, failure, nap, sh } from "../../support/processes.ts";

test("each outcome has its class, with a stable name and the result", async () => {
  const cases = {
    SupervisionFailedError: ["cat", { input: Readable.from([1]) }],
    CommandBlockedError: ["true", { policy: () => false }],
    CommandNotFoundError: ["no-such-program", {}],
    CommandStartError: ["true", { cwd: "/no/such" }],
    CommandTimeoutError: [nap().argv, { timeout: 10 }],
    CommandAbortedError: ["true", { signal: AbortSignal.abort() }],
    OutputLimitError: ["yes", { outputLimit: 1 }],
    CommandFailedError: ["false", {}],
    MonitorFailedError: ["echo", { onStdout: () => assert.fail() }],
  };
  const commonjs = createRequire(import.meta.url)("../../../dist/index.cjs");
  for (const [name, [command, options]] of Object.entries(cases)) {
    const error = await failure(rl.run(command, options));
    assert.deepEqual([error.name, error.constructor, error.result.ok], [name, rl[name], false]);
    assert.ok(error instanceof Error && error instanceof rl.CommandError && error instanceof commonjs[name]);
    assert.equal(error instanceof rl.ProcessKillFailedError, false);
  }
  class Mine extends rl.CommandError {}
  assert.deepEqual([new Mine("", {}), await failure(rl.run("false")), null].map((each) => each instanceof Mine), [
    true,
    false,
    false,
  ]);
});

test("a message gives the reason, the command and a plain tail of stderr, and no variable", async () => {
  const script = "printf '\\033[31mfirst\\033[0m\\n10%%\\rlast\\n' >&2; exit 2";
  const { message } = await failure(rl.run(["sh", "-c", script, "a b\n\x1b[2J"], { env: { TOKEN: "private" } }));
  const [reason, command, ...tail] = message.split("\n");
  assert.equal(reason, "Command failed with exit code 2");
  assert.match(command, /^command: sh -c '.*' 'a b\\n\\u001b\[2J'$/);
  assert.deepEqual(tail, ["stderr:", "  first", "  last"]);
  assert.match((await failure(rl.run(sh("kill -KILL $$")))).message, /^Command was killed by SIGKILL/);
});

test("a timeout's error names the limit, and holds the output so far", async () => {
  const sleeper = nap();
  const error = await failure(timedOutWhen(sleeper.started, sh(`echo one; ${sleeper}`), { check: true }));
  assert.match(error.message, /^Command timed out after 10 ms/);
  assert.equal(error.result.stdout, "one\n");
});

test("the stack reaches the caller's line, from every call", async () => {
  const calls = [
    () => rl.run("false").then(),
    () => rl.text("false").then(),
    () => collect(rl.lines("false")),
    () => rl.start("no-such-program").then(),
    () => rl.pipeline(["false"]).then(),
    () => [rl.runSync("false")],
    () => [...rl.linesSync("false")],
  ];
  for (const call of calls) {
    assert.match((await failure(call)).stack, /^Command\w+Error: [^]*errors\.test\.ts:\d+/, String(call));
  }
});

test("logging an error prints a screenful at most", async () => {
  const { stderr } = await exec(hostProgram(`
    const error = await rl.run(["sh", "-c", "seq 1000000; seq 1000000 >&2; exit 1", "x".repeat(50000)]).catch((error) => error);
    console.error(error);
    throw error;`));
  assert.ok(
    stderr.includes("1000000") && stderr.split("\n").length < 100 && stderr.length < 8000,
    stderr.slice(0, 9000),
  );
});
