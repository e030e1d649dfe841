import assert from "node:assert/strict";
import fs from "node:fs";
import { CommandAbortedError, CommandFailedError, CommandTimeoutError, createGroup, shellQuote } from "../../../mod.ts";
import { manualClock } from "../../support/clocks.ts";
import { exists, read } from "../../support/files.ts";
import { awaiting, newGroup } from "../../support/groups.ts";
import { assertHas, failure, isAlive, nap, until } from "../../support/processes.ts";
import { freePort, serverProgram } from "../../support/servers.ts";
import { test, withProc } from "../../support/test.ts";

const touch = (group, name) => fs.writeFileSync(`${group.cwd}/${name}`, "");
const statuses = (results) => Object.fromEntries(Object.entries(results).map(([name, { status }]) => [name, status]));

test("each kind of readiness is waited for, and stop goes in reverse order, one at a time", async () => {
  const [group, sleeper] = [newGroup(), nap()];
  const server = (name, first) =>
    `trap 'echo ${name} >>log; sleep 0.05; echo ${name} >>log; exit' TERM; ${first}; ${sleeper} & wait`;
  const db = await group.start("db", server("db", "sleep 0.05; echo up >&2"), { ready: { output: /^up$/m } });
  await group.start("cache", server("cache", "sleep 0.05; touch $FILE"), {
    env: { FILE: "socket" },
    ready: { command: "test -e $FILE" },
  });
  assert.ok(exists(`${group.cwd}/socket`));
  const api = await group.start("api", serverProgram("await serve(answering())"), { shell: false, ready: true });
  assert.deepEqual([db.url, await (await fetch(api.url)).text(), api.health.url], [null, "ours", api.url]);
  assertHas(await group.run("test", "cat; echo $API", { env: { API: api.url } }), { ok: true, stdout: `${api.url}\n` });
  const waiting = group.wait();
  await sleeper.started(2);
  await group.stop();
  sleeper.assertGone();
  assert.equal(read(`${group.cwd}/log`), "cache\ncache\ndb\ndb\n");
  assert.deepEqual(statuses(await waiting), { db: "stopped", cache: "stopped", api: "stopped", test: "exited" });
  assert.deepEqual(group.notices(), [
    ...["db started", "db ready", "cache started", "cache ready", "api started", `api ready at ${api.url}`],
    ...["test started", "test exited with code 0", "api stopped", "cache stopped", "db stopped"],
  ]);
  assert.match((await failure(group.run("late", "touch late"))).message, /was stopped/);
});

test("a member that fails for good stops the rest, pending calls reject with its error, and it is shown last", async () => {
  const [group, sleeper] = [newGroup(), nap()];
  await group.start("db", `${sleeper}`);
  await group.start("api", `${awaiting("go")}; echo no database >&2; exit 3`);
  const pending = [group.run("test", `${sleeper}`), group.start("web", `${sleeper}`, { ready: true }), group.wait()];
  const errors = Promise.all(pending.map(failure));
  await sleeper.started(3);
  touch(group, "go");
  const [error, ...others] = await errors;
  sleeper.assertGone();
  assert.ok(error instanceof CommandFailedError && error.exitCode === 3);
  assert.deepEqual([...others, await failure(group.run("late", "true"))].map((other) => other === error), [
    true,
    true,
    true,
  ]);
  assert.match(
    group.shown(),
    /db +\* stopped\napi +! Command failed with exit code 3\n(api +! .*\n)+api +! +no database\n$/,
  );
  await group.stop();
});

test("with keepGoing the rest go on, and with check: false a failure is only a result", async () => {
  await using group = newGroup({ keepGoing: true });
  await group.start("slow", `${awaiting("go")}; echo done`);
  const first = await failure(group.run("lint", "exit 4"));
  assert.equal((await failure(group.start("typo", "no-such-program", { shell: false }))).name, "CommandNotFoundError");
  touch(group, "go");
  assert.equal(await failure(group.wait()), first);
  assert.deepEqual(group.linesOf("slow"), ["done"]);

  await using unchecked = newGroup({ check: false });
  assert.equal((await unchecked.run("lint", "exit 4")).exitCode, 4);
  assert.deepEqual(Object.keys(await unchecked.wait()), ["lint"]);
});

