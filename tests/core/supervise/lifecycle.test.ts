import assert from "node:assert/strict";
import { createRunner, ProcessKillFailedError, run } from "../../../mod.ts";
import { manualClock } from "../../support/clocks.ts";
import { fakeBackend } from "../../support/fakes.ts";
import { launch } from "../../support/hosts.ts";
import { assertHas, failure, isAlive, nap, never, until } from "../../support/processes.ts";
import { forAll } from "../../support/random.ts";
import { test } from "../../support/test.ts";

const HOUR = 3_600_000;

function faked(backendOptions, defaults = {}) {
  const [clock, backend] = [manualClock(), fakeBackend(backendOptions)];
  return { clock, backend, runner: createRunner({ clock, backend, check: false, ...defaults }) };
}

test("a process that survives SIGKILL is reported as unconfirmed, and the call comes back", async () => {
  const { clock, backend, runner } = faked({ diesOf: [] });
  const failed = failure(runner.run("x", { timeout: "1h", check: true }));
  const [child] = backend.children;
  await clock.advance(HOUR - 1);
  assert.deepEqual(child.signals, []);
  await clock.advance(1);
  await clock.advance(4999);
  assert.deepEqual(child.signals, ["SIGTERM", "SIGCONT"]);
  await clock.advance(1);
  await until(() => child.signals.includes("SIGKILL"));
  await clock.advance(5000);
  const error = await failed;
  assert.ok(error instanceof ProcessKillFailedError);
  assertHas(error.result, {
    status: "timeout",
    termination: "unconfirmed",
    exitCode: null,
    signal: null,
    containment: "process",
  });
  assert.match(error.message, /timed out after 60 min, and a process was still alive 5 s after SIGKILL/);
});

test("a freeze of the host is not counted, and a short stall is", async () => {
  const { clock, backend, runner } = faked();
  const running = runner.run("x", { timeout: "60s", idleTimeout: "70s" });
  await clock.advance(10_000);
  await clock.freeze(8 * HOUR);
  await clock.freeze(20_000);
  await clock.advance(29_000);
  assert.deepEqual(backend.children[0].signals, []);
  await clock.advance(1000);
  assertHas(await running, { status: "timeout", fault: null });
});

test("a delay beyond 2^31 ms does not fire early", async () => {
  const { clock, backend, runner } = faked();
  const running = runner.run("x", { timeout: 2 ** 31 + 5000 });
  await clock.advance(0);
  // Each step is a short stall, so that twenty-five days take few timers.
  while (clock.now() < 2 ** 31) {
    assert.ok([...clock.timers].every((timer) => timer.ms <= 1000));
    clock.stall(Math.min(29_000, 2 ** 31 - clock.now()));
  }
  await clock.advance(4000);
  assert.deepEqual(backend.children[0].signals, []);
  await clock.advance(1000);
  assert.equal((await running).status, "timeout");
  assert.equal((await run("sleep 0.05", { timeout: "30 days" })).ok, true);
});

test("a child that ended while the host was busy has not timed out", async () => {
  const { clock, backend, runner } = faked();
  const running = runner.run("x", { timeout: 100 });
  await clock.freeze(500);
  backend.children[0].exit(0);
  assert.equal((await running).ok, true);
});

test("a custom backend's made-up pid is never signalled", async () => {
  const stranger = launch(nap().argv, { detached: true });
  const backend = fakeBackend({ pid: stranger.pid });
  const result = await createRunner({ backend }).run("not-on-this-machine", { timeout: 10, check: false });
  assertHas(result, { status: "timeout", pid: stranger.pid, containment: "process" });
  assert.deepEqual([backend.children[0].signals[0], isAlive(stranger.pid)], ["SIGTERM", true]);
  stranger.child.kill("SIGUSR1");
  assert.equal((await stranger.done).signal, "SIGUSR1");
});

test("a backend that throws, hangs or loses its process gives a result", async () => {
  const resultOf = (spawn) =>
    createRunner({ backend: { spawn } }).run("x", { timeout: 20, killDelay: 10, killTimeout: 20, check: false });
  assert.equal((await resultOf(() => assert.fail("no"))).fault.code, "spawn-failed");
  assertHas(await resultOf(never), { status: "timeout", termination: "unconfirmed", pid: null });
  const lost = await resultOf(() => ({ pid: 1, exited: Promise.reject(new Error("link down")), kill() {} }));
  assert.deepEqual([lost.status, lost.fault.code, lost.termination], [
    "supervision-failed",
    "process-lost",
    "unconfirmed",
  ]);
});

test("property: any order of exit, output, its end, abort and deadline gives one truthful result", () =>
  forAll(150, async (random) => {
    const { clock, backend, runner } = faked({ diesOf: random.pick([["SIGTERM"], ["SIGKILL"], []]) });
    const controller = new AbortController();
    let [lines, result] = [0, null];
    const options = {
      timeout: 1000,
      killDelay: 1000,
      killTimeout: 1000,
      drainTimeout: 5000,
      signal: controller.signal,
    };
    runner.run("x", { ...options, onStdout: () => lines++ }).then((settled) => result = settled);
    const [child] = backend.children;
    const events = {
      exit: () => child.exitOnly(3),
      write: () => child.write("stdout", "a\n"),
      endOut: () => child.close("stdout"),
      endErr: () => child.close("stderr"),
      abort: () => controller.abort(),
      deadline: () => clock.advance(1000),
    };
    const order = random.shuffle(Object.keys(events)).slice(0, 2 + random.int(5));
    for (const event of order) {
      await events[event]();
      await clock.advance(0);
    }
    await until(() => result ?? clock.advance(1000).then(() => result));

    const first = [...order, "deadline"].find((event) => ["exit", "abort", "deadline"].includes(event));
    const isDraining = (at) => !(order.slice(0, at).includes("endOut") && order.slice(0, at).includes("endErr"));
    const cutsDrain = order.find((event) => event === "abort" || event === "deadline") === "abort" &&
      isDraining(order.indexOf("abort"));
    if (first === "exit" && cutsDrain) assert.match(result.status, /aborted|exited/);
    else assert.equal(result.status, { exit: "exited", abort: "aborted", deadline: "timeout" }[first], order.join());
    assert.equal(result.ok, false);
    if (first === "exit") assert.deepEqual([result.exitCode, result.termination, child.signals], [3, "none", []]);
    assert.equal(result.termination === "unconfirmed", result.exitCode === null && result.signal === null);
    const cutOff = order.findIndex((event) => ["endOut", "abort", "deadline"].includes(event));
    if (order.slice(0, cutOff < 0 ? undefined : cutOff).includes("write")) assert.equal(result.stdout, "a\n");
    assert.deepEqual([lines * 2, result.output.stdout.bytes, clock.timers.size], [
      result.stdout.length,
      result.stdout.length,
      0,
    ]);
  }));
