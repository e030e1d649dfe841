import assert from "node:assert/strict";
import { subprocessTool } from "../../../tool.ts";
import { folder } from "../../support/files.ts";
import { assertHas, nap, sh } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

const tool = subprocessTool();

test("each outcome has its status and exit code", async () => {
  assert.deepEqual(await tool.execute({ command: "echo hi" }), {
    status: "success",
    stdout: "hi\n",
    stderr: "",
    exit_code: 0,
  });
  const cases = [
    [{ command: sh("exit 3") }, "success", 3],
    [{ command: sh("kill -KILL $$") }, "success", 137],
    [{ command: nap().argv, timeout_seconds: 0.05 }, "timeout", null],
    [{ command: "no-such-program" }, "not_found", 127],
    [{ command: "true", cwd: "/no/such" }, "not_found", 127],
    [{ command: "/" }, "runtime_error", null],
    [{ command: "true", shell: false, env: {}, cwd: null, timeout_seconds: "5" }, "success", 0],
  ];
  for (const [input, status, exit_code] of cases) {
    assertHas(await tool.execute(input), { status, exit_code }, JSON.stringify(input));
  }
});

test("bad input never throws, and the model is told what to change", async () => {
  const cases = [
    [undefined, /object with a command/],
    [{}, /command is empty/],
    [{ command: 5 }, /string or an array/],
    [{ command: "a | b" }, /no shell is available/],
    [{ command: "true", shell: true }, /shell is not allowed/],
    [{ command: "true", env: { LD_PRELOAD: "x" } }, /"LD_PRELOAD" is not allowed/],
    [{ command: "true", timeout_seconds: -1 }, /timeout_seconds/],
    [{ command: "true", policy: {} }, /Unknown field "policy": use command, cwd, timeout_seconds/],
  ];
  for (const [input, message] of cases) {
    const output = await tool.execute(input);
    assertHas(output, { status: "runtime_error", exit_code: null });
    assert.match(output.error, message);
  }
  assert.equal((await tool.execute({ command: "true" }, { signal: AbortSignal.abort() })).status, "runtime_error");
});

test("by default the environment is minimal, and the schema offers neither shell nor env", async () => {
  const { stdout } = await tool.execute({ command: "env" });
  const names = stdout.trim().split("\n").map((line) => line.split("=")[0]);
  assert.deepEqual(
    names.filter((name) => !/^(PATH|HOME|USER|LANG|LC_ALL|TZ|TMPDIR|PYTHONUNBUFFERED|RUNLEASH_RUN)$/.test(name)),
    [],
  );
  assert.deepEqual(Object.keys(tool.inputSchema.properties), ["command", "cwd", "timeout_seconds"]);
  assert.equal(tool.inputSchema.properties.timeout_seconds.maximum, 120);
});

test("only the host's options widen it", async () => {
  const cwd = folder({ "sub/x": "" });
  const wide = subprocessTool({ allowShell: true, allowEnv: ["A"], cwd, timeout: "1h", secrets: ["s3cret"] });
  assert.equal(
    (await wide.execute({ command: "echo $A s3cret; pwd", shell: true, env: { A: 1 }, cwd: "sub" })).stdout,
    `1 ***\n${cwd}/sub\n`,
  );
  assert.equal((await wide.execute({ command: "true", env: { B: "1" } })).status, "runtime_error");
  assert.deepEqual(Object.keys(wide.inputSchema.properties.env.properties), ["A"]);
  const capped = subprocessTool({ timeout: 50 });
  assert.equal((await capped.execute({ command: nap().argv, timeout_seconds: 3600 })).status, "timeout");
  assert.equal((await wide.execute({ command: "true" }, { abortSignal: AbortSignal.abort() })).status, "runtime_error");
  assert.match(subprocessTool({ policy: { allow: ["git", "ls"] } }).description, /only these programs: git, ls/);
  assert.throws(() => subprocessTool({ shell: true }), /allowShell/);
  assert.throws(() => subprocessTool({ allowShel: true }), /allowShel/);
});

