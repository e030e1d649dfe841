import assert from "node:assert/strict";
import { lines, linesSync, run, start, startDetached, text, waitUntilHealthy } from "../../../mod.ts";
import { assertHas, collect, failure, isAlive, nap, sh } from "../../support/processes.ts";
import { serverProgram } from "../../support/servers.ts";
import { test } from "../../support/test.ts";

test("lines gives a pipeline's lines as they come, and leaving the loop stops every stage", async () => {
  const sleeper = nap();
  const loop = lines({ pipeline: [sh(`echo a; ${sleeper}`), sh(`${sleeper} & cat`)] });
  for await (const line of loop) {
    assert.equal(line, "a");
    await sleeper.started(2);
    break;
  }
  sleeper.assertGone();
  assert.deepEqual(loop.result.stages.map(({ status }) => status), ["stopped", "stopped"]);
});

test("lines has the stderr of every stage, and throws for the one that failed after the last line", async () => {
  const seen = [];
  const error = await failure(async () => {
    const pipeline = [sh("echo one; echo why >&2; exit 3"), sh("cat; echo two >&2")];
    for await (const { source, line } of lines({ pipeline }, { source: "all" })) seen.push(`${source} ${line}`);
  });
  assert.deepEqual(seen.sort(), ["stderr two", "stderr why", "stdout one"]);
  assertHas(error, { name: "CommandFailedError", exitCode: 3, stderr: "why\n" });
  assert.deepEqual(await collect(lines({ pipeline: ["yes", "head -n 2"] })), ["y", "y"]);
});

for (const [route, options] of Object.entries({ "a pipe": {}, "a relay": { idleTimeout: "30s" } })) {
  test(`a started pipeline takes input at one end and gives output at the other, through ${route}`, async () => {
    await using child = await start({ pipeline: [sh("echo up >&2; cat"), "sed -u s/a/b/"] }, options);
    await child.waitForOutput("up", { source: "stderr" });
    await child.write("a\n");
    await child.waitForOutput("b\n");
    assertHas(child.read(), { stdout: "b\n", stderr: "up\n" });
    assert.equal(child.running, true);
    await child.closeStdin();
    const { ok, stages } = await child.wait();
    assert.deepEqual([ok, stages.length, stages[1].pid, child.running], [true, 2, child.pid, false]);
    assert.deepEqual(await collect(child.lines({ source: "stderr" })), ["up"]);
  });
}

test("stop and kill reach every stage, and nothing starts unless all may", async () => {
  const sleeper = nap();
  const pipeline = [sleeper.argv, sleeper.argv];
  const stopped = await start({ pipeline });
  assertHas(await stopped.stop(), { status: "stopped", termination: "terminate" });
  assertHas(await stopped.wait(), { status: "stopped" });
  const killed = await start({ pipeline }, { check: false });
  await killed.kill();
  assert.deepEqual((await killed.wait()).stages.map(({ signal }) => signal), ["SIGKILL", "SIGKILL"]);
  const error = await failure(start({ pipeline: [sleeper.argv, "no-such-program"] }));
  assert.deepEqual([error.name, error.result.stages[0].pid], ["CommandNotFoundError", null]);
  sleeper.assertGone();
});

test("a server is found in any stage", async () => {
  const command = serverProgram(`console.error("port " + await serve(answering()))`);
  await using server = await start({ pipeline: [command, "cat"] });
  assertHas(await waitUntilHealthy(server), { protocol: "http", source: "output" });
});

test("run and text take a pipeline too, and the calls that cannot say so", async () => {
  const command = { pipeline: ["echo a", "tr a b"] };
  assert.deepEqual([await text(command), (await run(command)).stages.length], ["b", 2]);
  assert.throws(() => linesSync(command), /cannot serve a pipeline/);
  await assert.rejects(startDetached(command), /cannot serve a pipeline/);
});

test("closeStdout ends a writer by SIGPIPE, which is no failure, and hides no other", async () => {
  for (const [command, options] of [["yes", {}], ["yes", { stderr: "stdout" }], [{ pipeline: ["yes", "cat"] }, {}]]) {
    await using writer = await start(command, { ...options, overflow: "head" });
    await writer.waitForOutput("y");
    await writer.closeStdout();
    assertHas(await writer.wait(), { ok: true, signal: "SIGPIPE", termination: "none" });
    assert.equal(isAlive(writer.pid), false);
  }
  await using writer = await start(sh("read go; exec yes"));
  const head = text("head -n 1", { input: writer.stdout });
  await writer.write("\n");
  assert.equal(await head, "y");
  await writer.closeStdout();
  assert.equal((await writer.wait()).ok, true);

  const failing = await start(sh("read go; exit 3"));
  await failing.closeStdout();
  await failing.write("\n");
  assert.equal((await failure(failing.wait())).exitCode, 3);
});
