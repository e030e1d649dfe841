import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { exists, folder, newPath } from "../support/files.ts";
import { canUnshare, entryOf, exec, hostProgram, inHost, isRoot, launch, RUNTIME, said } from "../support/hosts.ts";
import { assertHas, nap, sh, until } from "../support/processes.ts";
import { hasProc, isDenoWithoutProc, isOldDeno, test, TREE, withProc } from "../support/test.ts";

const onDeno = (flags, body, options) => said(hostProgram(body, { runtime: "deno", denoFlags: flags }), options);

/** Host code that stops a shell once its background job runs, and says what held. */
const stopsTree = (job, shell = "/bin/sh") => `
  const child = await rl.start([${JSON.stringify(shell)}, "-c", ${JSON.stringify(`${job} & echo ready; wait`)}]);
  await child.waitForOutput("ready");
  const { status, containment, termination } = await child.stop();
  say([status, containment, termination, await rl.text(["/bin/echo", "still works"], { stderr: "stdout" })]);`;

test("Deno, --allow-run=git: git runs, limits hold, and what cannot be enforced is refused", async () => {
  const answers = await onDeno(
    ["--allow-run=git"],
    `
    const brief = async (command, options) => {
      const { status, containment, fault } = await rl.run(command, { check: false, ...options });
      return [status, containment, fault?.code, fault?.message.match(/--allow-\\w+/)?.[0]].filter(Boolean).join(" ");
    };
    say([
      await brief("git --version", { env: { A: "1" } }),
      await brief("git hash-object --stdin", { input: new ReadableStream(), timeout: 50 }),
      await brief("git --version", { env: { HOME: undefined } }),
      await brief("git --version", { inheritEnv: ["HOME"] }),
      await brief("git --version", { policy: { allow: ["git"] } }),
      await brief("git --version", { cwd: "/no/such" }),
      await brief("ls"),
      (await rl.pipeline(["git --version", "git hash-object --stdin"])).stdout.length,
    ]);`,
    { env: { PATH: process.env.PATH } },
  );
  assert.deepEqual(answers, [
    "exited process",
    "timeout process",
    "start-failed process permission-denied --allow-env",
    "start-failed process permission-denied --allow-env",
    "start-failed process permission-denied --allow-env",
    "start-failed process cwd-not-found",
    "start-failed process permission-denied --allow-run",
    41,
  ]);
});

test("Deno, --allow-run alone: descendants are reached through ps, but the whole tree is not claimed", async () => {
  const sleeper = nap();
  assert.deepEqual(await onDeno(["--allow-run"], stopsTree(`setsid ${sleeper}`)), [
    "stopped",
    "group",
    "terminate",
    "still works",
  ]);
  sleeper.assertGone();
});

test("a host with an empty PATH still cleans up, alive or dead", withProc, async () => {
  const [sleeper, orphan] = [nap(), nap()];
  const env = { ...process.env, PATH: "" };
  assert.deepEqual(await inHost(stopsTree(`/bin/${sleeper}`), { env }), [
    "stopped",
    TREE,
    "terminate",
    "still works",
  ]);
  sleeper.assertGone();
  const host = launch(hostProgram(`await rl.run(sh("/usr/bin/setsid /bin/${orphan} & wait"))`), { env });
  await orphan.started();
  process.kill(host.pid, "SIGKILL");
  await orphan.gone();
});

test("a user who is not root gets the whole tree", { skip: !isRoot || !hasProc }, async () => {
  const sleeper = nap();
  const asNobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
  const home = folder();
  spawnSync("chmod", ["777", home]);
  const answer = await said([...asNobody, ...hostProgram(stopsTree(`(setsid ${sleeper} &); ${sleeper}`))], {
    cwd: "/",
    env: { PATH: "/usr/bin:/bin", HOME: home },
  });
  assert.deepEqual(answer, ["stopped", TREE, "terminate", "still works"]);
  sleeper.assertGone();
});

