import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createHash, randomBytes } from "node:crypto";
import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { cmd, CommandAbortedError, createRunner, run, text } from "../../../mod.ts";
import { manualClock } from "../../support/clocks.ts";
import { fakeBackend, timedOutWhen } from "../../support/fakes.ts";
import { exists, folder, newPath, TYPESCRIPT } from "../../support/files.ts";
import { inHost, RUNTIME } from "../../support/hosts.ts";
import { assertHas, failure, nap, sh, until } from "../../support/processes.ts";
import { test, TREE } from "../../support/test.ts";

test("the result is frozen plain data, in a stable order", async () => {
  const result = await run(sh("echo out; echo err >&2"), { cwd: "/" });
  const stream = { bytes: 4, dropped: 0, gapAt: null };
  const expected = {
    ok: true,
    status: "exited",
    termination: "none",
    exitCode: 0,
    signal: null,
    fault: null,
    stdout: "out\n",
    stderr: "err\n",
    output: { stdout: stream, stderr: stream, drainTimedOut: false },
    leftovers: "none",
    containment: TREE,
    command: sh("echo out; echo err >&2"),
    cwd: "/",
    pid: result.pid,
    durationMs: result.durationMs,
    monitorFailures: [],
    prompt: null,
    stall: null,
    leftoverProcesses: [],
    usage: null,
  };
  assert.equal(JSON.stringify(result), JSON.stringify(expected));
  assert.ok(result.pid > 1 && result.durationMs > 0);
  for (const part of [result, result.output, result.output.stdout, result.command, result.monitorFailures]) {
    assert.ok(Object.isFrozen(part));
  }
});

test("text drops one final line ending", async () => {
  assert.equal(await text(["printf", "a\\n\\n"]), "a\n");
  assert.equal(await text(["printf", " a \\r\\n"]), " a ");
  assert.equal(await text("true"), "");
});

test("exit codes and signals are reported as observed", async () => {
  assertHas(await run(sh("exit 3"), { check: false }), { ok: false, status: "exited", exitCode: 3, signal: null });
  assertHas(await run(sh("exit 3"), { okCodes: [3] }), { ok: true, exitCode: 3 });
  assertHas(await run(sh("exit 137"), { check: false }), { status: "exited", exitCode: 137, signal: null });
  assert.equal((await run("true", { okCodes: [1], check: false })).ok, false);
  const names =
    "KILL HUP INT QUIT ABRT SEGV PIPE ALRM TERM USR1 USR2 BUS FPE ILL TRAP XCPU XFSZ SYS PROF VTALRM IO PWR";
  for (const name of names.split(" ")) {
    const result = await run(sh(`ulimit -c 0; kill -${name} $$`), { check: false });
    assertHas(result, { ok: false, status: "signaled", termination: "none", exitCode: null, signal: `SIG${name}` });
  }
});

test("real work: git, tsc, and 8 MiB through gzip and back", async () => {
  const cwd = folder({ "a.ts": "const n: number = 'x';\n" });
  const git = createRunner({ cwd });
  await git.run("git init -q");
  await git.run(cmd`git -c user.name=t -c user.email=t@localhost commit --allow-empty -m ${"it's $HOME; ok"}`);
  assert.equal(await git.text("git log -1 --format=%s"), "it's $HOME; ok");

  const tsc = await git.run(cmd`${TYPESCRIPT[0]} --noEmit --noResolve --lib es5 a.ts`, { okCodes: [2] });
  assert.match(tsc.stdout, /error TS2322/);

  const data = randomBytes(8 * 2 ** 20);
  const packed = await run("gzip -1", { input: data, encoding: "bytes" });
  const { stdout } = await run("gzip -d", { input: packed.stdout, encoding: "bytes" });
  const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");
  assert.equal(digest(stdout), digest(data));
  assert.ok(stdout instanceof Uint8Array && !Buffer.isBuffer(stdout));
});

test("a child that exits 0 on our SIGTERM has still timed out, and keeps its output", async () => {
  const sleeper = nap();
  const result = await timedOutWhen(sleeper.started, sh(`trap 'exit 0' TERM; echo one; ${sleeper} & wait`), {
    killDelay: "20s",
  });
  assertHas(result, {
    ok: false,
    status: "timeout",
    termination: "terminate",
    exitCode: 0,
    stdout: "one\n",
    fault: null,
  });
});

test("killSignal asks, and SIGKILL follows after killDelay", async () => {
  const sleeper = nap();
  const asked = await timedOutWhen(sleeper.started, sleeper.argv, { killSignal: "SIGHUP", killDelay: "20s" });
  assertHas(asked, { signal: "SIGHUP", termination: "terminate" });
  const forced = await timedOutWhen(sleeper.started, sh(`trap '' TERM; exec ${sleeper}`));
  assertHas(forced, { status: "timeout", signal: "SIGKILL", termination: "kill" });
});

test("idleTimeout counts from the last output, on either stream", async () => {
  const [clock, backend] = [manualClock(), fakeBackend()];
  const running = createRunner({ clock, backend }).run("x", { idleTimeout: "10s", check: false });
  const [child] = backend.children;
  for (const stream of ["stdout", "stderr", "stdout"]) {
    await clock.advance(9000);
    child.write(stream, "x");
    await clock.advance(0);
  }
  assert.deepEqual(child.signals, []);
  await clock.advance(10_000);
  assertHas(await running, { status: "timeout", durationMs: 37_000 });
  const real = await run(nap().argv, { idleTimeout: 20, stdout: "ignore", check: false });
  assert.deepEqual([real.status, real.fault.code], ["timeout", "idle-timeout"]);
});

