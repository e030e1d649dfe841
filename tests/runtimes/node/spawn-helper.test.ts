import assert from "node:assert/strict";
import { folder, newPath, read } from "../../support/files.ts";
import { hostProgram, inHost, launch, RUNTIME, said } from "../../support/hosts.ts";
import { childrenOf, isAlive, nap, statOf, until } from "../../support/processes.ts";
import { hasProc, test } from "../../support/test.ts";

const onNode = { skip: RUNTIME !== "node" || !hasProc };
const mode = (value) => ({ env: { ...process.env, RUNLEASH_SPAWN_HELPER: value } });
const PRELUDE = `const isHelped = async (options) => Number(await rl.text(sh("echo $PPID"), options)) !== process.pid;`;
const helped = (body, value = "always") => said(hostProgram(PRELUDE + body), mode(value));

test("the helper is engaged only once a large host's spawns are slow", onNode, async () => {
  const answers = await helped(
    `
    const small = [];
    for (let round = 0; round < 20; round++) small.push(await isHelped());
    globalThis.ballast = Array.from({ length: 16 }, () => Buffer.alloc(2 ** 26, 1));
    let rounds = 0;
    while (!await isHelped() && ++rounds < 500);
    say([small.includes(true), rounds < 500]);`,
    "",
  );
  assert.deepEqual(answers, [false, true]);
});

test("a helped child follows the host's current folder, variables and umask", onNode, async () => {
  const cwd = folder();
  const answers = await helped(`
    await isHelped();
    process.chdir(${JSON.stringify(cwd)});
    process.env.LATER = "set";
    process.umask(0o027);
    say([await rl.text(sh("pwd; echo $LATER; umask; for fd in 3 4 5; do [ -e /proc/self/fd/$fd ] && echo leaked; done; :")), await isHelped()]);`);
  assert.deepEqual(answers, [`${cwd}\nset\n0027`, true]);
});

test("the helper is bypassed once the host's limits or user have changed", {
  skip: onNode.skip || process.getuid() !== 0,
}, async () => {
  const limits = await helped(`
    await rl.run(["prlimit", "--pid", String(process.pid), "--cpu=1000:1000"]);
    say([await isHelped(), await rl.text(sh("ulimit -t"))]);`);
  assert.deepEqual(limits, [false, "1000"]);
  // That version refuses setuid.
  if (process.versions.node.startsWith("20.17.")) return;
  const user = await helped(
    `await isHelped(); process.chdir("/"); process.setuid(65534); say(await rl.text("/usr/bin/id -u"));`,
  );
  assert.equal(user, "65534");
});

test("the helper is not used where execPath is not plain Node", onNode, async () => {
  assert.equal(await helped(`process.execPath = "/opt/my-app"; say(await isHelped());`), false);
});

test("the helper's death loses no process, and runs no command twice", onNode, async () => {
  const [sleeper, log] = [nap(), newPath()];
  const host = launch(
    hostProgram(`
    const first = await rl.run(sh("echo first >> ${log}; setsid ${sleeper} & ${sleeper}"), { check: false });
    say([first.status, first.fault.code, first.termination, await rl.text("echo next")]);`),
    mode("always"),
  );
  await sleeper.started(2);
  process.kill(childrenOf(host.pid, "runleash-spawn-helper")[0], "SIGKILL");
  assert.deepEqual(JSON.parse((await host.done).stdout), ["supervision-failed", "process-lost", "terminate", "next"]);
  sleeper.assertGone();
  assert.equal(read(log), "first\n");
});

test("a command that a dying helper never read is run directly, once", onNode, async () => {
  const log = newPath();
  const host = launch(
    hostProgram(`
    console.error("helper " + await rl.text(sh("echo $PPID")) + ".");
    await new Promise((resolve) => process.stdin.once("data", resolve));
    const running = rl.run(sh("echo ran >> ${log}"));
    setTimeout(() => console.error("sent"), 50);
    say((await running).ok);`),
    { ...mode("always"), input: null },
  );
  const helper = Number((await host.sees(/helper (\d+)\./))[1]);
  assert.equal(statOf(helper).parent, host.pid);
  process.kill(helper, "SIGSTOP");
  await until(() => statOf(helper).state === "T");
  host.child.stdin.end("\n");
  await host.sees(/sent/);
  process.kill(helper, "SIGKILL");
  assert.deepEqual([(await host.done).stdout, read(log)], ["true\n", "ran\n"]);
});

