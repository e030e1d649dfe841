import assert from "node:assert/strict";
import path from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { exists, folder, ROOT } from "../../../support/files.ts";
import { on, RUNTIME } from "../../../support/hosts.ts";
import { allPids, assertHas, failure, isAlive, nap, statOf, until } from "../../../support/processes.ts";
import { freePort } from "../../../support/servers.ts";
import { agent } from "../../../support/shells.ts";
import { test } from "../../../support/test.ts";

const FAILING_TEST = `#!/usr/bin/env python3
for n in range(1_000_000):
    print(f"ok {n:07} - one of a million tests, and it passes" if n != 654_321 else "not ok - expected 4, got 5")
raise SystemExit(1)
`;

async function connect(cwd) {
  const [command, ...args] = on(RUNTIME, `${ROOT}/examples/mcp-server.mjs`).filter((arg) => arg !== "--no-config");
  const client = new Client({ name: "test", version: "1.0.0" });
  const transport = new StdioClientTransport({ command, args: [...args, cwd], cwd: ROOT, env: process.env });
  await client.connect(transport);
  const call = async (name, input, options) =>
    (await client.callTool({ name, arguments: input }, undefined, options)).structuredContent;
  return { ...agent(call), client, pid: transport.pid, [Symbol.asyncDispose]: () => client.close() };
}

const below = (pid) =>
  allPids().filter((each) => statOf(each).parent === pid).flatMap((each) => [each, ...below(each)]);

test("an agent does a day's work through the MCP example, and the server's SIGKILL leaves nothing", async () => {
  const cwd = folder({ "app/index.html": "<h1>It works</h1>", "app/test.py": FAILING_TEST });
  await using shell = await connect(cwd);
  assert.deepEqual((await shell.client.listTools()).tools.map(({ name }) => name), [
    "run_shell",
    "poll_job",
    "stop_job",
  ]);

  const port = await freePort();
  await shell.run(`cd app && export PORT=${port} EDITOR='vim -u NONE -i NONE'`);
  assert.equal((await shell.run("echo $PORT $PWD")).output, `${port} ${cwd}/app\n`);

  const vite = `timeout --foreground 60 ${ROOT}/node_modules/.bin/vite --host 127.0.0.1 --port $PORT --strictPort`;
  await shell.until(await shell.run(vite, { wait_seconds: 0 }), /ready in/);
  const fetching = `python3 -c "import http.client as h; c = h.HTTPConnection('127.0.0.1', $PORT)
c.request('GET', '/'); print(c.getresponse().read())"`;
  assert.match((await shell.run(fetching)).output, /It works/);

  const failed = await shell.until(await shell.run("PYTHONUNBUFFERED= ./test.py"));
  assert.deepEqual([failed.exit_code, /not ok/.test(failed.output)], [1, false]);
  const found = await shell.run(`grep -n 'not ok' ${failed.log_file}; wc -c <${failed.log_file}`);
  assert.equal(found.output, "654322:not ok - expected 4, got 5\n50999976\n");

  await shell.run(`git init -q && git config user.name t && git config user.email t@localhost
    for name in one two three; do touch $name; git add $name; git commit -qm $name; done`);
  const rebase = await shell.run("git rebase -i HEAD~2", { terminal: true });
  await shell.until(rebase, /^pick \w+ (# )?two\npick \w+ (# )?three$/m);
  const rebased = await shell.until(rebase, null, "jcwfixup\x1b:wq\n");
  assert.deepEqual([rebased.exit_code, /Successfully rebased/.test(rebased.output)], [0, true]);
  assert.equal((await shell.run("git log --format=%s")).output, "two\none\n");

  const python = await shell.run("python3 -q", { terminal: true });
  assertHas(python.prompt, { text: ">>>" });
  await shell.until(python, /^42$/m, "6 * 7\n");

  const [hung, cancelled, left] = [nap(), nap(), nap()];
  const hanging = await shell.run(`${hung}`, { wait_seconds: 0 });
  await hung.started();
  assertHas(await shell.until(hanging, null, "\x03"), { status: "success", exit_code: 130 });
  const controller = new AbortController();
  const cancelling = failure(shell.run(`${cancelled}`, {}, { signal: controller.signal }));
  await cancelled.started();
  controller.abort();
  await Promise.all([cancelling, cancelled.gone()]);

  await shell.run(`${left} &`);
  await left.started();
  const tree = below(shell.pid);
  assert.ok(tree.length >= 5);
  process.kill(shell.pid, "SIGKILL");
  await left.gone();
  await until(() => !tree.some(isAlive) && !exists(path.dirname(failed.log_file)));
});

test("the MCP example ends with its input, and takes its jobs along", async () => {
  const [shell, sleeper] = [await connect(folder()), nap()];
  await shell.run(`${sleeper}`, { wait_seconds: 0 });
  await sleeper.started();
  await shell.client.close();
  await sleeper.gone();
  await until(() => !isAlive(shell.pid));
});
