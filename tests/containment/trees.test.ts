import assert from "node:assert/strict";
import { run, start } from "../../mod.ts";
import { timedOutWhen } from "../support/fakes.ts";
import { exists, newPath, read } from "../support/files.ts";
import { cliOf, exec, hostProgram, launch } from "../support/hosts.ts";
import { assertHas, isAlive, nap, sh, statOf, until } from "../support/processes.ts";
import { ESCAPES, SPARED } from "./escapes.ts";
import { hasProc, test, TREE, withProc } from "../support/test.ts";

for (const [name, { script, sleepers = 1, needsKill, needsProc }] of Object.entries(ESCAPES)) {
  test(`gone when a timeout comes back: ${name}`, { skip: Boolean(needsProc) && !hasProc }, async () => {
    const sleeper = nap();
    const killDelay = needsKill ? 100 : "20s";
    const result = await timedOutWhen(() => sleeper.started(sleepers), sh(script(sleeper), ...cliOf()), { killDelay });
    sleeper.assertGone();
    assertHas(result, { status: "timeout", termination: needsKill ? "kill" : "terminate", containment: TREE });
  });
}

for (const [name, { script, options }] of Object.entries(SPARED)) {
  test(`alive when a timeout comes back: ${name}`, async () => {
    const [sleeper, stayer] = [nap(), nap()];
    const ready = () => Promise.all([sleeper.started(), stayer.started()]);
    const result = await timedOutWhen(ready, sh(script(sleeper, stayer)), { ...options, killDelay: "20s" });
    assertHas(result, { termination: "terminate", containment: options.containment ?? TREE });
    assert.deepEqual([sleeper.sleepers().length, stayer.sleepers().map((pid) => statOf(pid).state)], [0, ["S"]]);
    stayer.dismiss();
  });
}

test("a name to spare does not spare the command itself", async () => {
  const child = await start(nap().argv, { spare: ["sleep"] });
  assertHas(await child.stop(), { signal: "SIGTERM" });
});

test("a stopped child is woken, so that it can end on SIGTERM", async () => {
  const child = await start(sh("trap 'echo bye; exit' TERM; kill -STOP $$"), { killDelay: "20s" });
  await until(() => statOf(child.pid).state === "T");
  assertHas(await child.stop(), { termination: "terminate", stdout: "bye\n" });
});

test("a limit, an abort and a stop reach as far as a timeout", async () => {
  for (const status of ["output-limit", "aborted", "stopped"]) {
    const [sleeper, controller] = [nap(), new AbortController()];
    const options = { signal: controller.signal, outputLimit: 100, overflow: "kill", check: false };
    const child = await start(sh(`(setsid ${sleeper} &); setsid env -i /bin/${sleeper} & read a; yes`), options);
    await sleeper.started(2);
    if (status === "output-limit") await child.write("\n");
    else if (status === "aborted") controller.abort();
    else await child.stop();
    assert.equal((await child.wait()).status, status);
    sleeper.assertGone();
  }
});

test("a clean-up handler's own children are left to do their work", async () => {
  const [sleeper, done] = [nap(), newPath()];
  const script = `trap 'sleep 0.2 && touch "$1"; exit' TERM; ${sleeper} & wait`;
  const result = await timedOutWhen(sleeper.started, sh(script, done), { killDelay: "20s" });
  assert.deepEqual([result.termination, exists(done)], ["terminate", true]);
});

test("output that comes after the child's exit is captured", async () => {
  assertHas(await run(sh("(sleep 0.3; echo late) & exit 0"), { drainTimeout: "20s" }), {
    stdout: "late\n",
    leftovers: "none",
  });
});

test("leftovers get drainTimeout, and are then stopped and reported", async () => {
  for (const [redirect, drainTimedOut] of [["", true], [">/dev/null 2>&1", false]]) {
    const sleeper = nap();
    const result = await run(sh(`${sleeper} ${redirect} & echo hi`), { drainTimeout: 200 });
    sleeper.assertGone();
    assertHas(result, { ok: true, status: "exited", stdout: "hi\n", leftovers: "stopped", termination: "terminate" });
    assert.equal(result.output.drainTimedOut, drainTimedOut);
    assert.ok(result.durationMs >= 200);
  }
});

