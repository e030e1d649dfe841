import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { exists, read } from "../../../support/files.ts";
import { assertHas, isAlive, nap, until } from "../../../support/processes.ts";
import { newShell } from "../../../support/shells.ts";
import { test, withProc } from "../../../support/test.ts";

const NOW = { wait_seconds: 0 };

test("a long command goes on as a job, each poll gives what is new, and its end can be asked for again", async () => {
  await using shell = newShell();
  const job = await shell.run("echo one; read a; echo two $a >&2; read b; echo three; exit 7", NOW);
  assertHas(job, { status: "running", exit_code: null });
  assert.match(job.hint, /poll_job.*stop_job/);
  assert.equal((await shell.until(job, /one\n/)).output, "one\n");
  assertHas(await shell.poll(job, NOW), { status: "running", output: "" });
  assertHas(await shell.poll(job, { input: "x\r\n", wait_seconds: 600 }), { status: "running", output: "two x\n" });
  assert.match((await shell.poll(job, { input: 5, ...NOW })).hint, /no Enter/);
  assertHas(await shell.until(job, null, "\n"), { status: "success", output: "three\n", exit_code: 7 });
  const ended = { status: "success", output: "", exit_code: 7, job_id: job.job_id };
  assert.deepEqual([await shell.poll(job), await shell.stop(job)], [ended, ended]);
  assert.match((await shell.poll(job, { input: "late\n" })).error, /not delivered: The job has ended/);
});

test("a job that keeps logging does not end a poll at each line", async () => {
  await using shell = newShell();
  let answer = await shell.run("for n in $(seq 12); do echo $n; sleep 0.35; done", NOW);
  let [polls, output] = [0, answer.output];
  for (; answer.status === "running"; polls++) output += (answer = await shell.poll(answer)).output;
  assert.equal(output, "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n");
  assert.ok(polls <= 6, `${polls} polls`);
});

test("a REPL that stays silent on pipes is sent to a terminal", async () => {
  await using shell = newShell();
  const job = await shell.run("python3", NOW);
  assert.doesNotMatch(job.hint, /terminal/);
  assert.match((await shell.poll(job, { input: "print(1)\n", ...NOW })).hint, /terminal: true/);
});

test("input as models send it works like the clean form, and the rest gets advice", async () => {
  await using shell = newShell();
  for (
    const input of [{ wait_seconds: "5" }, { wait_seconds: "5S", terminal: "false" }, {
      wait_seconds: null,
      terminal: null,
    }]
  ) {
    assert.deepEqual(await shell.run("echo hi", input), { status: "success", output: "hi\n", exit_code: 0 });
  }
  const { run_shell, poll_job, stop_job } = shell.tools;
  const job = await shell.run(`${nap()}`, NOW);
  const cases = [
    [run_shell, undefined, "runtime_error", /object with a command/],
    [run_shell, { command: " " }, "runtime_error", /command is empty/],
    [run_shell, { command: ["ls"] }, "runtime_error", /command must be a string/],
    [run_shell, { command: "a\0b" }, "runtime_error", /NUL/],
    [run_shell, { command: "ls", wait_seconds: -1 }, "runtime_error", /wait_seconds must be a number of seconds/],
    [run_shell, { command: "ls", cwd: "/" }, "runtime_error", /"cwd": use command, terminal, wait_seconds/],
    [poll_job, { job_id: 1 }, "not_found", new RegExp(`no job "1".*Running now: ${job.job_id} \\(sleep`)],
    [stop_job, { job_id: "__proto__" }, "not_found", /no job/],
    [stop_job, {}, "runtime_error", /Running now/],
    [poll_job, { job_id: job.job_id, input: "x".repeat(2 ** 20 + 1) }, "running", /No more than 1 MiB/],
  ];
  for (const [tool, input, status, message] of cases) {
    const answer = await tool.execute(input);
    assert.equal(answer.status, status);
    assert.match(answer.error, message);
  }
});

