import assert from "node:assert/strict";
import { folder, read } from "../../../support/files.ts";
import { assertHas } from "../../../support/processes.ts";
import { newShell } from "../../../support/shells.ts";
import { test } from "../../../support/test.ts";

const ON_TERMINAL = { terminal: true, wait_seconds: 600 };

test("a pager gives its masked screen, and none of its drawing stays in the lines", async () => {
  const page = Array.from({ length: 200 }, (_, n) => `line ${n + 1} s3cret\n`).join("");
  await using shell = newShell({ cwd: folder({ page }), secrets: ["s3cret"] });
  const job = await shell.run("echo before; less page; echo after", ON_TERMINAL);
  const first = await shell.until(job, /line 39 \*\*\*\npage$/);
  assert.match(first.output, /^before\n(line 1 \*\*\*\n|$)/);
  assert.match(first.hint, /its screen.*poll_job/);
  await shell.until(job, /line 200 \*\*\*\n\(END\)$/, "G");
  assert.match((await shell.poll(job, { wait_seconds: 0 })).output, /^line 162 /);
  assertHas(await shell.until(job, null, "q"), { exit_code: 0 });
  assertHas(await shell.until(await shell.run("echo a; less +q page; echo b", ON_TERMINAL)), { output: "a\nb\n" });
});

test("top draws on the main screen, and gives only its latest drawing", async () => {
  await using shell = newShell();
  const job = await shell.run("top -d 0.05", { terminal: true, wait_seconds: 0 });
  await shell.until(job, /PID USER/);
  assert.equal((await shell.poll(job, { wait_seconds: 0.5 })).output.match(/PID USER/g).length, 1);
});

test("lines from before a program took the main screen, or that have scrolled off it, are not lost", async () => {
  await using shell = newShell();
  for (const script of ["seq 100; printf '\\033[H'", "printf '\\033[H'; seq 100"]) {
    const { output } = await shell.until(await shell.run(`${script}; printf 'db> '; read a`, ON_TERMINAL), /db>/);
    assert.match(output, /^1\n2\n.*\n100\n/s);
  }
  const first = await shell.until(await shell.run("top -d 40", { terminal: true, wait_seconds: 0 }), /PID USER/);
  assert.match(first.hint, /its screen/);
});

test("a secret that a pager wraps is masked", async () => {
  await using shell = newShell({
    secrets: ["hunter2token"],
    cwd: folder({ page: `${"0".repeat(115)} hunter2token\n` }),
  });
  assert.match((await shell.until(await shell.run("less page", ON_TERMINAL), /END/)).output, /^0+ \*\*\*$/m);
});

test("a command that logs through tee ends, with its output", async () => {
  await using shell = newShell();
  const answer = await shell.until(await shell.run("exec > >(tee log) 2>&1; echo hello", ON_TERMINAL));
  assertHas(answer, { status: "success", output: "hello\n" });
});

test("an editor on pipes is named, with the way out", async () => {
  await using shell = newShell();
  const job = await shell.run("vim -u NONE notes", { wait_seconds: 600 });
  assertHas(job, { status: "running", prompt: undefined });
  assert.equal(job.stall.code, "editor-or-pager");
  assert.match(job.hint, /stop_job.*terminal: true/);
  assert.equal((await shell.stop(job)).status, "stopped");
  assert.match((await shell.run("read x </dev/tty")).hint, /terminal: true/);
});

for (const name of ["bash", "dash"]) {
  test(`under ${name}, a REPL outlives Ctrl-C`, async () => {
    await using shell = newShell({ shell: name });
    const job = await shell.run("python3 -q", ON_TERMINAL);
    assertHas(job.prompt, { text: ">>>" });
    await shell.until(job, /^asleep$/m, "import time; print('asleep'); time.sleep(40)\n");
    await shell.until(job, /KeyboardInterrupt\n>>> $/, "\x03");
    assert.match((await shell.until(job, /\n>>> $/, "6 * 7\n")).output, /^6 \* 7\n42\n>>> $/);
  });
}

test("a terminal's own variables do not last, and the host can choose its size or allow none", async () => {
  await using shell = newShell({ terminal: { columns: 50 } });
  assert.equal((await shell.run("echo $TERM; stty size; export A=1", ON_TERMINAL)).output, "xterm-256color\n40 50\n");
  assert.equal((await shell.run("printenv TERM A >seen")).output + read(`${shell.cwd}/seen`), "1\n");
  await using without = newShell({ terminal: false });
  assert.deepEqual(Object.keys(without.tools.run_shell.inputSchema.properties), ["command", "wait_seconds"]);
  assert.match((await without.run("true", ON_TERMINAL)).error, /terminal is not allowed/);
});
