import assert from "node:assert/strict";
import { test } from "node:test";
import { exists, newPath } from "../support/files.ts";
import { cliOf, exec, hostProgram, inHost, launch } from "../support/hosts.ts";
import { assertHas, childrenOf, isAlive, nap, sh, until } from "../support/processes.ts";
import { ESCAPES } from "./escapes.ts";

const json = JSON.stringify;
const guardiansOf = (pid) => childrenOf(pid, "runleash-guardian");
/** Host code that waits until the test writes to it. */
const CUE = `await new Promise((resolve) => process.stdin.once("data", resolve));`;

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
    const host = launch(hostProgram(`${runs.join("")} ${CUE} ${ending}`), { input: null });
    await sleeper.started(2);
    const [guardian] = guardiansOf(host.pid);
    if (signal) process.kill(host.pid, signal);
    else host.child.stdin.write("\n");
    assertHas(await host.done, expected);
    await sleeper.gone();
    assert.deepEqual(asked.map(exists), [true, true], ending || signal);
    await until(() => !isAlive(guardian));
  }
});

test("every kind of escape is stopped when the host is killed", async () => {
  const runs = Object.values(ESCAPES).map(({ script, sleepers = 1 }) => {
    const sleeper = nap();
    return { sleeper, sleepers, command: sh(script(sleeper), ...cliOf()) };
  });
  const body = `for (const [index, command] of ${
    json(runs.map(({ command }) => command))
  }.entries()) rl.run(command, { killDelay: 200 + index % 2 });`;
  const host = launch(hostProgram(body));
  for (const { sleeper, sleepers } of runs) await sleeper.started(sleepers);
  assert.equal(guardiansOf(host.pid).length, 1);
  process.kill(host.pid, "SIGKILL");
  for (const { sleeper } of runs) await sleeper.gone();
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

test("a blocking call's children do not survive the host", async () => {
  const sleeper = nap();
  const host = launch(hostProgram(`rl.runSync(sh("setsid ${sleeper} & wait"))`));
  await sleeper.started();
  process.kill(host.pid, "SIGINT");
  assert.equal((await host.done).signal, "SIGINT");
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

test("the guardian honours containment, and forgets a run that is over", async () => {
  const [daemon, spared, member, lone] = [nap(), nap(), nap(), nap()];
  const host = launch(hostProgram(`
    await rl.run(sh("setsid ${daemon} >/dev/null 2>&1 &"), { drainTimeout: "20s" });
    rl.run(sh("setsid ${spared} & ${member}"), { containment: "group" });
    rl.run(sh("${spared} & exec ${lone}"), { containment: "process" });`));
  await Promise.all([daemon.started(), spared.started(2), member.started(), lone.started()]);
  const [guardian] = guardiansOf(host.pid);
  process.kill(host.pid, "SIGKILL");
  await until(() => !isAlive(guardian));
  assert.deepEqual([daemon, spared, member, lone].map((each) => each.sleepers().length), [1, 2, 0, 0]);
  daemon.dismiss();
  spared.dismiss();
});

test("a guardian that dies is replaced, and told of the live runs", async () => {
  const sleeper = nap();
  const host = launch(hostProgram(`rl.run(sh("${sleeper} & wait")); ${CUE} console.log("ready")`), { input: null });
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
      `say(["SIGINT", "SIGTERM", "SIGHUP"].map((name) => process.listenerCount(name))); ${CUE} process.exit()`,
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
  assert.equal((await host.done).signal, "SIGINT");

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
