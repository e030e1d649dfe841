import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRunner, run, runSync, start } from "../../../mod.ts";
import { defer } from "../../../src/core/promises.ts";
import { host } from "../../../src/runtimes/host.ts";
import { manualClock } from "../../support/clocks.ts";
import { fakeBackend } from "../../support/fakes.ts";
import { inHost } from "../../support/hosts.ts";
import { assertHas, isAlive, nap, sh, until } from "../../support/processes.ts";
import { isDenoWithoutProc, test } from "../../support/test.ts";

test("a job is not charged for a blocking call that kept the host from its pipes", async () => {
  const options = { timeout: "2s", check: false };
  const reading = await start(sh("read a; seq 400000"), options);
  const jobs = [reading.wait(), run("seq 400000", options), run("wc -c", { ...options, input: new Uint8Array(3e6) })];
  await reading.write("\n");
  runSync("sleep 3");
  assert.deepEqual((await Promise.all(jobs)).map(({ status, stdout }) => [status, stdout.length]), [
    ["exited", 2_688_895],
    ["exited", 2_688_895],
    ["exited", 8],
  ]);
});

test("nor is one whose start the call held up", async () => {
  const body =
    `const job = rl.run("seq 400000", { timeout: "2s", idleTimeout: "2s" }); rl.runSync("sleep 3"); say((await job).ok)`;
  assert.equal(await inHost(body), true);
});

test("nor one that had started, but had none of its input yet", async () => {
  const body = `
    await rl.run("true");
    const job = rl.run("wc -c", { timeout: "2s", input: new Uint8Array(3e7), check: false });
    rl.runSync("sleep 3");
    say((await job).status)`;
  assert.equal(await inHost(body), "exited");
});

/** A flood under a host that is blocked for 5 s at a time. Gives the time at which it was stopped. */
async function stoppedAt(stallsInCallback) {
  const [clock, backend] = [manualClock(), fakeBackend()];
  const stdoutMonitors = [{ process: () => stallsInCallback && clock.pass(5000) }];
  const running = createRunner({ clock, backend }).run("x", { timeout: "10s", check: false, stdoutMonitors });
  const [child] = backend.children;
  let [isOver, time] = [false, 0];
  running.then(() => isOver = true);
  while (!isOver && clock.now() < 1e6) {
    child.write("stdout", "x".repeat(65536));
    await sleep(1);
    if (child.signals.length === 0) time = clock.now();
    clock.stall(stallsInCallback ? 0 : 5000);
  }
  assertHas(await running, { status: "timeout" });
  return time;
}

test("a host that keeps stalling still reaches the deadline, and a run's own callbacks do count", async () => {
  const [blocked, own] = [await stoppedAt(false), await stoppedAt(true)];
  assert.ok(blocked >= 45_000 && blocked <= 70_000 && own <= 25_000, `${blocked} ${own}`);
});

test("a job that was not waiting for the host is charged", async () => {
  await run("true");
  const options = { timeout: "2s", check: false };
  const [earlier, controller] = [
    await start("sleep 40", { ...options, input: new Uint8Array(1e6) }),
    new AbortController(),
  ];
  await sleep(50);
  const jobs = [
    earlier.wait(),
    // `inheritEnv` keeps it from the spawn helper, which does not tell when it started the child.
    run("/bin/sleep 40", { ...options, stdio: "ignore", inheritEnv: false, signal: controller.signal }),
  ];
  runSync("sleep 3");
  // Time that was given back would last for longer than this.
  const timer = setTimeout(() => controller.abort(), 1000);
  const stopper = setTimeout(() => earlier.stop(), 1000);
  const statuses = (await Promise.all(jobs)).map(({ status }) => status);
  [timer, stopper].forEach(clearTimeout);
  // Deno without /proc starts the child a tick later.
  assert.deepEqual(statuses, ["timeout", isDenoWithoutProc ? statuses[1] : "timeout"]);
});

test("a launch that was a little slow does not excuse a long stall after it", async () => {
  const [clock, fake] = [manualClock(), fakeBackend()];
  const backend = { spawn: (request) => (clock.pass(30), fake.spawn(request)) };
  const child = await createRunner({ clock, backend }).start("x", { timeout: "2s", check: false });
  clock.stall(5000);
  await clock.advance(200);
  assert.equal(fake.children[0].signals[0], "SIGTERM");
  assertHas(await child.wait(), { status: "timeout" });
});

test("a full pipe excuses a long stall, though a busy host is slow to read it", async () => {
  const [clock, backend] = [manualClock(), fakeBackend()];
  const child = await createRunner({ clock, backend }).start("x", { timeout: "2s", check: false });
  clock.stall(5000);
  await clock.advance(150);
  backend.children[0].write("stdout", "x".repeat(65536));
  await clock.advance(1000);
  assert.deepEqual(backend.children[0].signals, []);
  await clock.advance(1000);
  assertHas(await child.wait(), { status: "timeout" });
});

test("a stall does not use up the wait for a start, or for proof of death", async () => {
  const [clock, fake, answer] = [manualClock(), fakeBackend({ diesOf: [] }), defer()];
  const backend = { spawn: (request) => answer.promise.then(() => fake.spawn(request)) };
  const controller = new AbortController();
  const options = { signal: controller.signal, killSignal: "SIGKILL", check: false };
  const running = createRunner({ clock, backend }).run("x", options);
  const stall = async () => {
    await clock.advance(0);
    clock.stall(8000);
    await clock.advance(1000);
  };
  controller.abort();
  await stall();
  answer.resolve();
  await until(() => fake.children[0]?.signals.length > 0);
  await stall();
  await sleep(100);
  fake.children[0].exit(null, "SIGKILL");
  assertHas(await running, { status: "aborted", termination: "kill", signal: "SIGKILL" });
});

test("a start that is answered after the call has given up is stopped with its whole tree", async () => {
  const [sleeper, answer, controller] = [nap(), defer(), new AbortController()];
  const spawn = async (request) => (await Promise.all([host.backend.spawn(request), answer.promise]))[0];
  const running = createRunner({ backend: { ...host.backend, spawn } })
    .run(sh(`${sleeper} & wait`), { signal: controller.signal, killTimeout: 20, check: false });
  await sleeper.started();
  controller.abort();
  assertHas(await running, { status: "aborted", termination: "unconfirmed", pid: null });
  answer.resolve();
  await sleeper.gone();
});

test("a host whose turns are long and never idle still hears of an exit within a few", async () => {
  const child = await start("cat");
  await child.closeStdin();
  let turns = 0;
  for (; child.running; await new Promise(host.system.soon)) {
    if (!isAlive(child.pid)) turns++;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
  }
  assert.ok(turns <= 10, `${turns}`);
  assertHas(await child.wait(), { ok: true });
});
