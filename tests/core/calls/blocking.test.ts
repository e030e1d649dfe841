import assert from "node:assert/strict";
import { CommandTimeoutError, createRunner, linesSync, run, runSync, textSync } from "../../../mod.ts";
import { host } from "../../../src/runtimes/host.ts";
import { openPort } from "../../../src/runtimes/worker/port.ts";
import { manualClock } from "../../support/clocks.ts";
import { fakeBackend, runnerOn } from "../../support/fakes.ts";
import { folder, newPath, read } from "../../support/files.ts";
import { exec, hostProgram, inHost } from "../../support/hosts.ts";
import { assertHas, failure, nap, sh } from "../../support/processes.ts";
import { test, TREE } from "../../support/test.ts";

test("runSync gives the results that run gives", async () => {
  const cases = [
    [sh("cat; echo e >/dev/stderr; exit 3"), { input: "in" }],
    [sh("echo o; echo e >&2"), { stderr: "stdout", encoding: "bytes" }],
    ["seq 1000000", { outputLimit: "2MiB", overflow: "ends" }],
    ["no-such-program", {}],
    [sh("printf 'Continue? [y/N] '; kill -KILL $$"), {}],
  ];
  for (const [command, options] of cases) {
    const [blocked, awaited] = [
      runSync(command, { ...options, check: false }),
      await run(command, { ...options, check: false }),
    ];
    assert.deepEqual({ ...blocked, pid: 0, durationMs: 0 }, { ...awaited, pid: 0, durationMs: 0 });
  }
});

test("a blocking call escalates, and cleans up the tree", async () => {
  const sleeper = nap();
  const script = `trap '' TERM; (setsid ${sleeper} &); echo ready; yes`;
  const limited = runSync(sh(script), { outputLimit: 100, killDelay: 50, check: false });
  assertHas(limited, { status: "output-limit", termination: "kill", containment: TREE });
  sleeper.assertGone();
  assert.ok(await failure(() => runSync(sleeper.argv, { timeout: 20 })) instanceof CommandTimeoutError);
  assert.equal(runSync(sh(`${sleeper} &`), { drainTimeout: 20 }).leftovers, "stopped");
  sleeper.assertGone();
});

test("callbacks run on the calling thread while the child does, and may make blocking calls themselves", () => {
  const [gate, seen] = [newPath(), []];
  const script = 'echo first; for i in $(seq 3000); do [ -e "$1" ] && break; sleep 0.01; done; echo second';
  const processMonitors = [{ period: 1, observe: () => seen.includes("first") && textSync(["touch", gate]) }];
  runSync(sh(script, gate), { onStdout: (line) => seen.push(line), processMonitors, timeout: "20s" });
  assert.deepEqual(seen, ["first", "second"]);
  assert.deepEqual([...linesSync("seq 2")].map((line) => textSync(["echo", `n${line}`])), ["n1", "n2"]);
});

test("files, tee and the host's current folder and variables all work", async () => {
  const [file, cwd] = [newPath(), folder()];
  runSync("echo filed", { stdout: { file } });
  assert.equal(read(file), "filed\n");
  const { stdout } = await exec(hostProgram(`
    rl.runSync("true");
    process.chdir(${JSON.stringify(cwd)});
    process.env.LATER = "set";
    rl.runSync(sh("pwd; echo $LATER"), { stdout: "tee" });
    console.log("after");`));
  assert.equal(stdout, `${cwd}\nset\nafter\n`);
});

test("what a blocked thread cannot serve is a TypeError", () => {
  const calls = [
    [() => runSync("true", { signal: new AbortController().signal }), /signal/],
    [() => textSync("true", { hostSignals: true }), /hostSignals/],
    [() => linesSync("true", { input: new ReadableStream() }), /stream/],
    [() => createRunner({ backend: fakeBackend() }).runSync("true"), /backend/],
    [() => createRunner({ clock: manualClock() }).runSync("true"), /clock/],
  ];
  for (const [call, message] of calls) assert.throws(call, { name: "TypeError", message });
});

test("a worker that cannot load, or that falls silent, is an error and not a hang", () => {
  const unloadable = { expression: `import("file:///no/such/worker.js")`, needsLoaders: false };
  const broken = runnerOn({ startWorker: () => openPort(unloadable, host.system) }, host.backend);
  assert.throws(() => broken.runSync("true"), /worker thread that serves blocking calls failed/);
  const silent = runnerOn({ startWorker: () => ({ post() {}, receive() {}, close() {} }) }, host.backend);
  assert.throws(() => silent.runSync("true"), /does not answer/);
});

test("a loop that is abandoned half way does not keep the host alive, or outlive it", async () => {
  const sleeper = nap();
  assert.equal(await inHost(`say(rl.linesSync(sh("echo a; ${sleeper}")).next().value)`), "a");
  await sleeper.gone();
});
