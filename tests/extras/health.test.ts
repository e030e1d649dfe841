import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import { CommandFailedError, CommandTimeoutError, createRunner, run, start, waitUntilHealthy } from "../../mod.ts";
import { PrintedPorts } from "../../src/extras/health/printed-ports.ts";
import { host } from "../../src/runtimes/host.ts";
import { folder } from "../support/files.ts";
import { inHost } from "../support/hosts.ts";
import { allPids, assertHas, commandOf, failure, isAlive, nap, sh } from "../support/processes.ts";
import { forAll } from "../support/random.ts";
import { assertFree, freePort, listen, serverProgram, viteApp } from "../support/servers.ts";
import { isOldBun, test, withProc } from "../support/test.ts";

const ipv6Probe = net.createServer();
const hasIpv6 = await listen(ipv6Probe, "::1").then(() => Boolean(ipv6Probe.close()), () => false);

/** Waits for a server, lets `check` look at it, and makes sure that its port is free afterwards. */
async function healthOf(command, { options = {}, startOptions = {}, check = undefined } = {}) {
  const server = await start(command, startOptions);
  const health = await waitUntilHealthy(server, { timeout: "40s", ...options });
  await Promise.resolve(check?.(health, server)).finally(() => server.stop());
  await assertFree(health.port, health.host);
  return health;
}

const serves = (pattern) => async ({ url }) => assert.match(await (await fetch(url)).text(), pattern);

test("Vite through npm run dev, in colour, when its port is in use", withProc, async () => {
  let requests = 0;
  const older = http.createServer((_, response) => response.end(`older ${requests++}`));
  const taken = await listen(older, "localhost");
  const cwd = viteApp(taken);
  const startOptions = { cwd, env: { FORCE_COLOR: "1", NO_COLOR: undefined } };
  const health = await healthOf("npm run dev", { startOptions, check: serves(/vite app/) }).finally(() =>
    older.close()
  );
  assert.deepEqual([health.port === taken, health.protocol, requests], [false, "http", 0]);
  assert.deepEqual(allPids().filter((pid) => isAlive(pid) && commandOf(pid).includes(cwd)), []);
});

test("Deno.serve, Bun.serve and python3 -m http.server", withProc, async () => {
  const options = `{ port: 0, hostname: "127.0.0.1", fetch: () => new Response("ours") }`;
  await healthOf(serverProgram(`const options = ${options}; Deno.serve(options, options.fetch)`, "deno"), {
    check: serves(/ours/),
  });
  const silent = await healthOf(serverProgram(`Bun.serve(${options})`, "bun"), { check: serves(/ours/) });
  assertHas(silent, { source: "socket", url: `http://127.0.0.1:${silent.port}`, host: "127.0.0.1" });
  await healthOf("python3 -m http.server 0 --bind 127.0.0.1", {
    startOptions: { cwd: folder({ "marker": "" }) },
    check: serves(/marker/),
  });
});

test("a plain TCP server", async () => {
  const health = await healthOf(
    serverProgram("await serve(net.createServer((socket) => socket.on('error', () => {})))"),
    { options: { protocol: "tcp" } },
  );
  assert.equal(health.url, `tcp://127.0.0.1:${health.port}`);
});