test("a user who is not root gets a terminal and limits", { skip: !isRoot || !hasProc }, async () => {
  const host = hostProgram(`const options = { terminal: true, processLimit: 2, check: false };
    const { stdout, fault, usage } = await rl.run(sh("stty size; sleep 40 | sleep 40"), options);
    say([stdout, fault.code, usage.peakMemory > 0])`);
  const home = folder();
  spawnSync("chmod", ["777", home]);
  const asNobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
  const answer = await said([...asNobody, ...host], { cwd: "/", env: { PATH: "/usr/bin:/bin", HOME: home } });
  assert.deepEqual(answer, ["24 80\r\n", "process-limit", true]);
});

test(
  "root's children keep its groups, from the first start on",
  { skip: !isRoot || isDenoWithoutProc || isOldDeno },
  async () => {
    const host = hostProgram(
      `say([await rl.text("id -G"), await rl.text("id -G"), await rl.text("id -G", { shell: true })])`,
    );
    assert.deepEqual(await said(["setpriv", "--groups=0,5,7", ...host]), ["0 5 7", "0 5 7", "0 5 7"]);
  },
);

test("without /bin/sh, runs work and the tree is still reached", { skip: !canUnshare }, async () => {
  const sleeper = nap();
  const hidden = ["unshare", "--mount", "bash", "-c", 'mount --bind /dev/null /bin/sh && exec "$@"', "bash"];
  const answer = await said([...hidden, ...hostProgram(stopsTree(`setsid ${sleeper}`, "/bin/bash"))]);
  assert.deepEqual(answer, ["stopped", TREE, "terminate", "still works"]);
  sleeper.assertGone();
});

test("without /proc, runs work and the group is reached", { skip: !canUnshare }, async () => {
  const [sleeper, orphan] = [nap(), nap()];
  // Not every runtime can start without /proc, so it goes once the host has.
  const hide =
    `process.getBuiltinModule("node:child_process").execFileSync("mount", ["-t", "tmpfs", "none", "/proc"]);`;
  const hostWith = (body) => ["unshare", "--mount", ...hostProgram(hide + body)];
  assert.deepEqual(await said(hostWith(stopsTree(sleeper))), ["stopped", "group", "terminate", "still works"]);
  sleeper.assertGone();
  const host = launch(hostWith(`await rl.start(sh("${orphan} & wait")); say(await rl.text("echo guarded"))`));
  await Promise.all([orphan.started(), host.sees(/guarded/)]);
  process.kill(host.pid, "SIGKILL");
  await orphan.gone();
});

test("the /proc of another pid namespace counts as none", { skip: !canUnshare }, async () => {
  const [sleeper, orphan] = [nap(), nap()];
  // The shell keeps the namespace alive, whose end would do our work for us.
  const inNamespace = (body) => ["unshare", "--pid", "--fork", ...sh('"$@"; read -r _; :', ...hostProgram(body))];
  const opensNothing = `
    const { openSync } = fs;
    fs.openSync = (path, ...rest) => /^\\/proc\\/\\d/.test(path) ? process.exit() : openSync(path, ...rest);`;
  const answer = await said(inNamespace(opensNothing + stopsTree(sleeper)));
  assert.deepEqual(answer, ["stopped", "group", "terminate", "still works"]);

  const host = launch(
    inNamespace(
      `await (await rl.start(sh("${orphan} & echo up; wait"))).waitForOutput("up"); say("up"); process.exit()`,
    ),
    { input: null },
  );
  await host.sees(/up/);
  await until(() => orphan.sleepers().length === 0);
  host.child.stdin.end();
  await host.done;
});

