import assert from "node:assert/strict";
import fs from "node:fs";
import { pathToFileURL } from "node:url";
import { createRunner, run, text, which } from "../../../mod.ts";
import { folder, ROOT } from "../../support/files.ts";
import { inHost } from "../../support/hosts.ts";
import { assertHas, sh } from "../../support/processes.ts";
import { isOldDeno, test } from "../../support/test.ts";

const tool = (word) => `#!/bin/sh\necho ${word}\n`;

async function faultOf(command, options) {
  const result = await run(command, { check: false, ...options });
  assertHas(result, { ok: false, status: "start-failed", pid: null, exitCode: null });
  return result.fault;
}

test("the executable is found on the child's PATH, from the child's cwd", async () => {
  const cwd = folder({ "a/tool": "not executable", "b/tool": tool("b"), "tool": tool("here") });
  assert.equal(await text("tool", { cwd, env: { PATH: "a:b" } }), "b");
  assert.equal(await text("./tool", { cwd: pathToFileURL(cwd) }), "here");
  assert.equal(which("tool", { cwd, env: { PATH: "a:b" } }), `${cwd}/b/tool`);
  assert.equal(which("tool", { cwd, env: { PATH: ":a:" } }), null);
  assert.equal(which("no-such-program"), null);
});

test("preferLocal searches node_modules/.bin upwards, for the child's children too", async () => {
  const root = folder({ "node_modules/.bin/seq": tool("local"), "packages/a/file": "" });
  const options = { cwd: `${root}/packages/a`, preferLocal: true };
  assert.equal(await text("seq 1", options), "local");
  assert.equal(await text(sh("seq 1"), options), "local");
  assert.equal(await text("seq 1", { cwd: options.cwd }), "1");
});

test("a start failure names its real cause", async () => {
  const cwd = folder({ "plain": "x", "crlf": "#!/bin/sh\r\necho hi\r\n", "lost": "#!/no/such/sh\n", "dir/x": "" });
  const cases = [
    ["no-such-program", {}, "not-found", /"no-such-program" was not found on PATH/],
    [["git status"], {}, "not-found", /a word of its own/],
    ["cd dir", {}, "not-found", /set cwd/],
    ["esbuild", { cwd: ROOT, env: { PATH: "/no/such" } }, "not-found", /use preferLocal/],
    ["./missing", {}, "not-found", /missing/],
    ["./plain/x", {}, "not-found", /plain/],
    ["true", { inheritEnv: false }, "not-found", /has no PATH/],
    ["true", { cwd: `${cwd}/nowhere` }, "cwd-not-found", /nowhere/],
    ["true", { cwd: `${cwd}/plain` }, "cwd-not-found", /not a folder/],
    ["./plain", {}, "not-executable", /execute permission/],
    ["./dir", {}, "not-executable", /folder/],
    ["./crlf", {}, "bad-interpreter", /carriage return/],
    ["./lost", {}, "bad-interpreter", /\/no\/such\/sh/],
    [["true", "x".repeat(3e6)], {}, "arguments-too-long", /too long/],
    ["true", { stdin: { file: `${cwd}/nothing` } }, "input-failed", /nothing/],
    ["true", { stdout: { file: `${cwd}/no/such` } }, "output-failed", /no\/such/],
  ];
  await run("true");
  for (const [command, options, code, message] of cases) {
    const fault = await faultOf(command, { cwd, ...options });
    assert.equal(fault.code, code, fault.message);
    assert.match(fault.message, message);
  }
});

test("an executable text file with no shebang runs under sh", async () => {
  const cwd = folder({ bare: 'echo "bare $1"' });
  fs.chmodSync(`${cwd}/bare`, 0o755);
  for (let round = 0; round < 2; round++) assert.equal(await text("./bare x", { cwd }), "bare x");
});

test("env is laid over the host's current variables", async () => {
  process.env.RUNLEASH_TEST_FOO = "host";
  try {
    const foo = (options, runner = { text }) =>
      runner.text(["/bin/sh", "-c", 'echo "${RUNLEASH_TEST_FOO-unset}"'], options);
    assert.equal(await foo(), "host");
    assert.equal(await foo({ env: { RUNLEASH_TEST_FOO: "" } }), "");
    assert.equal(await foo({ env: { RUNLEASH_TEST_FOO: undefined } }), "unset");
    assert.equal(await foo({ env: { RUNLEASH_TEST_FOO: null } }), "unset");
    assert.equal(await foo({ inheritEnv: ["HOME"] }), "unset");
    assert.equal(await foo({ inheritEnv: ["RUNLEASH_TEST_FOO", "NO_SUCH_NAME"] }), "host");
    assert.equal(await foo({ env: { OTHER: "x" } }, createRunner({ env: { RUNLEASH_TEST_FOO: "runner" } })), "runner");
  } finally {
    delete process.env.RUNLEASH_TEST_FOO;
  }
  for (let round = 0; round < 2; round++) {
    assert.equal(await text("/usr/bin/env", { inheritEnv: false, env: { "a.b": "c=d" }, stderr: "stdout" }), "a.b=c=d");
  }
});

test("shell runs a string in sh, or in the shell that is named", async () => {
  assert.equal(await text("echo a | tr a b", { shell: true }), "b");
  assert.equal(await text("echo {a,b}", { shell: "bash" }), "a b");
});

test(
  "a host whose own folder is gone gets cwd-not-found, and can still run elsewhere",
  { skip: isOldDeno },
  async () => {
    const gone = folder();
    const answers = await inHost(`
    process.chdir(${JSON.stringify(gone)});
    fs.rmdirSync(${JSON.stringify(gone)});
    say([(await rl.run("true", { check: false })).fault.code, await rl.text("pwd", { cwd: "/", policy: { allow: ["pwd"] } })]);`);
    assert.deepEqual(answers, ["cwd-not-found", "/"]);
  },
);

test("a large host, which may spawn another way, gets the same sessions and start failures", async () => {
  const cwd = folder();
  fs.symlinkSync("/bin/sh", `${cwd}/interpreter`);
  fs.writeFileSync(`${cwd}/tool`, `#!${cwd}/interpreter\nps -o sid= -p $$`, { mode: 0o755 });
  const answers = await inHost(
    `
    globalThis.ballast = Array.from({ length: 6 }, () => new Uint8Array(2 ** 26).fill(1));
    const answers = new Set();
    for (let round = 0; round < 15; round++) {
      const { pid, stdout } = await rl.run("./tool");
      answers.add(pid === Number(stdout)).add((await (await rl.start("sleep 30")).stop()).signal);
    }
    fs.rmSync("interpreter");
    say([...answers, (await rl.run("./tool", { check: false })).fault.code]);`,
    { cwd },
  );
  assert.deepEqual(answers, [true, "SIGTERM", "bad-interpreter"]);
});
