import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import { exists, folder, newPath, read } from "../support/files.ts";
import { canUnshare, cliOf, exec, hostProgram, inHost, isRoot, launch } from "../support/hosts.ts";
import { assertHas, childrenOf, isAlive, nap, sh, statOf, until } from "../support/processes.ts";
import { ESCAPES, SHELL, SPARED } from "./escapes.ts";
import { hasProc, isOldDeno, test, withProc } from "../support/test.ts";

const json = JSON.stringify;
const guardiansOf = (pid) => childrenOf(pid, "runleash-guardian");
/** Host code that waits until the test writes to it. */
const AWAIT_TEST = `await new Promise((resolve) => process.stdin.once("data", resolve));`;

/** The `node:child_process` of an old Deno, which starts the hosts, gives a shell's code for a signal. */
const deathBy = (signal) => isOldDeno ? { code: 128 + os.constants.signals[signal] } : { code: null, signal };

test("nothing survives the host, every child is asked first, and the host's exit is its own", async () => {
  const deaths = [
    ["process.exit(7)", null, { code: 7, signal: null }],
    ["setTimeout(() => { throw new Error('crash') })", null, { code: 1, signal: null }],
    ...["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"].map((signal) => ["", signal, { code: null, signal }]),
  ];
  for (const [ending, signal, expected] of deaths) {
    // A program's first start and its later ones may take different ways.
    const [sleeper, asked] = [nap(), [newPath(), newPath()]];
    const runs = asked.map((file) => `rl.run(sh("trap 'touch ${file}; exit' TERM; ${sleeper} & wait"));`);
    const host = launch(hostProgram(`${runs.join("")} ${AWAIT_TEST} ${ending}`), { input: null });
    await sleeper.started(2);
    const [guardian] = guardiansOf(host.pid);
    if (signal) process.kill(host.pid, signal);
    else host.child.stdin.write("\n");
    assertHas(await host.done, expected.signal ? deathBy(expected.signal) : expected);
    await sleeper.gone();
    assert.deepEqual(asked.map(exists), [true, true], ending || signal);
    await until(() => !isAlive(guardian));
  }
});

/** Runs the cases that a timeout is tested with, all in one host, and kills that host. */
async function killHostOfEveryCase(prefix = []) {
  const cases = [...Object.values(ESCAPES), ...Object.values(SPARED)].map(
    ({ script, sleepers = 1, options }, index) => {
      const [sleeper, stayer] = [nap(), options && nap()];
      const call = [sh(script(sleeper, stayer), ...cliOf()).with(0, SHELL), {
        ...options,
        timeout: "1h",
        killDelay: 200 + index % 2,
      }];
      return { sleeper, sleepers, stayer, call };
    },
  );
  const host = launch([
    ...prefix,
    ...hostProgram(`for (const call of ${json(cases.map(({ call }) => call))}) rl.run(...call);`),
  ]);
  for (const { sleeper, sleepers, stayer } of cases) await Promise.all([sleeper.started(sleepers), stayer?.started()]);
  const guardians = guardiansOf(host.pid);
  assert.equal(guardians.length, 1);
  process.kill(host.pid, "SIGKILL");
  await until(() => !isAlive(guardians[0]));
  for (const { sleeper, stayer, call } of cases) {
    const states = [sleeper, stayer].map((each) => each?.sleepers().map((pid) => statOf(pid).state));
    assert.deepEqual(states, [[], stayer && ["S"]], call[0][2]);
    stayer?.dismiss();
  }
}

test("the guardian stops and spares just what a timeout does", withProc, () => killHostOfEveryCase());

for (const shell of ["bash", "mksh", "busybox"]) {
  test(`it does so with ${shell} as /bin/sh, and nowhere to write`, { skip: !canUnshare || !hasProc }, async () => {
    const script = `mount --bind "$(command -v ${shell})" /bin/sh && for folder in / /dev/shm /tmp; do
      [ $folder = / ] || mount --bind $folder $folder; mount -o remount,bind,ro $folder || exit; done && exec "$@"`;
    await killHostOfEveryCase(["unshare", "--mount", "bash", "-c", script, "bash"]);
  });
}