test("a member that is never ready, or ends first, fails with the reason", async () => {
  const sleeper = nap();
  const cases = [
    [
      `echo booting; ${sleeper}`,
      { output: "up", timeout: 300 },
      CommandTimeoutError,
      /within 300 ms[^]*No output matched "up"/,
    ],
    [`${sleeper}`, { command: "false", timeout: 100 }, CommandTimeoutError, /within 100 ms/],
    [`${sleeper}`, { command: `${sleeper}`, timeout: 100 }, CommandTimeoutError, /last probe: .*timed out/],
    [`${sleeper}`, { timeout: 100 }, CommandTimeoutError, /no port/],
    ["echo bad config; exit 0", { output: "up" }, CommandFailedError, /exit code 0\) before[^]*bad config/],
    ["exit 5", { command: `${sleeper}` }, CommandFailedError, /exit code 5\) before/],
    [`${sleeper}`, { command: ["no-such-probe"] }, Error, /no-such-probe" was not found/],
  ];
  for (const [line, ready, Kind, message] of cases) {
    const error = await failure(newGroup().start("db", line, { ready }));
    assert.ok(error instanceof Kind, error.stack);
    assert.match(error.message, message);
    sleeper.assertGone();
  }
});

test("a crash loop backs off and gives up, and a stable spell starts the count over", async () => {
  const group = newGroup();
  await group.start("api", "exit 1", { restart: { times: 3, delay: 5 } });
  assert.equal((await failure(group.wait())).exitCode, 1);
  const waits = group.notices().filter((notice) => notice.includes("restarting"));
  assert.deepEqual(waits, [5, 10, 20].map((ms, index) => `api restarting in ${ms} ms (${index + 1} of 3)`));

  let skipped = 0;
  const schedule = (callback, ms) => clearTimeout.bind(null, setTimeout(callback, ms));
  await using stable = newGroup({ clock: { now: () => performance.now() + skipped, schedule } });
  const api = await stable.start("api", `exec ${nap()}`, { restart: { times: 1, delay: 0 } });
  for (let count = 1; count <= 3; count++) {
    skipped += 10_000;
    await api.process.kill();
    await until(() => api.restarts === count && api.process.running);
  }
  await api.process.kill();
  assert.equal((await failure(stable.wait())).signal, "SIGKILL");

  const slow = newGroup({ clock: { now: () => performance.now() + skipped, schedule } });
  const options = { restart: { times: 1, delay: 0 }, onStdout: () => void (skipped += 10_000) };
  await failure(slow.run("test", "sleep 0.05; echo try; exit 1", options));
  assert.deepEqual(slow.linesOf("test"), ["try", "try"]);
});

test('on: "always" restarts a good exit too, and a task can be tried again', async () => {
  await using group = newGroup();
  const tick = await group.start("tick", "echo tick", { restart: { times: 2, delay: 0, on: "always" } });
  const once = await group.start("once", "true", { restart: 2 });
  assert.equal((await group.run("flaky", "[ -e tried ] || ! touch tried", { restart: { delay: 0 } })).ok, true);
  await group.wait();
  assert.deepEqual([tick.restarts, once.restarts, group.linesOf("tick").length], [2, 0, 3]);
});

