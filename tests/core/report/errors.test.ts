import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import * as rl from "../../../mod.ts";
import { timedOutWhen } from "../../support/fakes.ts";
import { folder, TYPESCRIPT } from "../../support/files.ts";
import { binary, exec, hostProgram } from "../../support/hosts.ts";
import { assertHas, collect, failure, nap, sh } from "../../support/processes.ts";
import { isOldBun, test } from "../../support/test.ts";

test("each outcome has its class, with a stable name and the result", async () => {
  const cases = {
    SupervisionFailedError: ["cat", { input: Readable.from([1]) }],
    CommandBlockedError: ["true", { policy: () => false }],
    CommandNotFoundError: ["no-such-program", {}],
    CommandStartError: ["true", { cwd: "/no/such" }],
    CommandTimeoutError: [nap().argv, { timeout: 10 }],
    CommandAbortedError: ["true", { signal: AbortSignal.abort() }],
    OutputLimitError: ["yes", { outputLimit: 1 }],
    CommandFailedError: ["false", {}],
    MonitorFailedError: ["echo", { onStdout: () => assert.fail() }],
  };
  const commonjs = createRequire(import.meta.url)("../../../dist/index.cjs");
  for (const [name, [command, options]] of Object.entries(cases)) {
    const error = await failure(rl.run(command, options));
    assert.deepEqual([error.name, error.constructor, error.result.ok], [name, rl[name], false]);
    assert.ok(error instanceof Error && error instanceof rl.CommandError && error instanceof commonjs[name]);
    assert.equal(error instanceof rl.ProcessKillFailedError, false);
  }
  class Mine extends rl.CommandError {}
  assert.deepEqual([new Mine("", {}), await failure(rl.run("false")), null].map((each) => each instanceof Mine), [
    true,
    false,
    false,
  ]);
});

test("a message gives the reason, the command and a plain tail of stderr, and no variable", async () => {
  const script = "printf '\\033[31mfirst\\033[0m\\n10%%\\rlast\\n' >&2; exit 2";
  const { message } = await failure(rl.run(["sh", "-c", script, "a b\n\x1b[2J"], { env: { TOKEN: "private" } }));
  const [reason, command, ...tail] = message.split("\n");
  assert.equal(reason, "Command failed with exit code 2");
  assert.match(command, /^command: sh -c '.*' 'a b\\n\\u001b\[2J'$/);
  assert.deepEqual(tail, ["stderr:", "  first", "  last"]);
  assert.match((await failure(rl.run(sh("kill -KILL $$")))).message, /^Command was killed by SIGKILL/);
});

test("a timeout's error names the limit, and holds the output so far", async () => {
  const sleeper = nap();
  const error = await failure(timedOutWhen(sleeper.started, sh(`echo one; ${sleeper}`), { check: true }));
  assert.match(error.message, /^Command timed out after 10 ms/);
  assert.equal(error.result.stdout, "one\n");
});

test("the stack begins at the caller's line, from every call", async () => {
  await using child = await rl.start("cat");
  const exited = await rl.start("true");
  const calls = [
    () => rl.run("false").then(),
    () => rl.text("false").then(),
    () => collect(rl.lines("false")),
    () => rl.start("no-such-program").then(),
    () => rl.startDetached("no-such-program").then(),
    () => rl.pipeline(["false"]).then(),
    () => [rl.runSync("false")],
    () => [...rl.linesSync("false")],
    // Bun 1.3 leaves the frame of an asynchronous method in.
    ...isOldBun ? [] : [() => child.wait({ timeout: 1 }).then(), () => child.waitForOutput("x", { timeout: 1 }).then()],
    () => rl.waitUntilHealthy(exited).then(),
  ];
  for (const call of calls) {
    const { name, message, stack } = await failure(call);
    assert.ok(stack.startsWith(`${name}: ${message}\n`), stack);
    assert.match(stack.slice(`${name}: ${message}\n`.length), /^ +at .*errors\.test\.ts:\d+/, String(call));
  }
});

test("with nothing on stderr, a message has the tail of stdout, and it names a cwd that is not the host's", async () => {
  const cwd = folder({ "a.ts": "const n: number = 'x';\n" });
  const tsc = await failure(rl.run([binary("node"), TYPESCRIPT[0], "--noEmit", "--lib", "es5", "a.ts"], { cwd }));
  assert.match(tsc.message, new RegExp(`\ncwd: ${cwd}\nstdout:\n {2}a.ts.*TS2322`));
  await rl.run("git init -q", { cwd });
  const commit = rl.run("git -c user.name=t -c user.email=t@localhost commit -m m", { cwd, env: { LC_ALL: "C" } });
  assert.match((await failure(commit)).message, /stdout:\n[^]*nothing added to commit/);
  const { message } = await failure(rl.run(sh("echo out; echo err >&2; exit 1"), { cwd: process.cwd() }));
  assert.match(message, /^.*\ncommand: .*\nstderr:\n {2}err$/);
});

test("an error has the fields that execa's has, and its JSON suits a log", async () => {
  const error = await failure(rl.run(sh("seq 100000; echo why >&2; exit 3", "a b")));
  assertHas(error, { stdout: error.result.stdout, stderr: "why\n", exitCode: 3, signal: null });
  assert.equal(error.command, "sh -c 'seq 100000; echo why >&2; exit 3' sh 'a b'");
  const json = JSON.parse(JSON.stringify(error));
  assertHas(json, {
    name: "CommandFailedError",
    message: error.message,
    status: "exited",
    exitCode: 3,
    stderr: "why\n",
  });
  assert.ok(json.stdout.endsWith("100000\n") && json.stdout.length < 10_000);
  assertHas(Object.assign(error, { exitCode: 4 }), { exitCode: 4 });

  const killed = await failure(rl.run(sh("echo é; kill -INT $$"), { encoding: "bytes" }));
  assertHas(JSON.parse(JSON.stringify(killed)), { signal: "SIGINT", stdout: "é\n" });
  assertHas(killed, { exitCode: null, signal: "SIGINT" });
});

test("logging an error prints a screenful at most", async () => {
  const { stderr } = await exec(hostProgram(`
    const error = await rl.run(["sh", "-c", "seq 1000000; seq 1000000 >&2; exit 1", "x".repeat(50000)]).catch((error) => error);
    console.error(error);
    throw error;`));
  assert.ok(
    stderr.includes("1000000") && stderr.split("\n").length < 100 && stderr.length < 8000,
    stderr.slice(0, 9000),
  );
});