test("it stops a tree that has used up the user's processes", { skip: !isRoot }, async () => {
  const [sleeper, home] = [nap(), folder()];
  fs.chmodSync(home, 0o777);
  const hog = `
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: (print("bye", flush=True), open("asked", "w")))
for _ in range(20000):
    try:
        if os.fork() == 0: os.execvp("setsid", ["setsid", *sys.argv[1:]])
    except OSError:
        open("full", "w")
    time.sleep(0.002)`;
  // The limit counts all of a user's processes, so this user is one that has no others.
  const user = 3_000_000 + process.pid;
  const limited = ["prlimit", "--nproc=60", "setpriv", `--reuid=${user}`, `--regid=${user}`, "--clear-groups"];
  const body = `await rl.run(${json(["python3", "-c", hog, ...sleeper.argv])}, { killDelay: 500 })`;
  const host = launch([...limited, ...hostProgram(body)], { cwd: home, env: { PATH: "/usr/bin:/bin", HOME: home } });
  await until(() => exists(`${home}/full`));
  const [[guardian], [hogPid]] = [guardiansOf(host.pid), childrenOf(host.pid, "python3")];
  // The host's own threads would make room as it dies.
  spawnSync("setpriv", [...limited.slice(3), "prlimit", "--nproc=1", `--pid=${guardian}`]);
  process.kill(host.pid, "SIGKILL");
  await sleeper.gone();
  assert.deepEqual([exists(`${home}/asked`), isAlive(hogPid)], [true, false]);
});

test("a host that dies in the tick of its first start leaves nothing", async () => {
  const scoped = { runtime: "deno", denoFlags: ["--allow-run", "--allow-read", "--allow-env"] };
  for (const [options, kind] of [["{}"], ["{ inheritEnv: false }"], ["{}", scoped]]) {
    const sleeper = nap();
    const { stdout } = await exec(hostProgram(
      `
      const { pid } = await rl.start(${json(["/bin/sleep", sleeper.argv[1]])}, ${options});
      fs.writeSync(1, String(pid));
      process.kill(process.pid, "SIGKILL");`,
      kind,
    ));
    await until(() => !isAlive(Number(stdout)));
    assert.ok(Number(stdout) > 1);
  }
});

test("a child whose pid the guardian never heard is asked once and stopped, and another host's is not", async () => {
  const [sleeper, other, asked] = [nap(), nap(), newPath()];
  const hostOf = (script) =>
    launch(hostProgram(`
      import { spawn } from "node:child_process";
      const startSilently = ({ file, args, env, detached }) => new Promise(() => spawn(file, args, { env, detached, stdio: "ignore" }));
      await rl.createRunner({ backend: { local: true, spawn: startSilently } }).run(sh(${
      json(script)
    }), { killDelay: "20s" });`));
  const script = `trap 'echo TERM >> ${asked}' TERM; env -i /bin/${sleeper} & ${sleeper} & wait; wait`;
  const [host, neighbour] = [hostOf(script), hostOf(`${other} & wait`)];
  await Promise.all([sleeper.started(2), other.started()]);
  const [guardian] = guardiansOf(host.pid);
  process.kill(host.pid, "SIGKILL");
  await until(() => !isAlive(guardian));
  sleeper.assertGone();
  assert.deepEqual([read(asked), other.sleepers().length], ["TERM\n", 1]);
  process.kill(neighbour.pid, "SIGKILL");
  await other.gone();
});

test("a blocking call's children do not survive the host", async () => {
  const sleeper = nap();
  const host = launch(hostProgram(`rl.runSync(sh("${hasProc ? "setsid" : ""} ${sleeper} & wait"))`));
  await sleeper.started();
  process.kill(host.pid, "SIGINT");
  assertHas(await host.done, deathBy("SIGINT"));
  await sleeper.gone();
});

test("a clean-up handler that logs gets to finish after the host has died", async () => {
  const [sleeper, done] = [nap(), newPath()];
  const script = `trap 'echo bye; seq 100000 >&2 && touch ${done}; exit' TERM; ${sleeper} & wait`;
  const host = launch(hostProgram(`await rl.run(sh(${json(script)}), { killDelay: "20s" })`));
  await sleeper.started();
  process.kill(host.pid, "SIGKILL");
  await sleeper.gone();
  assert.equal(exists(done), true);
});