test("the old tree is gone before a restart, so that the new one has the same port", async () => {
  await using group = newGroup();
  const port = await freePort();
  const server = shellQuote(
    serverProgram(`await serve(answering(), "127.0.0.1", ${port}); fs.writeFileSync("pid", "" + process.pid)`),
  );
  const api = await group.start("api", `trap '' HUP; ${server} & wait`, { ready: { port }, restart: { delay: 0 } });
  const servers = [Number(read(`${group.cwd}/pid`))];
  process.kill(api.process.pid, "SIGKILL");
  await group.sees(/ready[^]*restarting[^]*ready/);
  servers.push(Number(read(`${group.cwd}/pid`)));
  await Promise.all([api.restart(), api.restart()]);
  assert.deepEqual([api.restarts, ...servers.map(isAlive), await (await fetch(api.url)).text()], [
    2,
    false,
    false,
    "ours",
  ]);

  assert.equal((await api.stop()).status, "stopped");
  await api.restart();
  assert.deepEqual([api.restarts, api.process.running], [3, true]);
});

test("a pipeline is restarted when its first stage ends before it is ready", async () => {
  const group = newGroup();
  const options = { ready: { output: "up" }, restart: { times: 2, delay: 0 } };
  await failure(group.start("api", { pipeline: ["exit 4", "cat"] }, options));
  assert.equal(group.notices().filter((notice) => notice === "api started").length, 3);
});

test("what a member has adopted is stopped with it, in its turn", withProc, async () => {
  const [group, sleeper, daemon] = [newGroup(), nap(), nap()];
  const daemonise = `setsid ${daemon} >/dev/null 2>&1 & echo $! >pid`;
  const pid = () => Number(read(`${group.cwd}/pid`));
  await group.run("lost", daemonise, { drainTimeout: 100 });
  assert.match(group.shown(), /exited with code 0; stopped what it left running: "\w+"/);

  await group.start("first", `trap 'echo bye; ${awaiting("go")}; exit' TERM; echo up; ${sleeper} & wait`, {
    ready: { output: "up" },
  });
  const db = await group.start("db", daemonise, { leftovers: "adopt" });
  await group.sees(/db +\* exited/);
  const old = pid();
  assert.ok(isAlive(old));
  await db.restart();
  await group.sees(/db +\* stopped what it left[^]*db +\* exited/);
  assert.deepEqual([isAlive(old), isAlive(pid())], [false, true]);
  const stopping = group.stop();
  await group.sees(/bye/);
  daemon.assertGone();
  touch(group, "go");
  await stopping;
});

test("the last of stop and restart wins, and a member that is brought back has not failed", async () => {
  await using group = newGroup({ keepGoing: true });
  const sleeper = nap();
  const db = await group.start("db", `${sleeper}`);
  await Promise.allSettled([db.stop(), db.restart(), db.stop()]);
  assert.deepEqual([db.process.running, db.restarts], [false, 0]);

  const api = await group.start("api", "[ -e tried ] || ! touch tried");
  await failure(group.wait());
  await api.restart();
  assert.deepEqual(statuses(await group.wait()), { db: "stopped", api: "exited" });
});

test("a probe's output is its own, and a task that waits its turn can be aborted", async () => {
  const [seen, controller] = [[], new AbortController()];
  await using group = newGroup({ concurrency: 1, keepGoing: true, onStdout: (line) => void seen.push(line) });
  await group.start("db", `${nap()}`, { ready: { command: "echo probe" } });
  const first = group.run("first", `${awaiting("go")}; echo first`);
  const queued = failure(group.run("queued", "echo queued", { signal: controller.signal }));
  controller.abort();
  assert.ok(await queued instanceof CommandAbortedError);
  touch(group, "go");
  await first;
  assert.deepEqual(seen, ["first"]);
});

