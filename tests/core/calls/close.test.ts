import assert from "node:assert/strict";
import { CommandAbortedError, createRunner } from "../../../mod.ts";
import { exists, newPath } from "../../support/files.ts";
import { hostProgram, inHost, launch } from "../../support/hosts.ts";
import { assertHas, collect, failure, nap, sh, until } from "../../support/processes.ts";
import { hasProc, test, TREE, withProc } from "../../support/test.ts";

const adopting = { leftovers: "adopt", drainTimeout: "1h" };

test("adopted leftovers live until their runner is closed, whichever call left them", async () => {
  const [ours, theirs] = [nap(), nap()];
  const script = (sleeper) => sh(`${sleeper} & setsid -f ${hasProc ? "env -i" : ""} /bin/${sleeper}; echo hi`);
  await using other = createRunner(adopting);
  await other.run(script(theirs));
  {
    await using runner = createRunner(adopting);
    for (
      const result of [
        await runner.run(script(ours)),
        runner.runSync(script(ours)),
        await runner.pipeline(["true", script(ours)]),
        await (await runner.start(script(ours))).wait(),
      ]
    ) {
      assertHas(result, { ok: true, stdout: "hi\n", leftovers: "kept", termination: "none", containment: TREE });
      assert.deepEqual(result.leftoverProcesses.map(({ stopped }) => stopped), [false, false]);
    }
    assert.deepEqual([await collect(runner.lines(script(ours))), [...runner.linesSync(script(ours))]], [["hi"], [
      "hi",
    ]]);
    await ours.started(12);
  }
  ours.assertGone();
  assert.equal(theirs.sleepers().length, 2);
});

test("they can go on writing, and what they start later is stopped too", async () => {
  const [sleeper, gate, runner] = [nap(), newPath(), createRunner(adopting)];
  await runner.run(
    sh(`(for i in $(seq 900); do [ -e ${gate} ] && break; sleep 0.05; done; seq 100000 && setsid -f ${sleeper}) &`),
  );
  await runner.run(["touch", gate]);
  await sleeper.started();
  await runner.close();
  sleeper.assertGone();
});

test("they do not keep the host alive, and end with it", async () => {
  const sleeper = nap();
  const answer = await inHost(`
    const adopt = (call) => call(sh("${sleeper} & ${
    hasProc ? "setsid -f env -i" : ":"
  } /bin/${sleeper}"), { leftovers: "adopt" });
    say([(await adopt(rl.run)).leftovers, adopt(rl.runSync).leftovers]);`);
  assert.deepEqual(answer, ["kept", "kept"]);
  await sleeper.gone();
});

test("closing stops live and queued calls, and later ones are refused", async () => {
  const [sleeper, queued, runner] = [nap(), newPath(), createRunner({ concurrency: 2 })];
  const calls = [
    runner.run(sleeper.argv),
    runner.pipeline([sleeper.argv, "cat"]),
    runner.run(["touch", queued]),
    collect(runner.lines(sleeper.argv)),
  ].map(failure);
  const child = await runner.start(sleeper.argv);
  const blocking = runner.linesSync(sh(`echo up; exec ${sleeper}`));
  blocking.next();
  await sleeper.started(5);
  await Promise.all([runner.close(), runner.close()]);
  sleeper.assertGone();
  for (const error of [...await Promise.all(calls), await failure(() => blocking.next())]) {
    assert.ok(error instanceof CommandAbortedError && error.result.status === "stopped", String(error));
  }
  assert.deepEqual([(await child.wait()).status, exists(queued)], ["stopped", false]);
  for (
    const name of [
      "run",
      "text",
      "lines",
      "start",
      "pipeline",
      "runSync",
      "textSync",
      "linesSync",
      "startDetached",
      "which",
    ]
  ) {
    assert.match((await failure(() => runner[name](["true"]))).message, /runner is closed/, name);
  }
});

test("a host that closes its runner waits for a slow leftover of a blocking call", async () => {
  const [sleeper, done] = [nap(), newPath()];
  const job = `(trap 'sleep 0.2; touch ${done}; exit' TERM; ${sleeper} & wait) &`;
  const host = launch(
    hostProgram(`
    const runner = rl.createRunner({ leftovers: "adopt" });
    runner.runSync(sh(${JSON.stringify(job)}));
    await new Promise((resolve) => process.stdin.on("end", resolve).resume());
    await runner.close();
    say(fs.existsSync("${done}"));`),
    { input: null },
  );
  await until(() => sleeper.sleepers().length > 0);
  host.child.stdin.end();
  assertHas(await host.done, { code: 0, stdout: "true\n" });
});

test("closing reaches a daemon that has dropped its environment", withProc, async () => {
  const [sleeper, runner] = [nap(), createRunner({ check: false })];
  const running = runner.run(sh(`setsid -f env -i /bin/${sleeper}; ${sleeper}`));
  await sleeper.started(2);
  await runner.close();
  sleeper.assertGone();
  assertHas(await running, { status: "stopped", containment: TREE });
});
