import assert from "node:assert/strict";
import { CommandFailedError, createRunner } from "../../../mod.ts";
import { host } from "../../../src/runtimes/host.ts";
import { manualClock } from "../../support/clocks.ts";
import { exists, folder, newPath, read } from "../../support/files.ts";
import { assertHas, failure, isAlive, nap, sh, until } from "../../support/processes.ts";
import { hasProc, isOldDeno, test } from "../../support/test.ts";

const ROUTES = { "real pipes": undefined, "a relay": { local: true, spawn: host.backend.spawn } };

for (const [route, backend] of Object.entries(ROUTES)) {
  const { pipeline } = createRunner({ backend });

  test(`through ${route}: input goes in at the first stage, and the last one's output comes out`, async () => {
    const seen = [];
    const stages = [
      "tr a-z A-Z",
      { command: sh("cat; pwd; echo $A; exit 1"), cwd: "/", env: { A: "x" }, okCodes: [1] },
      ["sort"],
    ];
    const result = await pipeline(stages, {
      input: "b\na\n",
      env: { LC_ALL: "C" },
      onStdout: (line) => seen.push(line),
    });
    assertHas(result, { ok: true, stdout: "/\nA\nB\nx\n", command: ["sort"] });
    assert.deepEqual([result.stages.map(({ exitCode }) => exitCode), seen.length], [[0, 1, 0], 4]);
    assert.equal(
      (await pipeline(["head -c 20000000 /dev/zero", "cat", "wc -c"], { outputLimit: 20 })).stdout,
      "20000000\n",
    );
  });

  test(`through ${route}: yes | head ends cleanly`, async () => {
    for (const producer of ["yes", sh("yes; exit $?")]) {
      const result = await pipeline([producer, "head -n 2"]);
      assertHas(result, { ok: true, stdout: "y\ny\n" });
      assertHas(result.stages[0], { ok: true, stderr: "" });
    }
  });

  test(`through ${route}: a failure in any stage is reported with that stage's stderr`, async () => {
    const error = await failure(pipeline(["echo a", sh("cat; echo broke >&2; exit 4"), "cat"]));
    assert.ok(error instanceof CommandFailedError);
    assertHas(error.result, { ok: false, exitCode: 4, stdout: "a\n", stderr: "broke\n" });
    assert.deepEqual(error.result.stages.map(({ ok }) => ok), [true, false, true]);
    assert.match(error.message, /exit code 4[^]*broke/);
    assert.equal((await pipeline(["yes", sh("exit 5")], { check: false })).exitCode, 5);
    assert.equal((await pipeline(["true", sh("kill -PIPE $$")], { check: false })).ok, false);
  });

  test(`through ${route}: one deadline, one abort and one limit stop every stage`, async () => {
    const [sleeper, controller] = [nap(), new AbortController()];
    const stages = [sh(`setsid ${sleeper} & wait`), sleeper.argv, "cat"];
    const running = pipeline(stages, { signal: controller.signal, check: false });
    await sleeper.started(2);
    controller.abort();
    assert.equal((await running).status, "aborted");
    for (const options of [{ timeout: 100 }, { idleTimeout: 100 }]) {
      assert.equal((await pipeline([sleeper.argv, "true"], { ...options, check: false })).status, "timeout");
    }
    assert.equal((await pipeline([sleeper.argv, "yes"], { outputLimit: 10, check: false })).status, "output-limit");
    sleeper.assertGone();
  });
}

const { pipeline } = createRunner();

test(
  "with real pipes, two stages share one pipe and no byte passes through the host",
  { skip: !hasProc || isOldDeno },
  async () => {
    const { stdout, stages } = await pipeline(["readlink /proc/self/fd/1", sh("cat; readlink /proc/self/fd/0")]);
    const [written, read] = stdout.split("\n");
    assert.deepEqual([written.slice(0, 5), read, stages[0].output.stdout.bytes], ["pipe:", written, 0]);
  },
);

test("a stage that cannot be found starts none, and one that cannot start stops the others", async () => {
  const [file, sleeper] = [newPath(), nap()];
  const missing = await pipeline([["touch", file], "no-such-program"], { check: false });
  assert.deepEqual([missing.fault.code, missing.stages.map(({ pid }) => pid), exists(file)], [
    "not-found",
    [null, null],
    false,
  ]);
  const broken = await pipeline([sleeper.argv, ["true", "x".repeat(3e6)], "cat"], { check: false });
  assert.equal(broken.fault.code, "arguments-too-long");
  sleeper.assertGone();
});

test("all stages' stderr reaches one file", async () => {
  const file = newPath();
  await pipeline([sh("echo a >&2"), sh("cat; echo b >&2")], { stderr: { file } });
  assert.deepEqual(read(file).split("\n").sort(), ["", "a", "b"]);
});

test("a whole pipeline takes one place in a runner's queue", async () => {
  const runner = createRunner({ concurrency: 1 });
  const file = newPath();
  await Promise.all([
    runner.pipeline([sh("sleep 0.1; echo a"), ["tee", file]]),
    runner.run("echo b", { stdout: { file, append: true } }),
  ]);
  assert.equal(read(file), "a\nb\n");
});

test("bad stages are refused", async () => {
  await assert.rejects(pipeline([]), /at least one/);
  await assert.rejects(pipeline([{ command: "true", timeout: 5 }]), /stage 1.*"timeout"/);
  await assert.rejects(pipeline(["true", "a | b"]), /shell: true/);
});

test("a stage that breaks by itself is not excused by the reader that it thereby ends", async () => {
  for (const script of ["echo part; kill -PIPE $$", "echo part; exit 141"]) {
    assertHas(await pipeline([sh(script), "cat"], { check: false }), { ok: false, stdout: "part\n" });
  }
});

test("an abort reaches what a finished stage has left", async () => {
  const [daemon, controller, finished] = [nap(), new AbortController(), newPath()];
  const first = sh(`setsid ${daemon} 2>/dev/null & echo $$ > ${finished}`);
  const running = pipeline([first, "cat"], { signal: controller.signal, check: false });
  await daemon.started();
  await until(() => exists(finished) && !isAlive(Number(read(finished))));
  controller.abort();
  assert.equal((await running).status, "aborted");
  daemon.assertGone();
});

test("a pipeline is not idle while bytes pass between its stages", async () => {
  const [clock, gate] = [manualClock(), folder()];
  const script =
    `for i in 1 2 3; do echo $i; for _ in $(seq 3000); do [ -e ${gate}/go$i ] && break; sleep 0.01; done; done`;
  const stages = [sh(script), sh(`while read i; do touch ${gate}/got$i; done`)];
  const running = createRunner({ clock }).pipeline(stages, { idleTimeout: "10s" });
  for (const step of [1, 2, 3]) {
    await until(() => exists(`${gate}/got${step}`));
    await clock.advance(9000);
    await pipeline([["touch", `${gate}/go${step}`]]);
  }
  assert.equal((await running).ok, true);
});
