import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRunner, lines, linesSync, OutputLimitError, run, text, textSync } from "../../../mod.ts";
import { host } from "../../../src/runtimes/host.ts";
import { exists, newPath } from "../../support/files.ts";
import { binary } from "../../support/hosts.ts";
import { assertHas, collect, failure, nap, sh } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

const ROUTES = { "real pipes": undefined, "a relay": { local: true, spawn: host.backend.spawn } };
/** A job that is still writing whenever it is looked at. */
const CHATTY = sh("for i in $(seq 4000); do echo $i; sleep 0.01; done &");
const drainTimeout = 1000;

for (const [route, backend] of Object.entries(ROUTES)) {
  const { pipeline } = createRunner({ backend, drainTimeout });

  test(`through ${route}: a leftover that waits for a slow stage is not cut`, async () => {
    const node = `${binary("node")} -e 'process.stdout.write("line\\n".repeat(300000))'`;
    const results = await Promise.all(
      ["seq 300000", node].map((writer) => pipeline([sh(`${writer} &`), sh("sleep 2; wc -l")])),
    );
    for (const result of results) assertHas(result, { ok: true, stdout: "300000\n", leftovers: "none" });
  });

  test(`through ${route}: one that is cut while it writes fails the pipeline, and the next stage sees no end of input`, async () => {
    const finished = newPath();
    const result = await pipeline([CHATTY, sh(`while read line; do :; done; touch ${finished}`)], { check: false });
    assertHas(result, { ok: false, status: "output-limit", exitCode: 0, leftovers: "stopped" });
    assert.deepEqual([result.fault.code, exists(finished)], ["output-cut", false]);
  });

  test(`through ${route}: one that only holds the pipe is stopped, and costs nothing`, async () => {
    const sleeper = nap();
    assertHas(await pipeline([sh(`${sleeper} & echo hi`), "cat"], { drainTimeout: 20 }), {
      ok: true,
      stdout: "hi\n",
      leftovers: "stopped",
    });
    sleeper.assertGone();
  });

  test(`through ${route}: a stage may close its input and work on`, async () => {
    assertHas(await pipeline(["yes", sh("head -n 1; exec <&-; sleep 1.5; echo done")]), {
      ok: true,
      stdout: "y\ndone\n",
    });
  });

  test(`through ${route}: a proper daemon holds up no later stage`, async () => {
    const daemon = nap();
    const stages = [sh(`setsid -f ${daemon} </dev/null >/dev/null 2>&1; echo hi`), "cat"];
    assertHas(await pipeline(stages, { drainTimeout: "1h", timeout: "20s" }), { ok: true, stdout: "hi\n" });
    await daemon.started();
    daemon.dismiss();
  });
}

test("a leftover that waits for a slow loop is not cut", async () => {
  let count = 0;
  for await (const _ of lines(sh("seq 1500000 &"), { drainTimeout })) if (count++ === 0) await sleep(2000);
  assert.equal(count, 1_500_000);
});

test("text and lines fail when a leftover is cut while it writes, and run reports it", async () => {
  const options = { drainTimeout };
  const [result, ...errors] = await Promise.all([
    run(CHATTY, options),
    failure(text(CHATTY, options)),
    failure(collect(lines(CHATTY, options))),
  ]);
  errors.push(await failure(() => textSync(CHATTY, options)), await failure(() => [...linesSync(CHATTY, options)]));
  assert.deepEqual([result.ok, result.leftovers, result.output.drainTimedOut], [true, "stopped", true]);
  for (const error of errors) {
    assert.ok(error instanceof OutputLimitError, String(error));
    assert.deepEqual([error.result.fault.code, error.result.leftovers], ["output-cut", "stopped"]);
  }
});

test("so does a deadline that cuts it, and a flood still ends", async () => {
  assert.equal((await failure(text(CHATTY, { drainTimeout: "1h", timeout: 1000 }))).result.status, "timeout");
  const flood = await run(sh("yes &"), {
    drainTimeout: 100,
    stdout: "ignore",
    stdoutMonitors: [{ process: () => sleep(0) }],
  });
  assert.equal(flood.leftovers, "stopped");
});

test("text does not fail for a leftover that is silent, or that writes elsewhere", async () => {
  const sleeper = nap();
  assert.equal(await text(sh(`${sleeper} & seq 5`), { drainTimeout: 0 }), "1\n2\n3\n4\n5");
  assert.equal(await text(sh(`(${CHATTY[2]} wait) >&2 & echo hi`), { drainTimeout: 200 }), "hi");
  sleeper.assertGone();
});

test("text also fails for a cut beside a spared job, and for one by a closing runner", async () => {
  const [sleeper, runner] = [nap(), createRunner()];
  const beside = await failure(text(sh(`nohup ${sleeper} >/dev/null 2>&1 & ${CHATTY[2]}`), { drainTimeout }));
  sleeper.dismiss();
  assert.equal(beside.result.fault.code, "output-cut");
  const onStdout = (line) => void (line === "50" && runner.close());
  assert.equal((await failure(runner.text(CHATTY, { drainTimeout: "1h", onStdout }))).result.status, "stopped");
});