for (const terminal of [false, true]) {
  const where = terminal ? "on a terminal" : "on pipes";

  test(`${where}, Ctrl-C, Ctrl-D and stop_job end a job`, async () => {
    await using shell = newShell();
    for (const key of ["\x03", "^C", "\\u0003"]) {
      const sleeper = nap();
      const job = await shell.run(`${sleeper}; echo went on`, { terminal, ...NOW });
      await sleeper.started();
      const answer = await shell.until(job, null, key);
      assert.deepEqual([answer.exit_code, answer.output.includes("went on")], [130, false]);
    }
    const counted = await shell.until(await shell.run("wc -l", { terminal, ...NOW }), null, "a\nb\n\x04");
    assert.match(counted.output, /^2\n$/m);
    const sleeper = nap();
    const job = await shell.run(`${sleeper} & ${sleeper}`, { terminal, ...NOW });
    await sleeper.started(2);
    assertHas(await shell.stop(job), { status: "stopped", exit_code: null, error: undefined });
    sleeper.assertGone();
  });

  test(`${where}, a command at a prompt does not wait out its time`, async () => {
    await using shell = newShell();
    const prompts = { "Continue? [y/N] ": "confirm", "Password: ": "password", "db=> ": "text", "Your pet: ": "text" };
    await Promise.all(
      Object.entries(prompts).map(async ([text, type]) => {
        const job = await shell.run(`printf '${text}'; read a; echo got $a`, { terminal, wait_seconds: 600 });
        assertHas(job, { status: "running", output: text });
        assertHas(job.prompt, { type, text: text.trim() });
        assert.match(job.hint, /poll_job/);
        assert.match((await shell.until(job, null, "y\n")).output, /got y\n$/);
      }),
    );
  });

  test(`${where}, a server in the background lives until the shell is closed`, async () => {
    const [shell, sleeper] = [newShell(), nap()];
    const answer = await shell.run(`cd /usr; ${sleeper} & echo $!`, { terminal, wait_seconds: 600 });
    await sleeper.started();
    if (terminal) assert.match(answer.hint, /ended with code 0.*poll_job/);
    else assertHas(answer, { status: "success", exit_code: 0 });
    if (!terminal) assert.deepEqual(answer.background.map(({ pid }) => pid), [Number(answer.output)]);
    assert.equal((await shell.run("pwd")).output, "/usr\n");
    assert.ok(isAlive(Number(answer.output)));
    await shell.close();
    sleeper.assertGone();
  });
}

test("progress is not taken for a prompt, and a guess does not keep a model from waiting", async () => {
  await using shell = newShell();
  for (const text of ["test_a[1] ", "[###   ] ", "Compiling (release) ", "<html></html>", "50% "]) {
    assertHas(await shell.run(`printf %s '${text}'; sleep 0.4`), { status: "success", output: text });
  }
  const job = await shell.run("printf 'Building: '; until [ -e go ]; do sleep 0.01; done; sleep 0.1; exit 3");
  const polling = shell.poll(job, { wait_seconds: 600 });
  await shell.run("touch go");
  assert.equal((await polling).exit_code, 3);
});

test("an abort stops the command of run_shell, but neither a job nor its output", async () => {
  await using shell = newShell();
  const [sleeper, first, second] = [nap(), new AbortController(), new AbortController()];
  const job = await shell.run("read a; echo $a; touch said; read b", NOW, first);
  const running = shell.run(`cd /; ${sleeper}`, {}, { abortSignal: first.signal });
  await sleeper.started();
  first.abort();
  assertHas(await running, { status: "stopped", error: "The call was cancelled, so its command was stopped" });
  sleeper.assertGone();
  assert.match((await shell.run("touch ran", {}, first)).error, /nothing was run/);

  const polling = shell.poll(job, { input: "kept\n" }, second);
  second.abort();
  assertHas(await polling, { status: "running", output: "" });
  await shell.until({ ...job, output: "" }, /^kept\n$/);
  assert.deepEqual(await until(() => exists(`${shell.cwd}/said`) && fs.readdirSync(shell.cwd)), ["said"]);
});