test("a host that is out of descriptors gets a clear result, and recovers", async () => {
  const { stdout, stderr, code } = await exec(sh(
    'ulimit -n 200; exec "$@"',
    ...hostProgram(`
    await rl.run("true");
    const held = [];
    try {
      for (;;) held.push(fs.openSync("/dev/null"));
    } catch {}
    const outcomes = new Set();
    for (let freed = 0; freed < 16; freed++) {
      const result = await rl.run("cat", { input: "in", check: false });
      outcomes.add(result.fault?.code ?? result.stdout);
      fs.closeSync(held.pop());
    }
    held.forEach((fd) => fs.closeSync(fd));
    say([...outcomes, await rl.text(sh("echo ok >/dev/stdout"))]);`),
  ));
  assertHas({ code, stderr, stdout }, { code: 0, stderr: "", stdout: '["out-of-resources","in","ok"]\n' });
});

test("it works from a worker thread, blocking calls included", async () => {
  const sleeper = nap();
  const worker = folder({
    "worker.mjs": `
      import * as rl from ${JSON.stringify(entryOf(RUNTIME))};
      import { parentPort } from "node:worker_threads";
      const { status } = await rl.run(["sh", "-c", "setsid ${sleeper} & wait"], { timeout: 100, check: false });
      const { stdout } = await rl.pipeline(["yes", "head -n 1"]);
      parentPort.postMessage([status, await rl.text("cat", { input: "a" }), stdout, [1, 2].map(() => rl.textSync("sleep 0.05; echo b", { shell: true })).join(), (await rl.run("seq 100000")).stdout.length]);`,
  });
  const answer = await inHost(`
    const { Worker } = await import("node:worker_threads");
    const worker = new Worker(${JSON.stringify(`${worker}/worker.mjs`)});
    worker.on("message", (message) => { say(message); worker.terminate(); });`);
  assert.deepEqual(answer, ["timeout", "a", "y\n", "b,b", 588_895]);
  sleeper.assertGone();
});

test("runs leave no descriptor open", async () => {
  const [before, after] = await inHost(`
    const round = () => Promise.all([
      rl.run("cat", { input: "a" }),
      rl.run("yes", { outputLimit: 10, check: false }),
      rl.run("no-such-program", { check: false }),
      rl.run(["true", "x".repeat(3e6)], { check: false }),
      rl.run("echo", { stdout: { file: "/dev/null" }, stdin: { file: "/dev/null" }, stderr: "stdout" }),
      rl.pipeline(["yes", "cat", "head -n 1"]),
      rl.start("cat").then((child) => child.stop()),
    ]);
    // Spare pipe slots come and go within a bound, and hold no end open.
    const isSlot = (fd) => parseInt(/flags:\\s*(\\d+)/.exec(fs.readFileSync("/proc/self/fdinfo/" + fd, "utf8"))[1], 8) & 0o10000000;
    const count = async () => {
      await new Promise((resolve) => setTimeout(resolve, 200));
      const open = fs.readdirSync("/proc/self/fd").filter((fd) => fs.existsSync("/proc/self/fdinfo/" + fd));
      return { slots: open.filter(isSlot).length, others: open.filter((fd) => !isSlot(fd)).length };
    };
    for (let index = 0; index < 3; index++) await round();
    const before = await count();
    for (let index = 0; index < 40; index++) await round();
    say([before, await count()]);`);
  assert.ok(after.others <= before.others + 2 && after.slots < 160, JSON.stringify([before, after]));
});

test(
  "with bash as /bin/sh, there are real pipes and the guardian does its work",
  { skip: !canUnshare || !hasProc },
  async () => {
    const [sleeper, done] = [nap(), newPath()];
    const script =
      `echo up >/dev/stdout; trap 'echo bye && touch ${done}; exit' TERM; (setsid ${sleeper} &); setsid env -i /bin/${sleeper} & wait`;
    const withBash = ["unshare", "--mount", "bash", "-c", 'mount --bind /bin/bash /bin/sh && exec "$@"', "bash"];
    const host = launch([
      ...withBash,
      ...hostProgram(`await rl.run(sh(${JSON.stringify(script)}), { stdout: "tee" })`),
    ]);
    await Promise.all([sleeper.started(2), host.sees(/up/)]);
    process.kill(host.pid, "SIGKILL");
    await sleeper.gone();
    assert.equal(exists(done), true);
  },
);
