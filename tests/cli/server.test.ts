import assert from "node:assert/strict";
import { cliOf, exec, launch, onTerminal } from "../support/hosts.ts";
import { allPids, assertHas, commandOf, isAlive, nap, sh } from "../support/processes.ts";
import { assertFree, freePort, serverProgram, viteApp } from "../support/servers.ts";
import { hasProc, test } from "../support/test.ts";

const server = (...args) => [...cliOf(), "server", ...args];
const FETCH =
  `node -e 'fetch(process.env.SERVER_URL).then((r) => r.text()).then((t) => { console.log(t); process.exit(5) })'`;
const SIMPLE = `console.log("starting"); await serve(answering())`;

test("--then starts a Vite app with no port given, runs a test against it, and leaves nothing behind", async () => {
  const cwd = viteApp(await freePort());
  const { code, stdout, stderr } = await exec(server("--then", FETCH, "--", "npm", "run", "dev"), { cwd });
  assert.equal(code, 5, stderr);
  assert.match(stdout, /vite app/);
  assert.match(stderr, /^runleash: waiting for the server, for up to 1 min\n/);
  assert.equal(stderr.includes("\x1b"), false);
  await assertFree(Number(/healthy at http:\S+:(\d+)/.exec(stderr)[1]));
  assert.deepEqual(allPids().filter((pid) => isAlive(pid) && commandOf(pid).includes(cwd)), []);
});

test("--exit-after-ready and --json print one line on stdout, and the rest on stderr", async () => {
  for (const [flags, code] of [[["--exit-after-ready"], 0], [["--then", FETCH], 5]]) {
    const result = await exec(server(...flags, "--json", "--", ...serverProgram(SIMPLE)));
    const health = JSON.parse(result.stdout);
    assertHas({ ...health, code: result.code }, {
      code,
      url: `http://127.0.0.1:${health.port}`,
      source: hasProc ? "socket" : "output",
    });
    assert.match(result.stderr, /starting/);
    await assertFree(health.port);
  }
});

test("--wait-healthy reports the URL and relays on, until a signal ends it", async () => {
  const port = await freePort();
  const host = launch(
    server(
      "--wait-healthy",
      "--port",
      String(port),
      "--",
      ...serverProgram(`await serve(answering(() => console.log("hit") ?? 200), "127.0.0.1", ${port})`),
    ),
  );
  const [, url] = await host.sees(/healthy at (\S+)/);
  await (await fetch(url)).text();
  await host.sees(/hit\nhit/);
  process.kill(host.pid, "SIGTERM");
  assert.equal((await host.done).code, 130);
  await assertFree(port);
});

test("a server that is never healthy, ends early or cannot start gives its exit code", async () => {
  const sleeper = nap();
  const cases = [
    [["--wait-healthy", "--startup-timeout", "0.2", ...sleeper.argv], 124, /not healthy within 200 ms/],
    [["--then", "echo ran", ...sh("exit 3")], 3, /ended \(exit code 3\) before it was healthy/],
    [["--exit-after-ready", "true"], 124, /before it was healthy/],
    [sh("exit 4"), 4, /^$/],
    [["no-such-program"], 126, /not found/],
    [["--then", "npm", "test", "--", "true"], 2, /Quote the whole line/],
    [["--timeout", "5", "true"], 2, /did you mean --startup-timeout/],
    [["--port", "http", "true"], 2, /--port must be a number/],
    [["--protocol", "udp", "true"], 2, /protocol must be/],
  ];
  for (const [args, code, notice] of cases) {
    const result = await exec(server(...args));
    assertHas(result, { code, stdout: "" }, args.join(" "));
    assert.match(result.stderr, notice);
  }
  sleeper.assertGone();
});

test("on a terminal, the wait shows what it is waiting for and for how long", async () => {
  const sleeper = nap();
  const host = onTerminal(server("--exit-after-ready", "--", ...sleeper.argv), {
    env: { ...process.env, TERM: "xterm" },
  });
  await host.sees(/\r.{0,12}runleash: waiting for the server: \d+\.\d s of 1 min \(no port was printed or opened\)/);
  host.child.stdin.write("\x03");
  assert.equal((await host.done).code, 130);
  sleeper.assertGone();
});