test("jobs are bounded in number and in time, and more calls than that wait their turn", async () => {
  await using shell = newShell({ maxJobs: 3 });
  const echoes = await Promise.all(Array.from({ length: 12 }, (_, n) => shell.run(`echo ${n}`)));
  assert.deepEqual(echoes.map(({ output }) => Number(output)), Array.from({ length: 12 }, (_, n) => n));
  const answers = await Promise.all(Array.from({ length: 5 }, () => shell.run(`${nap()}`, NOW)));
  assert.deepEqual(answers.map(({ status }) => status === "running"), [true, true, true, false, false]);
  assert.match(answers[4].error, new RegExp(`only 3 jobs. End one with stop_job.*${answers[0].job_id}`));
  await shell.stop(answers[0]);
  assert.equal((await shell.run("true")).exit_code, 0);

  await using brief = newShell({ timeout: 200 });
  const ended = await brief.until(await brief.run(`${nap()}`, NOW));
  assertHas(ended, { status: "timeout", exit_code: null });
  assert.match(ended.error, /200 ms/);
});

test("close ends calls that are under way, removes the logs and refuses later calls", async () => {
  const [shell, sleeper] = [newShell({ outputLimit: 10 }), nap()];
  const { log_file } = await shell.run("seq 100");
  const running = shell.run(`${sleeper}`);
  await sleeper.started();
  const starting = shell.run(`${sleeper}`);
  await Promise.all([shell.close(), shell.close()]);
  sleeper.assertGone();
  assert.equal((await running).status, "stopped");
  assert.notEqual((await starting).status, "running");
  assert.match((await shell.run("true")).error, /closed/);
  assert.equal(exists(path.dirname(log_file)), false);
});

test("a daemon is adopted too", withProc, async () => {
  const [shell, sleeper] = [newShell(), nap()];
  await shell.run(`setsid -f env -i ${sleeper} >/dev/null 2>&1`);
  await sleeper.started();
  await shell.close();
  sleeper.assertGone();
});

test("long output keeps both ends, and its log has all of it: masked, plain and private", async () => {
  await using shell = newShell({ secrets: ["s3cret"] });
  const answer = await shell.run("printf 's3\\033[1mcret s\\bs3\\b3cret\\n'; seq 100000 >&2; echo s3cret");
  const whole = `*** ***\n${Array.from({ length: 100_000 }, (_, n) => `${n + 1}\n`).join("")}***\n`;
  assert.equal(answer.truncated, whole.length - 32 * 1024);
  assert.equal(
    answer.output,
    `${whole.slice(0, 16384)}\n[… ${answer.truncated} bytes omitted …]\n${whole.slice(-16384)}`,
  );
  assert.match(answer.hint, /log_file/);
  assert.equal(read(answer.log_file), whole);
  const modes = [answer.log_file, path.dirname(answer.log_file)].map((file) => fs.statSync(file).mode & 0o777);
  assert.deepEqual(modes, [0o600, 0o700]);
  assert.match((await shell.run("echo a; cat /bin/ls | head -c 9000; echo")).output, /^a\n.*binary data omitted/s);
});

test("a full log keeps both ends and counts the rest, and old logs make room for new ones", async () => {
  await using shell = newShell({ logLimit: "64KiB", outputLimit: 100 });
  const { log_file } = await shell.run("seq 1000000");
  const [, head, omitted, tail] = /^(1\n2\n.*)\n\[… (\d+) bytes omitted …\]\n(.*\n1000000\n)$/s.exec(read(log_file));
  assert.equal(head.length + Number(omitted) + tail.length, 6_888_896);
  assert.ok(head.length === 32 * 1024 && tail.length > 16_000 && fs.statSync(log_file).size <= 64 * 1024);

  const home = path.dirname(log_file);
  const sizes = () => fs.readdirSync(home).map((name) => fs.statSync(`${home}/${name}`).size);
  for (let count = 0; count < 6; count++) assert.ok(exists((await shell.run("seq 10000")).log_file));
  assert.ok(sizes().reduce((sum, size) => sum + size) <= 128 * 1024);
  for (let count = 0; count < 70; count++) await shell.run("seq 50");
  await until(() => sizes().length === 64);
});

test("a command that removes our temporary folder does no lasting harm", async () => {
  await using shell = newShell({ outputLimit: 200 });
  const home = path.dirname((await shell.run("seq 100")).log_file);
  assert.match(home, /runleash-shell-\w+$/);
  assertHas(await shell.run(`rm -r ${home}; echo gone`), { output: "gone\n", exit_code: 0 });
  assert.match(read((await shell.run("cd /usr; seq 100")).log_file), /^1\n.*100\n$/s);
  assert.equal((await shell.run("pwd")).output, "/usr\n");
});
