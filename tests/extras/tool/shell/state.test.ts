import assert from "node:assert/strict";
import fs from "node:fs";
import { shellQuote } from "../../../../mod.ts";
import { shellTools } from "../../../../tool.ts";
import { exists, folder, read } from "../../../support/files.ts";
import { isRoot } from "../../../support/hosts.ts";
import { assertHas, nap, until } from "../../../support/processes.ts";
import { random } from "../../../support/random.ts";
import { newShell } from "../../../support/shells.ts";
import { isOldBun, test } from "../../../support/test.ts";

const ENDINGS = [
  ["true", "", 0],
  ["exit 3", "", 3],
  ["false; exit", "", 1],
  ["exec echo replaced", "replaced\n", 0],
  ["false || exec sh -c 'exit 4'", "", 4],
  ["exec >/dev/null 2>&1; echo hidden", "", 0],
  ["set -eu; false; echo not reached", "", 1],
  ["set -C; IFS=0; PATH=/nowhere/$PATH; sh -c 'exit 10'", "", 10],
  ["trap 'echo bye $?' EXIT; false", "bye 1\n", 1],
  ["trap 'echo bye' EXIT; (exit 5); exit $?", "bye\n", 5],
  ["pwd() { :; }; printf() { :; }; (cd /; exec true); (exit 2)", "", 2],
  ["echo 'a # b' # a comment", "a # b\n", 0],
  ["cat <<'EOF'\n$HOME 'it' \"is\" `text`\nEOF", "$HOME 'it' \"is\" `text`\n", 0],
];

for (const shell of ["bash", "dash", "zsh", "mksh"]) {
  test(`in ${shell}, the directory and the variables hold however a command ends`, async () => {
    await using own = newShell({ shell });
    for (const [index, [ending, output, exit_code]] of ENDINGS.entries()) {
      const name = `it's ${index}`;
      const answer = await own.run(`mkdir "${name}" && cd "${name}"; export STEP="${name}\n=é"; ${ending}`);
      assert.deepEqual(answer, { status: "success", output, exit_code }, ending);
      assert.equal((await own.run(`echo "\${PWD##*/}" "$STEP"; cd ..`)).output, `${name} ${name}\n=é\n`, ending);
    }
  });
}

test("unset holds, what is not exported does not, and a link keeps its name", async () => {
  await using shell = newShell({ env: { GIVEN: "1" }, cwd: folder({ "real/x": "", "venv": "export ACTIVE=yes" }) });
  await shell.run("ln -s real link; source venv; unset GIVEN; LOCAL=1; cd link");
  const { output } = await shell.run('echo "${GIVEN-none} ${LOCAL-none} $ACTIVE $SHLVL"; pwd; cd -');
  assert.equal(output, `none none yes 2\n${shell.cwd}/link\n${shell.cwd}\n`);
  await shell.run("export PATH=/nowhere");
  assertHas(await shell.run("ls"), { status: "success", exit_code: 127 });
  await shell.run("export PATH=/usr/bin:/bin");
  assert.equal((await shell.run("ls real")).output, "x\n");
});

test("any text holds as a value, in each locale and mode, but not one that no command could start with", async () => {
  const { text } = random(18);
  const pieces = [..."\"'$`\\\n\r\t\x01\x1b\x7f é€😀=!", "\ndeclare -x B=", "$'", "\\101"];
  for (const before of ["", "export LC_ALL=C", "set -o posix"]) {
    await using shell = newShell();
    const values = Array.from({ length: 40 }, () => text(8, pieces));
    const exports = values.map((value, n) => `export V${n}=${shellQuote(value)}`).join("\n");
    await shell.run(`${before}\n${exports}\ndeclare -ax LIST=(a b); declare -irx COUNT=5; export EMPTY= UNSET`);
    assert.match((await shell.run("export HUGE=$(seq 50000)")).hint, /as before/);
    await shell.run("env -0 >seen");
    const seen = new Map(read(`${shell.cwd}/seen`).split("\0").map((entry) => entry.split(/=(.*)/s)));
    const names = [...values.map((_, n) => `V${n}`), "COUNT", "EMPTY", "LIST", "UNSET", "B"];
    assert.deepEqual(names.map((name) => seen.get(name)), [...values, "5", "", undefined, undefined, undefined]);
  }
});

test("nothing of our own shows: not in variables, arguments, messages, traces or searches", async () => {
  const traces = [];
  await using shell = newShell({ tracer: (trace) => traces.push(trace), secrets: ["s3cret"] });
  const names = (await shell.run("env | cut -d= -f1 # s3cret")).output.trim().split("\n");
  const usual = /^(PATH|HOME|USER|LANG|LC_ALL|TZ|TMPDIR|PYTHONUNBUFFERED|(GIT_)?PAGER|RUNLEASH_RUN|PWD|SHLVL|_)$/;
  assert.deepEqual(names.filter((name) => !usual.test(name)), []);
  assert.deepEqual(traces.map(({ command }) => command.slice(1)), [["-c", "env | cut -d= -f1 # ***"]]);
  assert.doesNotMatch(JSON.stringify(traces[0].env), /s3cret|__runleash/);
  const cases = [
    ["echo $? $# $1", /^0 0\n$/],
    ["true\nno-such-program", /^\S*bash: line 2: no-such-program: command not found\n$/],
    ["set -x; echo hi", /^\++ echo hi\nhi\n$/],
    ["set -x; trap : EXIT; exit 1", /^\++ trap : EXIT\n\++ exit 1\n\++ :\n$/],
    ["set -v\necho hi", /^echo hi\nhi\n$/],
    ["export SHELLOPTS; set -x", /^$/],
    ["trap 'echo failed' ERR; false", /^failed\n$/],
    ["cat <<EOF\nnever closed", /^.*here-document.*\nnever closed\n$/],
    ["echo 'open", /^.*unexpected EOF.*\n$/],
    [`pgrep -f only-in-this-command-${process.pid}; echo $?`, /^1\n$/],
  ];
  for (const [command, expected] of cases) assert.match((await shell.run(command)).output, expected);
});