test("a stop during a backoff, a restart, a launch or a wait for readiness starts nothing more", async () => {
  const sleeper = nap();
  const starts = (group) => group.notices().filter((notice) => notice.endsWith("started")).length;
  const clock = manualClock();
  const backingOff = newGroup({ clock });
  await backingOff.start("api", "exit 1", { restart: { delay: "1h" } });
  await backingOff.sees(/restarting in 60 min/);
  await backingOff.stop();
  assert.deepEqual([starts(backingOff), (await backingOff.wait()).api.exitCode, clock.timers.size], [1, 1, 0]);

  const restarting = newGroup();
  const slow = `trap 'echo bye; ${awaiting("go")}; exit' TERM; echo up; ${sleeper} & wait`;
  const api = await restarting.start("api", slow, { ready: { output: "up" } });
  await sleeper.started();
  const restart = failure(api.restart());
  await restarting.sees(/bye/);
  const stopping = restarting.stop();
  touch(restarting, "go");
  await stopping;
  assert.ok(await restart instanceof CommandAbortedError);
  assert.equal(starts(restarting), 1);

  for (const ready of [true, { output: "never" }, { command: `${sleeper}` }]) {
    for (const isLaunched of [false, true]) {
      const group = newGroup();
      const starting = failure(group.start("api", `${sleeper}`, { ready, restart: 5 }));
      if (isLaunched) await sleeper.started();
      await group.stop();
      sleeper.assertGone();
      assert.match((await starting).message, /"api" was stopped/);
      assert.deepEqual([starts(group), statuses(await group.wait())], [1, { api: "stopped" }]);
    }
  }
});

test("a task that passes while its server has died does not succeed", async () => {
  const group = newGroup();
  const db = await group.start("db", `${nap()} & wait`);
  const gone = `while kill -0 ${db.process.pid} 2>/dev/null; do sleep 0.01; done`;
  assert.equal((await failure(group.run("test", `kill -KILL ${db.process.pid}; ${gone}`))).signal, "SIGKILL");
});

test("concurrency holds for tasks, and an abort stops the group with its reason", async () => {
  const [controller, sleeper] = [new AbortController(), nap()];
  const group = newGroup({ concurrency: 1, signal: controller.signal });
  await group.start("db", `${sleeper}`);
  await Promise.all(["a", "b", "c"].map((name) => group.run(name, "mkdir lock && sleep 0.02 && rmdir lock")));
  const pending = [group.run("d", `${sleeper}`), group.run("e", "touch ran"), group.wait()].map(failure);
  await sleeper.started(2);
  controller.abort("enough");
  assert.deepEqual([await Promise.all(pending), exists(`${group.cwd}/ran`)], [["enough", "enough", "enough"], false]);
  sleeper.assertGone();
});

test("a wrong call is refused before anything starts, and does the group no harm", async () => {
  await using group = newGroup();
  const db = await group.start("db", `${nap()}`);
  const cases = [
    [["db", "touch ran"], /named "db" already/],
    [["a\nb", "touch ran"], /one line/],
    [["touch ran"], /needs a name and a command/],
    [["x", "touch ran", { restrat: 1 }], /Unknown option "restrat": use ready, restart, /],
    [["x", "touch ran", { restarts: 1 }], /did you mean restart\?/],
    [["x", "touch ran", { stdout: "inherit", ready: { output: "up" } }], /cannot see an inherited stdout/],
    [["x", "touch ran", { restart: true }], /restart must be a count/],
    [["x", "touch ran", { restart: { tims: 1 } }], /restart.tims/],
    [["x", "touch ran", { ready: /up/ }], /ready must be true.*got a RegExp/],
    [["x", "touch ran", { ready: { output: "" } }], /ready.output/],
    [["x", "touch ran", { ready: { output: "a", port: 1 } }], /ready.port/],
    [["x", "touch ran", { ready: { prot: 1 } }], /"prot"/],
    [["x", "touch ran", { ready: { command: [] } }], /empty/],
    [["x", "touch ran | cat", { shell: false }], /shell/],
  ];
  for (const [args, message] of cases) assert.match((await failure(group.start(...args))).message, message);
  assert.match((await failure(group.run("x", "touch ran", { ready: true }))).message, /Only group.start/);
  assert.deepEqual([(await group.run("x", "ls")).stdout, db.process.running], ["", true]);
  for (const options of [{ keepgoing: true }, { output: "tee" }, { restart: 3 }, { concurrency: 0 }]) {
    assert.throws(() => createGroup(options), new RegExp(Object.keys(options)[0]));
  }
});