test("HTTPS with a self-signed certificate, whether or not the server says that it is HTTPS", async () => {
  const cwd = folder();
  await run(
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert -subj /CN=localhost",
    { cwd },
  );
  const saying = (words, runtime) =>
    serverProgram(
      `const tls = { key: fs.readFileSync("key"), cert: fs.readFileSync("cert") };
      console.log("${words}" + await serve(https.createServer(tls, (_, response) => response.end())));`,
      runtime,
    );
  const port = await freePort();
  // nginx answers plain HTTP there with a 400.
  fs.writeFileSync(
    `${cwd}/conf`,
    `daemon off; pid pid; events {} http { access_log off; ${
      ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path tmp;`).join(" ")
    } server { listen 127.0.0.1:${port} ssl; ssl_certificate cert; ssl_certificate_key key; return 200; } }`,
  );
  const commands = [
    saying("https://localhost:"),
    ...["node", "bun", ...isOldBun ? [] : ["deno"]].map((runtime) => saying("listening on port ", runtime)),
    sh(`echo listening on port ${port}; timeout 50 /usr/sbin/nginx -e stderr -p . -c conf`),
  ];
  for (const command of commands) {
    assertHas(await healthOf(command, { startOptions: { cwd } }), { protocol: "https", source: "output" });
  }
  assertHas(await healthOf(serverProgram(`console.log("port " + await serve(answering(() => 400)))`)), {
    protocol: "http",
  });
});

test("Vite, with a plugin that opens a port of its own first and answers 404", withProc, async () => {
  const plugin = `{ name: "p", async configureServer() {
    const server = (await import("node:http")).createServer((_, response) => response.writeHead(404).end());
    await new Promise((resolve) => server.listen(0, "127.0.0.1").once("request", () => setTimeout(resolve, 1500)));
  } }`;
  const startOptions = { cwd: viteApp(await freePort(), plugin) };
  assertHas(await healthOf("npm run dev", { startOptions, check: serves(/vite app/) }), { source: "output" });
});

test(
  "a port that was not printed waits for one that is, a 4xx for a better one, and neither past the timeout",
  withProc,
  async () => {
    const first = (status) =>
      `const first = answering(() => ${status}); await serve(first); await new Promise((resolve) => first.once("request", resolve));`;
    const printed = serverProgram(`${first(200)} console.log("http://localhost:" + await serve(answering()))`);
    assertHas(await healthOf(printed), { source: "output" });
    await healthOf(serverProgram(`${first(404)} await serve(answering())`), {
      check: async ({ url }) => assert.equal((await fetch(url)).status, 200),
    });
    await using lone = await start(serverProgram(`await serve(answering(() => 404)); console.log("ready")`));
    await lone.waitForOutput("ready");
    assertHas(await waitUntilHealthy(lone, { timeout: "2s" }), { source: "socket" });
  },
);

test("a server on one address family that prints localhost gets a URL that works", async () => {
  for (const address of hasIpv6 ? ["127.0.0.1", "::1"] : ["127.0.0.1"]) {
    const command = serverProgram(`console.log("http://localhost:" + await serve(answering(), "${address}"))`);
    assert.equal((await healthOf(command, { check: serves(/ours/) })).host, address);
  }
});

test("a port in bold and in two pieces, and a 404, are healthy; the printed port wins over another that the tree owns", async () => {
  const command = serverProgram(`
    await serve(net.createServer((socket) => socket.on("error", () => {})));
    const port = String(await serve(answering(() => 404)));
    process.stdout.write("http://localhost:\\x1b[1m" + port.slice(0, 3));
    setTimeout(() => console.log(port.slice(3) + "\\x1b[22m/ port=" + port), 50);`);
  await healthOf(command, { check: serves(/ours/) });
});

test("a debugger's port is not taken for the server's", async () => {
  const [node, script] = serverProgram("setTimeout(() => serve(answering()), 300)");
  await healthOf([node, "--inspect=127.0.0.1:0", script], { check: serves(/ours/) });
});

test("it waits through 503, with the path and statuses that it is given", async () => {
  const port = await freePort();
  const command = serverProgram(
    `let count = 0; await serve(answering(({ url }) => url !== "/up?a=b" ? 200 : [503, 404][count++] ?? console.log("third") ?? 204), "127.0.0.1", ${port})`,
  );
  const states = [];
  const options = { url: `http://localhost:${port}/up?a=b`, accept: [204], onProgress: (state) => states.push(state) };
  assertHas(await healthOf(command, { options, check: (_, server) => server.waitForOutput("third") }), {
    source: "given",
    port,
  });
  assert.ok(states.includes(`HTTP 503 from 127.0.0.1:${port}`), String(states));
});

test("a first connection that is never answered does not hide a later one that is", async () => {
  await healthOf(
    serverProgram("let count = 0; await serve(http.createServer((_, response) => count++ > 0 && response.end()))"),
  );
});

test("proxy variables are ignored", async () => {
  const proxy = net.createServer(() => assert.fail("the proxy was used"));
  const url = `http://127.0.0.1:${await listen(proxy)}`;
  const env = {
    ...process.env,
    HTTP_PROXY: url,
    http_proxy: url,
    ALL_PROXY: url,
    NODE_USE_ENV_PROXY: "1",
    NODE_NO_WARNINGS: "1",
  };
  const body = `const server = await rl.start(${JSON.stringify(serverProgram("await serve(answering())"))});
    say((await rl.waitUntilHealthy(server)).protocol); await server.stop();`;
  assert.equal(await inHost(body, { env }).finally(() => proxy.close()), "http");
});

/** The error of a wait that runs out once the server has printed "ready". */
async function unhealthy(command, options = {}) {
  const server = await start(command);
  await server.waitForOutput("ready");
  const error = await failure(waitUntilHealthy(server, { timeout: 1200, ...options }));
  assert.ok(error instanceof CommandTimeoutError, createRunner, String(error));
  assert.equal(server.running, false);
  return error.message;
}

