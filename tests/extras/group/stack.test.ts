import assert from "node:assert/strict";
import { hostProgram, launch, onTerminal } from "../../support/hosts.ts";
import { isAlive, nap, until } from "../../support/processes.ts";
import { assertFree, freePort, serverProgram, viteApp } from "../../support/servers.ts";
import { test } from "../../support/test.ts";

/** It ends if Redis is not there, and says so if Redis goes first. */
const API =
  `const redis = net.connect(process.env.REDIS_PORT, "127.0.0.1").on("close", () => console.log("lost Redis"));
  await new Promise((resolve) => redis.once("data", resolve).write("PING\\r\\n"));
  await serve(answering(), "127.0.0.1", process.env.PORT)`;
const TESTS = `for (const url of [process.env.API, process.env.WEB]) console.log(await (await fetch(url)).text())`;

/** The host waits for a key after the start, and then runs the tests and a watcher. */
async function stack(open) {
  const [redis, api, web] = [await freePort(), await freePort(), await freePort()];
  const host = open(hostProgram(`
    const group = rl.createGroup({ hostSignals: true, timeout: "55s", env: { REDIS_PORT: ${redis}, PORT: ${api} } });
    await group.start("db", "redis-server --bind 127.0.0.1 --port ${redis} --save ''", { ready: { output: /Ready to accept/ } });
    const api = await group.start("api", ${JSON.stringify(serverProgram(API))}, { ready: true, restart: 3 });
    const web = await group.start("web", "npm run dev", { cwd: ${JSON.stringify(viteApp(web))}, ready: true });
    while (api.restarts === 0 || !await fetch(api.url).catch(() => false)) await new Promise((done) => setTimeout(done, 20));
    await group.run("test", ["node", "--input-type=module", "-e", ${
    JSON.stringify(TESTS)
  }], { env: { API: api.url, WEB: web.url } });
    await group.run("watch", "sleep 50");`));
  await host.sees(/web +\* ready at http/);
  process.kill(Number((await host.sees(/api +\* started \(pid (\d+)/))[1]), "SIGKILL");
  await host.sees(/watch +\* started/);
  return { host, ports: [redis, api, web] };
}

test("Redis, an API and Vite start in order, the API comes back, and Ctrl-C stops them in reverse", async () => {
  const { host, ports } = await stack(onTerminal);
  host.child.stdin.write("\x03");
  const { code, stdout } = await host.done;
  const notices = [...stdout.matchAll(/(\w+) +\* (started|ready|exited|restarting|stopped)/g)].map((match) =>
    match.slice(1).join(" ")
  );
  assert.deepEqual(notices.filter((notice, index) => index < 9 || notice.endsWith("stopped")), [
    ...[
      "db started",
      "db ready",
      "api started",
      "api ready",
      "web started",
      "web ready",
      "api exited",
      "api restarting",
    ],
    ...["api started", "watch stopped", "web stopped", "api stopped", "db stopped"],
  ]);
  assert.match(stdout, /test +\| ours\r\n[^]*vite app[^]*db +\* stopped\r\n$/);
  assert.deepEqual([code, stdout.includes("lost Redis")], [130, false]);
  for (const port of ports) await assertFree(port);
});

test("after the host's SIGKILL, no process or port of the stack is held", async () => {
  const { host, ports } = await stack(launch);
  process.kill(host.pid, "SIGKILL");
  const pids = [...(await host.done).stdout.matchAll(/\* started \(pid (\d+)/g)].map(([, pid]) => Number(pid));
  assert.equal(pids.length, 6);
  await until(() => !pids.some(isAlive));
  for (const port of ports) await until(() => assertFree(port).then(() => true, () => false));
});

test("a second signal kills, wait resolves, and an idle group leaves signals alone", async () => {
  const sleeper = nap();
  const host = launch(hostProgram(`
    const group = rl.createGroup({ hostSignals: true, killDelay: "50s", shell: true });
    await group.run("first", "true");
    say(process.listenerCount("SIGINT"));
    for (const name of ["a", "b"]) await group.start(name, ${JSON.stringify(`trap '' TERM; ${sleeper}`)});
    say("all up");
    const { a, b } = await group.wait();
    say([a.termination, b.termination, process.listenerCount("SIGINT")]);`));
  await Promise.all([sleeper.started(2), host.sees(/all up/)]);
  process.kill(host.pid, "SIGTERM");
  await host.sees(/Stopping for SIGTERM/);
  // A signal that follows at once counts as the same one.
  await new Promise((resolve) => setTimeout(resolve, 100));
  process.kill(host.pid, "SIGINT");
  const { code, stdout, stderr } = await host.done;
  assert.deepEqual([code, stderr, stdout.match(/^[0[].*/gm)], [143, "", ["0", '["kill","kill",0]']]);
  sleeper.assertGone();
});

test("Ctrl-C gives 130 and no stack trace, even after a failure, but other errors still show", async () => {
  const sleeper = nap();
  const endings = [
    [`await group.start("late", "${sleeper}", { ready: { output: /never/ } })`, 130, /^$/],
    ["await group.wait()", 130, /^$/],
    ["group.wait()", 130, /^$/],
    ["group.wait().catch(() => { throw new Error('a bug') })", 1, /a bug/],
    ["process.on('unhandledRejection', () => console.error('mine')); group.wait()", 130, /^mine\n$/],
  ];
  for (const [ending, expected, shown] of endings) {
    const host = launch(hostProgram(`
      const group = rl.createGroup({ hostSignals: true, keepGoing: true });
      await group.run("lint", "false").catch(() => {});
      await group.start("db", ${JSON.stringify(sleeper.argv)});
      say("all up");
      ${ending};`));
    // A member runs before its `start` has resolved, and a signal that early would skip the ending.
    await host.sees(/all up/);
    process.kill(host.pid, "SIGINT");
    const { code, stderr } = await host.done;
    assert.equal(code, expected, ending);
    assert.match(stderr, shown, ending);
    sleeper.assertGone();
  }
});

test("an adopted daemon does not keep the host alive, and ends with it", async () => {
  const daemon = nap();
  const host = launch(hostProgram(`
    const group = rl.createGroup({ hostSignals: true, shell: true });
    say((await group.run("db", ${
    JSON.stringify(`${daemon} >/dev/null 2>&1 & echo $!`)
  }, { leftovers: "adopt" })).leftovers);`));
  const { code, stdout } = await host.done;
  assert.deepEqual([code, stdout.endsWith('"kept"\n')], [0, true]);
  await until(() => !isAlive(Number(/\| (\d+)/.exec(stdout)[1])));
});