test("long output keeps both ends as plain text with the gap marked, and a stall is explained", async () => {
  const { stdout, truncated } = await tool.execute({ command: sh("printf '\\033[1mfirst\\033[0m\\n'; seq 100000") });
  assert.match(stdout, new RegExp(`^first\n1\n[^]*\n\\[… ${truncated.stdout} bytes omitted …\\]\n[^]*\n100000\n$`));
  assert.equal(truncated.stdout, 588_895 + 6 - 32 * 1024);
  assert.equal((await tool.execute({ command: sh("read x </dev/tty") })).stall.code, "needs-terminal");
});

test("a secret that colours split is masked, even if it was read with its line ending", async () => {
  const tool = subprocessTool({ secrets: ["s3cret\n"] });
  assert.equal((await tool.execute({ command: ["printf", "a s3\\033[1mcret b"] })).stdout, "a *** b");
  assert.equal((await tool.execute({ command: ["printf", "a s\\bs3\\b3cret b"] })).stdout, "a *** b");
});

const shown = async (script) => (await tool.execute({ command: sh(script) })).stdout;

test("a warning between two long progress bars is kept, however they are redrawn", async () => {
  const bars = {
    "seq -f 'fetch %.0f%%' 20000 | tr '\\n' '\\r'; echo": "fetch 20000%\n",
    "echo; seq -f '\x1b[1A\x1b[2Kstep %.0f' 20000": "step 20000\n",
  };
  for (const [bar, last] of Object.entries(bars)) {
    const output = await tool.execute({ command: sh(`${bar}; echo warning; ${bar}`) });
    assertHas(output, { stdout: `${last}warning\n${last}`, truncated: undefined });
  }
  assert.equal(await shown("printf '10%%\\r50%%\\rdone\\n'"), "done\n");
});

test("rows that end in a lone CR are kept, or counted where there are many", async () => {
  assert.equal(await shown("printf 'name,share\\ra,10%%\\ra,20%%\\r'"), "name,share\na,10%\na,20%");
  assert.match(
    await shown("seq -f row%.0f 5000 | tr '\\n' '\\r'"),
    /^row1\n[^]*row20\n\[… 4959 rows that end in CR omitted …\]\nrow4980\n[^]*row5000$/,
  );
});

test("no NUL reaches the model: binary data gets a notice, and a separator a symbol", async () => {
  for (const source of ["cat /bin/ls", "head -c 9000 /dev/zero", "seq 90000 | gzip"]) {
    const stdout = await shown(`echo before; ${source}; printf '\\nafter\\n'`);
    assert.match(stdout, /^before\n[^]*\[… binary data omitted …\][^]*\nafter\n$/);
    assert.doesNotMatch(stdout.replace(/[\n\t]/g, ""), /\p{Cc}/u);
  }
  assert.equal(await shown("seq 30 | tr '\\n' '\\0'"), Array.from({ length: 30 }, (_, n) => `${n + 1}␀`).join(""));
});

test("text in another encoding, and a line between two binary parts, are no binary data", async () => {
  const foreign = await shown(
    `printf 'Ошибка при открытии файла\\nERROR: why\\nПроверьте права доступа' | iconv -f utf8 -t cp1251`,
  );
  assert.match(foreign, /^[\ufffd ]+\nERROR: why\n[\ufffd ]+$/);
  const between = await shown("head -c 300 /bin/ls; echo; echo 'ERROR: why'; head -c 300 /bin/ls");
  assert.match(between, /omitted …\]\nERROR: why\n.*omitted …\]$/);
});

test("what Python has printed is there when it is stopped", async () => {
  const [sleeper, controller] = [nap(), new AbortController()];
  const command = ["python3", "-c", `import os; print("so far"); os.system("${sleeper}")`];
  const running = tool.execute({ command }, controller);
  await sleeper.started();
  controller.abort();
  assert.equal((await running).stdout, "so far\n");
});

test("a null in env means not given", async () => {
  const input = { command: "printenv FOO", env: { FOO: null } };
  for (const allowEnv of [true, false]) {
    assert.equal((await subprocessTool({ allowEnv, env: { FOO: "ours" } }).execute(input)).stdout, "ours\n");
  }
});

test("the description says what becomes of background jobs", () => {
  assert.match(tool.description, /jobs are stopped when it ends\.$/);
  assert.match(subprocessTool({ leftovers: "stop" }).description, /stopped when it ends, but for daemons/);
  for (const leftovers of ["keep", "adopt"]) assert.match(subprocessTool({ leftovers }).description, /keep running/);
});