test("idleTimeout does not count time that a reader holds the child up", async () => {
  const [clock, backend] = [manualClock(), fakeBackend()];
  let release;
  const onStdout = () => new Promise((resolve) => release = resolve);
  const running = createRunner({ clock, backend }).run("x", { idleTimeout: "1s", onStdout });
  backend.children[0].write("stdout", "line\n");
  await until(() => release);
  await clock.advance(20_000);
  release();
  await clock.advance(0);
  await clock.advance(900);
  backend.children[0].exit(0);
  assert.equal((await running).ok, true);
});

test("abort stops the run with its reason, and one that came first starts nothing", async () => {
  const [sleeper, controller, file] = [nap(), new AbortController(), newPath()];
  const running = failure(run(sleeper.argv, { signal: controller.signal }));
  await sleeper.started();
  controller.abort("why");
  const error = await running;
  assert.ok(error instanceof CommandAbortedError);
  assert.deepEqual([error.cause, error.result.status], ["why", "aborted"]);
  sleeper.assertGone();

  const late = await run(["touch", file], { signal: controller.signal, stdout: { file }, check: false });
  assertHas(late, { status: "aborted", pid: null, termination: "none" });
  assert.equal(exists(file), false);
});

test("an abort that races the exit gives one consistent result", async () => {
  for (let round = 0; round < 120; round++) {
    const controller = new AbortController();
    const running = run("true", { signal: controller.signal, check: false });
    if (round % 6) await sleep(round % 6 - 1);
    controller.abort();
    const { ok, status, exitCode, termination } = await running;
    if (ok) assert.deepEqual([status, exitCode, termination], ["exited", 0, "none"]);
    else assert.equal(status, "aborted");
  }
});

test("fifty runs share one listener on a signal, and leave none", async () => {
  const { signal } = new AbortController();
  const runs = Array.from({ length: 50 }, () => run("sleep 0.2", { signal }));
  assert.equal(getEventListeners(signal, "abort").length, 1);
  await Promise.all(runs);
  assert.equal(getEventListeners(signal, "abort").length, 0);
});

test("nothing of a finished or failed run keeps the host alive", async () => {
  const answer = await inHost(`
    const options = { timeout: "1h", idleTimeout: "1h", check: false, hostSignals: true };
    say([(await rl.run("no-such-program", options)).fault.code, (await rl.run("true", options)).ok, rl.runSync("true").ok]);`);
  assert.deepEqual(answer, ["not-found", true, true]);
});

test("a run keeps the host alive to its end, with no deadline and with intervals faked", async () => {
  for (const setUp of ["", "globalThis.setInterval = () => {};"]) {
    const stdout = await inHost(`${setUp}
      const script = "sleep 0.1; echo soon; (sleep 0.2; echo late) &";
      rl.text(sh(script), { drainTimeout: Infinity, leftovers: "keep" }).then(say);`);
    assert.equal(stdout, "soon\nlate");
  }
});

test("a runner's defaults merge with a call's", async () => {
  const [one, two] = [new AbortController(), new AbortController()];
  const runner = createRunner({ env: { A: "1", B: "2" }, cwd: "/", secrets: ["s1"], signal: one.signal, check: false });
  const { run } = runner;
  const { stdout } = await run(sh("echo $A$B s1 s2; pwd"), { env: { B: "3" }, cwd: undefined, secrets: ["s2"] });
  assert.equal(stdout, "13 *** ***\n/\n");
  const running = run(nap().argv, { signal: two.signal });
  one.abort();
  assert.equal((await running).status, "aborted");
});

test("concurrency queues runs in order, starts deadlines at the launch, and lets a waiting run be aborted", async () => {
  const [clock, backend, controller] = [manualClock(), fakeBackend(), new AbortController()];
  const runner = createRunner({ clock, backend, concurrency: 2, timeout: "10s", check: false });
  const started = () => backend.children.map(({ request }) => request.file).join("");
  const runs = ["a", "b", "c", "d"].map((name) =>
    runner.run(name, { signal: name === "c" ? controller.signal : undefined })
  );
  await clock.advance(9000);
  assert.equal(started(), "ab");
  controller.abort();
  assertHas(await runs[2], { status: "aborted", pid: null });
  assert.equal(started(), "ab");
  backend.children[0].exit(0);
  await until(() => started() === "abd");
  await clock.advance(9000);
  backend.children[2].exit(0);
  assert.deepEqual((await Promise.all(runs)).map(({ status }) => status), ["exited", "timeout", "aborted", "exited"]);
});

test("a burst of runs lets the event loop turn, and those that wait for that can be aborted", async () => {
  const controller = new AbortController();
  let launches = 0;
  const options = { tracer: () => launches++, check: false };
  const burst = Array.from({ length: 200 }, (_, index) => run(["echo", `${index}`], options));
  const aborted = run("true", { ...options, signal: controller.signal });
  controller.abort();
  await new Promise((resolve) => setImmediate(resolve));
  assert.ok(launches <= 100, `${launches}`);
  assertHas(await aborted, { status: "aborted", pid: null });
  assert.deepEqual((await Promise.all(burst)).map(({ stdout }) => Number(stdout)), [...burst.keys()]);
  assert.equal(launches, 200);
});

test("a queued run may run a program that an earlier one made", async () => {
  const runner = createRunner({ concurrency: 1, cwd: folder() });
  const [, output] = await Promise.all([
    runner.run(sh("echo 'echo made' > tool; chmod +x tool")),
    runner.text("./tool"),
  ]);
  assert.equal(output, "made");
});

test(
  "a real-time signal is reported by its number, where the runtime tells",
  { skip: RUNTIME === "node" },
  async () => {
    assertHas(await run(sh("kill -34 $$"), { check: false }), { status: "signaled", exitCode: null, signal: "SIG34" });
  },
);