test("a timeout stops the tree, and says what the last probe found", async () => {
  const [failing, mute, absent] = await Promise.all([
    unhealthy(serverProgram(`await serve(answering(() => 503)); console.log("ready")`)),
    unhealthy(
      serverProgram(`await serve(net.createServer((socket) => socket.on("error", () => {}))); console.log("ready")`),
    ),
    unhealthy(sh(`echo ready; ${nap()}`)),
  ]);
  assert.match(failing, /not healthy within 1\.2 s[^]*last probe: HTTP 503[^]*stdout:\n {2}ready/);
  assert.match(mute, /last probe: no answer.*protocol "tcp"/);
  assert.match(absent, /no port was printed or opened/);
});

test("an older process on the port does not count, and is not touched", withProc, async () => {
  let connections = 0;
  const older = http.createServer((_, response) => response.end()).on("connection", () => connections++);
  const port = await listen(older);
  const command = sh(`echo http://localhost:${port}/ ready; ${nap()}`);
  const messages = await Promise.all([unhealthy(command), unhealthy(command, { port })]).finally(() => older.close());
  for (const message of messages) assert.match(message, new RegExp(`port ${port} is held by an older process`));
  assert.equal(connections, 0);
});

test("an early exit fails the wait at once, even with a leftover holding the pipes", async () => {
  const sleeper = nap();
  const server = await start(sh(`${sleeper} & echo "cannot bind" >&2; exit 3`), { drainTimeout: "1h" });
  const error = await failure(waitUntilHealthy(server, { timeout: "1h" }));
  assert.ok(error instanceof CommandFailedError);
  assert.match(error.message, /ended \(exit code 3\) before it was healthy[^]*cannot bind/);
  sleeper.assertGone();
});

test("an abort ends the wait and stops nothing; bad options are refused", async () => {
  await using server = await start(nap().argv);
  assert.equal(await failure(waitUntilHealthy(server, { signal: AbortSignal.abort("why") })), "why");
  for (const options of [{ port: 70000 }, { url: "ftp://localhost" }, { host: "a\r\nb" }, { protocol: "udp" }]) {
    await assert.rejects(waitUntilHealthy(server, options), new RegExp(Object.keys(options)[0]));
  }
  assert.equal(server.running, true);
});

test("with a backend that is not local, printed ports serve, and its pid means nothing on this machine", async () => {
  for (const pid of [process.pid, 2 ** 23]) {
    const spawn = async (request) => ({ ...await host.backend.spawn(request), pid });
    const [program, ...args] = serverProgram(`console.log("Listening on port " + await serve(answering()))`);
    await using server = await createRunner({ backend: { spawn } }).start([program, ...args]);
    await server.waitForOutput("Listening");
    assertHas(await waitUntilHealthy(server, { timeout: "20s" }), { source: "output", host: "127.0.0.1" });
  }
});

test("property: the ports that output names do not depend on its chunking", () => {
  const lines = {
    "  ➜  Local:   \x1b[36mhttp://localhost:\x1b[1m5173\x1b[22m/\x1b[39m": [5173],
    "Serving HTTP on 0.0.0.0 port 8000 (http://0.0.0.0:8000/) ...": [8000],
    "listening on :8081.": [8081],
    "Server at https://[::1]:8443": [8443],
    '{"msg":"up","port":4000}': [4000],
    "Port 3000 is in use, trying another one...": [],
    "Debugger listening on ws://127.0.0.1:9230/0f2c": [],
    "Network: http://192.0.2.7:5174/ and docs at https://example.test:444/": [],
    "12:30:45 built in 1234ms, src/a.ts:120:7": [],
  };
  return forAll(300, (random) => {
    const chosen = random.shuffle(Object.keys(lines)).slice(0, 4);
    const printed = new PrintedPorts();
    for (const chunk of random.chunks(`${chosen.join("\n")}\n`)) printed.read("stdout", chunk);
    assert.deepEqual([...printed.ports.keys()].sort(), chosen.flatMap((line) => lines[line]).sort());
  });
});

test("an interim answer is not the status, and callbacks may be asynchronous", async () => {
  const command = serverProgram(`
    let requests = 0;
    await serve(net.createServer((socket) => socket.on("error", () => {}).once("data", () => {
      socket.write("HTTP/1.1 103 Early Hints\\r\\nLink: </" + "a".repeat(3000));
      setImmediate(() => socket.end(">\\r\\n\\r\\nHTTP/1.1 " + (requests++ < 2 ? 503 : 200) + " Said\\r\\n\\r\\n"));
    })));`);
  const seen = [];
  await healthOf(command, { options: { accept: (status) => Promise.resolve(seen.push(status) && status === 200) } });
  assert.deepEqual(seen.slice(0, 3), [503, 503, 200]);

  const [silent, thrown] = [await start(nap().argv), new Error("no room to log")];
  assert.equal(await failure(waitUntilHealthy(silent, { onProgress: () => Promise.reject(thrown) })), thrown);
  await silent.stop();
});
