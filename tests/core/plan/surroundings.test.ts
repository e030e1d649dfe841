// The directory, variables and identity that a child starts with.
import assert from "node:assert/strict";
import fs from "node:fs";
import { commandTracer, createRunner, pipeline, run, runSync, start, startDetached, text } from "../../../mod.ts";
import { fakeBackend } from "../../support/fakes.ts";
import { folder, newPath, read } from "../../support/files.ts";
import { hostProgram, inHost, isRoot, said } from "../../support/hosts.ts";
import { assertHas, nap, sh, until } from "../../support/processes.ts";
import { hasProc, isDenoWithoutProc, isOldBun, test, TREE, withProc } from "../../support/test.ts";

const WITH_AND_WITHOUT_MARK = [{}, { timeout: "20s" }];

test("PWD is the child's own directory, unless env says otherwise", async () => {
  const cwd = folder({ Makefile: "all:\n\t@echo $(PWD)\n" });
  for (const options of WITH_AND_WITHOUT_MARK) {
    assert.equal(await text("make -s", { ...options, cwd }), cwd);
    assert.equal(await text("printenv PWD", { ...options, cwd, env: { PWD: "/else" } }), "/else");
    assert.equal(await text("/usr/bin/env", { ...options, cwd, inheritEnv: false }), "");
  }
});

test("the host's PWD is passed on while it leads to the host's directory, and corrected once it does not", async () => {
  const [real, link] = [folder(), newPath()];
  fs.symlinkSync(real, link);
  const body =
    `const before = await rl.text("printenv PWD"); process.chdir("/usr"); say([before, await rl.text("printenv PWD")])`;
  assert.deepEqual(await inHost(body, { cwd: link, env: { ...process.env, PWD: link } }), [link, "/usr"]);
});

test("runs follow the host's directory when it is renamed, and another takes its name", async () => {
  const cwd = folder({ "sub/f": "" });
  const seen = await inHost(
    `await rl.run("true"); const old = process.cwd();
    fs.renameSync(old, old + "-moved"); fs.mkdirSync(old);
    await rl.run("echo", { stdout: { file: "log" } });
    say([await rl.text("pwd"), rl.textSync("pwd", { cwd: "sub" }), await rl.text("printenv PWD"), fs.readdirSync(old)]);`,
    { cwd, env: { ...process.env, PWD: cwd } },
  );
  assert.deepEqual(seen, [`${cwd}-moved`, `${cwd}-moved/sub`, `${cwd}-moved`, []]);
});

test(
  "a variable that is not UTF-8 reaches the child byte for byte, unless it is replaced or not inherited",
  withProc,
  async () => {
    const host = hostProgram(`
    const odd = ({ stdout }) => stdout.split("\\n").filter((line) => /^ODD|RAW/.test(line)).sort();
    const options = [{}, { timeout: "20s" }, { inheritEnv: ["PATH", "ODD"] }, { env: { ODD: "new" } }, { inheritEnv: ["PATH"] }];
    const seen = [odd(rl.runSync("env", { encoding: "latin1" }))];
    for (const each of options) seen.push(odd(await rl.run("env", { ...each, encoding: "latin1" })));
    say(seen);`);
    const [value, name] = ["ODD=caf\xe9", "ODD\xe9=1"];
    assert.deepEqual(
      await said(sh(`exec env "$(printf 'ODD=caf\\351')" "$(printf 'ODD\\351=1')" "$@"`, ...host)),
      [[value, name], [value, name], [value, name], [value], ["ODD=new", name], []],
    );
  },
);

test("argv0 is the name that the program sees, on every call", async () => {
  const [command, argv0] = ["head -z -n 1 /proc/self/cmdline", "-my name"];
  for (const options of WITH_AND_WITHOUT_MARK) {
    assertHas(await run(command, { ...options, argv0 }), { stdout: `${argv0}\0`, containment: TREE });
    assert.equal((await run("no-such-program", { ...options, argv0, check: false })).fault.code, "not-found");
  }
  assert.equal(runSync(command, { argv0 }).stdout, `${argv0}\0`);
  assert.equal((await pipeline([{ command, argv0 }, "cat"])).stdout, `${argv0}\0`);
});

test("argv0 cannot get past a policy, since a program may act by its name", async () => {
  const statusOf = async (policy) => (await run("true", { argv0: "sh", policy, check: false })).status;
  assert.equal(await statusOf({ allow: ["true"] }), "blocked");
  assert.equal(await statusOf({ block: ["sh"] }), "blocked");
  assert.equal(await statusOf({ allow: ["true", "sh"] }), "exited");
  assert.equal(await statusOf(({ argv0 }) => argv0 === undefined), "blocked");
});

const NOBODY = { uid: 65534, gid: 65534, cwd: "/" };

test("uid and gid hold on every call, leave none of root's groups, and the tree is still stopped", {
  skip: !isRoot || isOldBun,
}, async () => {
  const ids = sh("echo $(id -u) $(id -G)");
  for (const options of [...WITH_AND_WITHOUT_MARK, { stderr: "stdout" }]) {
    assert.equal(await text(ids, { ...options, ...NOBODY }), "65534 65534");
  }
  assert.equal(runSync(ids, NOBODY).stdout, "65534 65534\n");
  const file = newPath();
  await startDetached(ids, { ...NOBODY, stdout: { file } });
  await until(() => read(file) === "65534 65534\n");

  const sleeper = nap();
  const child = await start(sh(`setsid -f ${hasProc ? "env -i" : ""} /bin/${sleeper}; ${sleeper}`), NOBODY);
  await sleeper.started(2);
  assert.equal((await child.stop()).containment, TREE);
  sleeper.assertGone();

  const program = newPath();
  fs.copyFileSync("/bin/true", program);
  fs.chmodSync(program, 0o700);
  for (const options of isDenoWithoutProc ? [] : WITH_AND_WITHOUT_MARK) {
    assert.equal((await run([program], { ...options, ...NOBODY, check: false })).fault.code, "not-executable");
  }
});

test("a host that may not change its user is told so", { skip: isOldBun }, async () => {
  const host = hostProgram(`
    say([(await rl.run("true", { uid: 1, check: false })).fault, (await rl.run("true", { uid: 1, timeout: "20s", check: false })).fault])`);
  for (const fault of await said(isRoot ? ["setpriv", "--bounding-set=-setuid", ...host] : host)) {
    assert.equal(fault.code, "permission-denied");
    assert.match(fault.message, /Only root/);
  }
});

test("a backend that does not declare uid is not left to ignore it, and a trace names it", async () => {
  const { fault } = await createRunner({ backend: fakeBackend() }).run("a", { uid: 1, check: false });
  assert.match(fault.message, /uid cannot be served/);
  const lines = [];
  const tracer = commandTracer((line) => lines.push(line), { env: "changed" });
  await run("true", { cwd: "/", argv0: "a\nb", uid: isOldBun ? undefined : process.getuid(), tracer });
  assert.deepEqual(lines, [`(cd / && exec true) # argv0: a?b${isOldBun ? "" : `; uid: ${process.getuid()}`}`]);
});

test("a Bun that would ignore uid refuses it", { skip: !isOldBun }, async () => {
  assert.match((await run("true", { uid: 1, check: false })).fault.message, /uid cannot be served/);
});
