// What holds on every platform. The rest of the suite stages its cases with Linux's tools.
import assert from "node:assert/strict";
import http from "node:http";
import path from "node:path";
import { lines, pipeline, run, runSync, shellQuote, start, text, waitUntilHealthy } from "../mod.ts";
import { folder, ROOT } from "./support/files.ts";
import { isWine, on } from "./support/hosts.ts";
import { assertHas, collect, until } from "./support/processes.ts";
import { serverProgram } from "./support/servers.ts";
import { test, TREE } from "./support/test.ts";

const child = (...args) => [...on("node", path.join(ROOT, "tests/fixtures/child.mjs")), ...args];
const WORDS = ["", "a b", 'say "hi"', "it's", "back\\slash\\", '\\"', "%PATH% $HOME", "a&b|c^d<e>(f)!", "é😀"];

test("arguments arrive as they were given, directly and through the shell", async () => {
  assert.deepEqual(JSON.parse(await text(child("argv", ...WORDS, "two\nlines"))), [...WORDS, "two\nlines"]);
  const words = WORDS.filter((word) => !(isWine && word.includes("%")));
  assert.deepEqual(JSON.parse(await text(shellQuote(child("argv", ...words)), { shell: true })), words);
});

test("input, lines, pipelines and blocking calls", async () => {
  assert.deepEqual(await collect(lines(child("cat"), { input: "a\r\nb" })), ["a", "b"]);
  assert.equal((await pipeline([child("argv", "x"), child("cat")])).stdout, '["x"]\n');
  assertHas(runSync(child("fail", "3"), { check: false }), { exitCode: 3, stderr: "failed\n" });
});

test("npm runs by its bare name, and a missing program is not found", async () => {
  assert.match(await text("npm --version", { cwd: folder() }), /^\d+\./);
  assert.equal((await run("no-such-program", { check: false })).fault.code, "not-found");
});

test("a timeout and a limit come back", async () => {
  assert.equal((await run(child("wait"), { timeout: 100, check: false })).status, "timeout");
  assertHas(await run(child("flood"), { outputLimit: 3, check: false }), { status: "output-limit", stdout: "xxx" });
});

test("stop ends a grandchild", { skip: isWine }, async () => {
  const parent = await start(child("tree"));
  const [, pid] = await parent.waitForOutput(/grandchild (\d+)\./);
  assertHas(await parent.stop(), { status: "stopped", containment: TREE });
  await until(() => {
    try {
      return !process.kill(Number(pid), 0);
    } catch {
      return true;
    }
  });
});

test("a server is found by the port that it prints", async () => {
  await using server = await start(serverProgram('console.log("http://localhost:" + await serve(answering()))'));
  const { url } = await waitUntilHealthy(server);
  const response = await new Promise((resolve, reject) => http.get(url, { agent: false }, resolve).on("error", reject));
  assert.equal((await collect(response)).join(""), "ours");
});