test("a here-document of 1 MiB is written whole", async () => {
  await using shell = newShell();
  const text = "it's $text `x` \\ é\n".repeat(55_000);
  assertHas(await shell.run(`cat >big <<'EOF'\n${text}EOF\nexport DONE=1`), { output: "", hint: undefined });
  assert.equal(read(`${shell.cwd}/big`), text);
  assert.equal((await shell.run("echo $DONE")).output, "1\n");
});

test("a directory that is gone is left, and no command runs elsewhere unannounced", async () => {
  await using shell = newShell({ cwd: folder({ "precious": "" }) });
  assert.match((await shell.run("mkdir a; cd a; rmdir ../a")).hint, /\/a" is gone, so the shell is now in/);
  await shell.run("mkdir b; cd b");
  fs.rmdirSync(`${shell.cwd}/b`);
  for (const answer of await Promise.all([shell.run("rm -f precious"), shell.run("rm -f precious")])) {
    assertHas(answer, { status: "not_found", exit_code: null });
    assert.match(answer.hint, /^Nothing was run.*now in .* Send the command again/);
  }
  assert.equal((await shell.run("ls")).output, "precious\n");
  assert.match((await shell.run('rm -r "$PWD"')).hint, /is gone/);
  assert.equal((await shell.run("pwd")).output, `${shell.cwd.replace(/\/\d+$/, "")}\n`);
});

test("a directory that the policy refuses does not trap the shell", async () => {
  const cwd = folder();
  await using shell = newShell({ cwd, policy: { allow: ["/bin/sh"], cwdRoots: [cwd] } });
  await shell.run("cd /");
  assert.match((await shell.run("pwd")).hint, /cannot be used, so the shell is now in/);
  assert.equal((await shell.run("pwd")).output, `${cwd}\n`);
  await using refused = newShell({ policy: { allow: ["git"] } });
  assert.match((await refused.run("true")).error, /does not allow a shell/);
});

test("calls that overlap keep each other's changes, and a job or a subshell changes nothing", async () => {
  await using shell = newShell({ cwd: folder({ "sub/x": "" }) });
  const slow = shell.run("touch started; export SLOW=1; until [ -e go ]; do sleep 0.01; done");
  await until(() => exists(`${shell.cwd}/started`));
  await shell.run("cd sub; export QUICK=1");
  await shell.run("touch ../go");
  await slow;
  const job = await shell.run("cd /; export QUICK=2; read line", { wait_seconds: 0 });
  assert.match((await shell.until(job, null, "\n")).hint, /do not hold/);
  const sleeper = nap();
  await shell.run(`(cd /; exec ${sleeper}) & until [ "$(ps -o comm= -p $!)" = sleep ]; do :; done; exec true`);
  assert.equal((await shell.run("echo $SLOW $QUICK $PWD")).output, `1 1 ${shell.cwd}/sub\n`);
});

test("a shell that could not report says so", async () => {
  await using shell = newShell();
  const answer = await shell.run("cd /; kill -KILL $$");
  assertHas(answer, { status: "success", exit_code: 137 });
  assert.match(answer.hint, /as before this command/);
  assert.match((await shell.run("trap : EXIT; cd /usr; exec 3>/dev/null; set -e; cd /; false")).hint, /as before/);
  assert.equal((await shell.run("pwd")).output, `${shell.cwd}\n`);
});

test("preferLocal does not make PATH grow", async () => {
  await using shell = newShell({ preferLocal: true });
  await shell.run("true");
  assert.equal((await shell.run("echo $PATH")).output, (await shell.run("echo $PATH")).output);
});

test("commands of another user keep their state and can read their log", { skip: !isRoot || isOldBun }, async () => {
  await using shell = newShell({ uid: 65534, gid: 65534, outputLimit: 100 });
  const { log_file } = await shell.run("cd /usr; seq 1000");
  assert.equal((await shell.run(`id -u; pwd; wc -l <${log_file}`)).output, "65534\n/usr\n1000\n");
});

test("a host's wrong options are refused at once", () => {
  const cases = [
    [{ stdout: "inherit" }, /takes no stdout/],
    [{ overflow: "kill" }, /overflow/],
    [{ maxJobs: 0 }, /maxJobs/],
    [{ logLimit: 10 }, /logLimit must be at least/],
    [{ encoding: "bytes" }, /text encoding/],
    [{ timeOut: 1 }, /did you mean timeout/],
    [{ backend: { spawn() {} } }, /on this machine/],
  ];
  for (const [options, message] of cases) assert.throws(() => shellTools(options), message);
});
