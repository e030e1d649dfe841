import assert from "node:assert/strict";
import fs from "node:fs";
import { linesSync, run, start } from "../../../../mod.ts";
import { newPath } from "../../../support/files.ts";
import { assertHas, failure, nap, sh } from "../../../support/processes.ts";
import { test } from "../../../support/test.ts";

test("a wait that times out or is aborted rejects, and stops nothing", async () => {
  await using child = await start("cat");
  await assert.rejects(child.wait({ timeout: "20 MS" }), { name: "TimeoutError", message: /20 ms.*left running/ });
  assert.equal(await failure(child.wait({ signal: AbortSignal.abort("why") })), "why");
  await assert.rejects(child.wait({ timout: 1 }), /Unknown option "timout"/);
  assert.equal(child.running, true);
  await child.closeStdin();
  assert.equal((await child.wait({ timeout: "1h" })).ok, true);
});

test("stop takes a killDelay of its own: shorter, longer, or to cut a stop short", async () => {
  const stubborn = async (options, onTerm = ":") => {
    const child = await start(
      sh(`trap '${onTerm}' TERM; turns=$(seq 800); echo up; for i in $turns; do sleep 0.05; done`),
      options,
    );
    await child.waitForOutput("up");
    return child;
  };
  assertHas(await (await stubborn({ killDelay: "1h" })).stop({ killDelay: 0 }), { termination: "kill" });
  const slow = await stubborn({ killDelay: 0 }, "sleep 0.2; exit");
  assertHas(await slow.stop({ killDelay: "1h" }), { termination: "terminate" });
  const asked = await stubborn({ killDelay: "1h" }, "echo asked");
  const first = asked.stop();
  await asked.waitForOutput("asked");
  assert.equal(await asked.stop({ killDelay: 10 }), await first);
  assert.equal((await first).termination, "kill");
});

test("read says where its gap is", async () => {
  const child = await start("printf éé23456789", { outputLimit: 8, overflow: "ends" });
  await child.wait();
  assertHas(child.read(), { stdout: "éé6789", dropped: { stdout: 4, stderr: 0 }, gapAt: { stdout: 2, stderr: null } });
  assertHas(child.read({ stdout: 5 }), { stdout: "6789", gapAt: { stdout: 0, stderr: null } });
  assertHas(child.read({ stdout: 9 }), { stdout: "789", gapAt: { stdout: null, stderr: null } });
});

test("a wait on output that does not come through the host says so at once", async () => {
  await using shown = await start(sh(`echo up >&2; ${nap()}`), { stdout: "inherit" });
  for (const options of [undefined, { source: "stdout" }]) {
    await assert.rejects(shown.waitForOutput("x", options), /cannot see stdout: it is inherited.*"tee"/);
  }
  assert.throws(() => shown.lines(), /cannot see stdout/);
  await assert.rejects(shown.closeStdout(), /cannot see stdout/);
  await shown.waitForOutput("up", { source: "all" });
  await using merged = await start(sh(`echo up >&2; ${nap()}`), { stderr: "stdout" });
  await assert.rejects(merged.waitForOutput("up", { source: "stderr" }), /merged into stdout/);
  await merged.waitForOutput("up");
});

test("with splitOnCR, a drawing that begins with CR comes before the next one does, and only once", async () => {
  const draw = async (consume) => {
    const gates = newPath();
    const script = `for n in 1 2; do printf '\\033[2K\\r%s0%%' $n
      for i in $(seq 2000); do [ -e "$1$n" ] && break; sleep 0.01; done; [ -e "$1$n" ] || echo late; done; echo`;
    const seen = [];
    await consume(sh(script, gates), { splitOnCR: true }, (line) => {
      const [, step] = /^(\d)0%$/.exec(line) ?? [];
      if (step) fs.writeFileSync(gates + step, "");
      seen.push(line.replace("\x1b[2K", ""));
    });
    assert.deepEqual(seen.filter(Boolean), ["10%", "20%"]);
  };
  await draw((command, options, onStdout) => run(command, { ...options, onStdout }));
  await draw((command, options, take) => {
    for (const line of linesSync(command, options)) take(line);
  });
  await draw(async (command, options, take) => {
    const child = await start(command, options);
    await child.waitForOutput("10%");
    for await (const line of child.lines()) take(line);
  });
});