test("a cancellation cuts the drain short, and the child's own exit stands", async () => {
  const sleeper = nap();
  const child = await start(sh(`${sleeper} & echo hi`), { drainTimeout: "1h" });
  await until(() => !child.running);
  assertHas(await child.stop(), { ok: true, status: "exited", leftovers: "stopped" });
  sleeper.assertGone();
});

test("a daemon that left the session is spared after a natural exit", async () => {
  const [daemon, leftover] = [nap(), nap()];
  const child = await start(sh(`setsid ${daemon} >/dev/null 2>&1 & ${leftover} & read a`), { drainTimeout: 20 });
  await daemon.started();
  await child.write("\n");
  assert.equal((await child.wait()).leftovers, "stopped");
  assert.deepEqual([daemon.sleepers().length, leftover.sleepers().length], [1, 0]);
  daemon.dismiss();
});

test("a kept job outlives the host, and can go on writing", async () => {
  const [gate, log, done] = [newPath(), newPath(), newPath()];
  const job =
    `(for i in $(seq 900); do [ -e ${gate} ] && break; sleep 0.05; done; seq 100000; echo late >&2; touch ${done}) &`;
  const options = `{ leftovers: "keep", drainTimeout: 20, stderr: { file: ${JSON.stringify(log)} } }`;
  const { stdout } = await exec(hostProgram(`say((await rl.run(sh(${JSON.stringify(job)}), ${options})).leftovers)`));
  assert.equal(stdout, '"kept"\n');
  await run(["touch", gate]);
  await until(() => exists(done));
  assert.equal(read(log), "late\n");
});

test("a child leads a session of its own, and carries the marks of the runs that it is under", async () => {
  const { pid, stdout } = await run(
    sh('ps -o sid= -p $$; "$@" -- printenv RUNLEASH_RUN; printenv RUNLEASH_RUN', ...cliOf()),
  );
  const [session, inner, outer] = stdout.trim().split("\n");
  assert.equal(Number(session), pid);
  assert.match(inner, new RegExp(`^${outer},\\w+$`));
});

test("a concurrent run and an unrelated process are untouched", async () => {
  const [ours, theirs, unrelated] = [nap(), nap(), nap()];
  const stranger = launch(unrelated.argv);
  await using other = await start(sh(`(setsid ${theirs} &); ${theirs}`));
  await theirs.started(2);
  await timedOutWhen(() => ours.started(2), sh(`(setsid ${ours} &); ${ours}`));
  ours.assertGone();
  assert.deepEqual([theirs.sleepers().length, other.running, isAlive(stranger.pid)], [2, true, true]);
  stranger.child.kill();
  await stranger.done;
});

test("a leftover that has moved to a group of its own is stopped too", withProc, async () => {
  const sleeper = nap();
  const child = await start(sh(`timeout 50 ${sleeper} >/dev/null 2>&1 & read a`), { drainTimeout: 20 });
  await sleeper.started();
  await child.write("\n");
  assert.equal((await child.wait()).leftovers, "stopped");
  sleeper.assertGone();
});

test("a spared daemon that still holds our pipe can go on writing", async () => {
  const [gate, done] = [newPath(), newPath()];
  const daemon = `for i in $(seq 900); do [ -e ${gate} ] && break; sleep 0.05; done; seq 100000 && touch ${done}`;
  const script = 'setsid sh -c "$1" & until [ "$(ps -o sid= -p $!)" -eq $! ]; do :; done';
  const { output, leftovers } = await run(sh(script, daemon), { drainTimeout: 20 });
  assert.deepEqual([output.drainTimedOut, leftovers], [true, "none"]);
  await run(["touch", gate]);
  await until(() => exists(done));
});

test("an abort that cuts the drain short is reported", async () => {
  const [sleeper, controller] = [nap(), new AbortController()];
  const child = await start(sh(`${sleeper} & echo hi`), {
    drainTimeout: "1h",
    signal: controller.signal,
    check: false,
  });
  await until(() => !child.running);
  controller.abort();
  assertHas(await child.wait(), { ok: false, status: "aborted", exitCode: 0, leftovers: "stopped" });
});