test("many runs that wait for a helper that dies are run directly, with no warning", onNode, async () => {
  const outputs = await helped(`
    const childProcess = process.getBuiltinModule("node:child_process");
    const { spawn } = childProcess;
    childProcess.spawn = (file, ...rest) => {
      const child = spawn(file, ...rest);
      if (file === process.execPath) child.kill("SIGKILL");
      return child;
    };
    const children = await Promise.all(Array.from({ length: 20 }, () => rl.start("echo ran")));
    say(await Promise.all(children.map(async (child) => (await child.wait()).stdout)));`);
  assert.deepEqual(outputs, Array(20).fill("ran\n"));
});

test("the helper ends with the host", onNode, async () => {
  const helper = await helped(`say(Number(await rl.text(sh("echo $PPID"))))`);
  await until(() => !isAlive(helper));
});

test("a host whose size cannot be read goes on spawning directly", onNode, async () => {
  const body = `
    globalThis.ballast = Array.from({ length: 8 }, () => Buffer.alloc(2 ** 26, 1));
    process.memoryUsage.rss = () => fs.readFileSync("/no/proc");
    say([await isHelped(), await isHelped(), await isHelped()]);`;
  assert.deepEqual(await helped(body, ""), [false, false, false]);
});

test("a signal that a helped child sends to its parent reaches the host, and no run is lost", onNode, async () => {
  const answers = await helped(`
    const other = await rl.start("cat");
    const heard = [];
    for (const name of ["USR1", "USR2", "HUP", "TERM"]) {
      const signalled = new Promise((resolve) => process.once("SIG" + name, resolve));
      await rl.run(sh("kill -" + name + " $PPID"));
      heard.push(await signalled);
    }
    await other.closeStdin();
    say([heard, (await other.wait()).ok, await isHelped()]);`);
  assert.deepEqual(answers, [["SIGUSR1", "SIGUSR2", "SIGHUP", "SIGTERM"], true, true]);
});

test("a signal that goes to every process of a service reaches the host once", onNode, async () => {
  const host = launch(
    hostProgram(`
    let count = 0;
    process.on("SIGTERM", () => count++);
    const last = new Promise((resolve) => process.once("SIGHUP", resolve));
    const child = await rl.start("cat");
    say("ready");
    say([await last, count]);
    await child.stop();`),
    mode("always"),
  );
  await host.sees(/ready/);
  const [helper] = childrenOf(host.pid, "runleash-spawn-helper");
  const [canary] = childrenOf(helper, "read _");
  for (const pid of [host.pid, helper, canary]) process.kill(pid, "SIGTERM");
  await until(() => childrenOf(helper, "read _").some((pid) => pid !== canary));
  process.kill(helper, "SIGHUP");
  assert.match((await host.done).stdout, /\["SIGHUP",1\]/);
});

test("a large host goes on getting real pipes without forking for them", onNode, async () => {
  const [forks, outputs] = await inHost(
    `
    globalThis.ballast = new Uint8Array(2 ** 28).fill(1);
    const outputs = new Set();
    const runs = async (count) => {
      while (count-- > 0) outputs.add(await rl.text(sh("echo real >/dev/stdout")));
    };
    await runs(100);
    const childProcess = process.getBuiltinModule("node:child_process");
    const { spawn } = childProcess;
    let forks = 0;
    childProcess.spawn = (...args) => (forks++, spawn(...args));
    await runs(150);
    say([forks, [...outputs]]);`,
    mode("always"),
  );
  // A refill that is overtaken by the runs may fork once.
  assert.deepEqual([forks <= 1, outputs], [true, ["real"]]);
});