test("the guardian takes nothing from the host's own stdout, and spares the host's neighbour", async () => {
  const sleeper = nap();
  const script = `trap 'seq 100000; exit' TERM; ${sleeper} & wait`;
  const host = hostProgram(
    `console.error(process.pid); await rl.run(sh(${json(script)}), { stdout: "inherit", killDelay: "20s" })`,
  );
  const pipeline = launch(sh('"$@" | wc -l', ...host));
  const [pid] = await pipeline.sees(/\d+/);
  await sleeper.started();
  process.kill(Number(pid), "SIGKILL");
  assert.equal((await pipeline.done).stdout.trim(), "100000");
});

test("the guardian forgets a run that is over", async () => {
  const [daemon, member] = [nap(), nap()];
  const host = launch(hostProgram(`
    await rl.run(sh("setsid ${daemon} >/dev/null 2>&1 &"), { drainTimeout: "20s", timeout: "1h" });
    rl.run(sh("${member}"));`));
  await Promise.all([daemon.started(), member.started()]);
  const [guardian] = guardiansOf(host.pid);
  process.kill(host.pid, "SIGKILL");
  await until(() => !isAlive(guardian));
  assert.deepEqual([daemon, member].map((each) => each.sleepers().length), [1, 0]);
  daemon.dismiss();
});

test("a guardian that dies is replaced, and told of the live runs", async () => {
  const sleeper = nap();
  // No child starts before the guardian has heard all that came earlier.
  const body = `rl.run(sh("${sleeper} & wait")); ${AWAIT_TEST} await rl.run("true"); console.log("ready")`;
  const host = launch(hostProgram(body), { input: null });
  await sleeper.started();
  const [first] = guardiansOf(host.pid);
  process.kill(first, "SIGKILL");
  await until(() => guardiansOf(host.pid).some((pid) => pid !== first));
  host.child.stdin.write("\n");
  await host.sees(/ready/);
  process.kill(host.pid, "SIGKILL");
  await sleeper.gone();
});

test("importing starts no process and installs no handler", async () => {
  const host = launch(
    hostProgram(
      `say(["SIGINT", "SIGTERM", "SIGHUP"].map((name) => process.listenerCount(name))); ${AWAIT_TEST} process.exit()`,
      { denoFlags: [] },
    ),
    { input: null },
  );
  await host.sees(/\[0,0,0\]/);
  assert.deepEqual(childrenOf(host.pid), []);
  host.child.stdin.write("\n");
  assert.equal((await host.done).code, 0);
});

test("hostSignals aborts the run, and leaves the host's listeners as it found them", async () => {
  const sleeper = nap();
  const host = launch(hostProgram(`
    const { status } = await rl.run(sh("${sleeper} & wait"), { hostSignals: true, check: false });
    say([status, process.listenerCount("SIGINT"), process.listenerCount("SIGTERM")]);
    setTimeout(() => {}, 40_000);`));
  await sleeper.started();
  process.kill(host.pid, "SIGTERM");
  await host.sees(/\["aborted",0,0\]/);
  sleeper.assertGone();
  process.kill(host.pid, "SIGINT");
  assertHas(await host.done, deathBy("SIGINT"));

  const counts = await inHost(`
    const own = () => {};
    process.on("SIGINT", own);
    await Promise.all(Array.from({ length: 20 }, () => rl.run("true", { hostSignals: true })));
    say(process.listeners("SIGINT").map((listener) => listener === own));`);
  assert.deepEqual(counts, [true]);
});

test("under hostSignals, a second signal skips to SIGKILL", async () => {
  const [sleeper, asked] = [nap(), newPath()];
  const script = `trap 'touch ${asked}' TERM; (trap '' TERM; exec ${sleeper}) & wait; wait`;
  const host = launch(
    hostProgram(
      `say((await rl.run(sh(${json(script)}), { hostSignals: true, killDelay: "1h", check: false })).termination)`,
    ),
  );
  await sleeper.started();
  process.kill(host.pid, "SIGINT");
  await until(() => exists(asked));
  process.kill(host.pid, "SIGINT");
  assertHas(await host.done, { code: 0, stdout: '"kill"\n' });
});
