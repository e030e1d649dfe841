import assert from "node:assert/strict";
import { pipeline, run, runSync, start, text } from "../../mod.ts";
import { exists, folder, newPath } from "../support/files.ts";
import { binary, cliOf, exec, hostProgram, launch, said } from "../support/hosts.ts";
import { assertHas, childrenOf, isAlive, nap, sh, until } from "../support/processes.ts";
import { test, withProc } from "../support/test.ts";

/** With this, a call that waited for what is meant to stay would never come back. */
const patient = { drainTimeout: "1h", timeout: "20s" };

function assertKept(result, name) {
  assertHas(result, { ok: true, termination: "none", leftovers: "kept" });
  assert.equal(result.output.drainTimedOut, false);
  assert.ok(result.leftoverProcesses.some((each) => each.name === name), JSON.stringify(result.leftoverProcesses));
  assert.ok(result.leftoverProcesses.every(({ stopped }) => !stopped));
}

const dismiss = ({ leftoverProcesses }) =>
  leftoverProcesses.filter(({ pid }) => isAlive(pid)).forEach(({ pid }) => process.kill(pid, "SIGKILL"));

test("a job under nohup lives on, and is not waited for", async () => {
  for (const call of [run, runSync]) {
    for (const prefix of ["nohup", "setsid nohup"]) {
      const sleeper = nap();
      const result = await call(sh(`${prefix} ${sleeper} & echo hi`), patient);
      await sleeper.started();
      assertHas(result, { stdout: "hi\n", leftovers: "kept", termination: "none" });
      assert.deepEqual(result.leftoverProcesses.map(({ pid, stopped }) => [pid, stopped]), [[
        sleeper.sleepers()[0],
        false,
      ]]);
      sleeper.dismiss();
    }
  }
});

test("it can go on writing, and the jobs beside it are stopped", async () => {
  const [forgotten, gate, done] = [nap(), newPath(), newPath()];
  const job = `for i in $(seq 900); do [ -e ${gate} ] && break; sleep 0.05; done; seq 100000 && touch ${done}`;
  const child = await start(sh(`nohup sh -c 'echo up; ${job}' & ${forgotten} & read a`), { drainTimeout: 20 });
  await Promise.all([forgotten.started(), child.waitForOutput("up")]);
  const [pid] = forgotten.sleepers();
  await child.write("\n");
  const { leftovers, leftoverProcesses } = await child.wait();
  assert.deepEqual([leftovers, leftoverProcesses.filter(({ stopped }) => stopped)], ["stopped", [{
    pid,
    name: "sleep",
    stopped: true,
  }]]);
  await run(["touch", gate]);
  await until(() => exists(done));
});

test("Node under nohup lives on, though it stops ignoring SIGHUP", async () => {
  const dir = folder({
    "server.js": "console.log('up'); setTimeout(() => {}, 40_000)",
    "go.sh": `nohup "$1" server.js & read a`,
  });
  for (const command of [sh(`nohup ${binary("node")} server.js & read a`), ["bash", "go.sh", binary("node")]]) {
    const child = await start(command, { ...patient, cwd: dir });
    await child.waitForOutput("up");
    await child.write("\n");
    const result = await child.wait();
    dismiss(result);
    assertKept(result, "node");
  }
});

test("a host under nohup does not pass that off as its commands' wish", async () => {
  const sleeper = nap();
  const host = hostProgram(`say((await rl.run(sh("${sleeper} &"), { drainTimeout: 20 })).leftovers)`);
  assert.equal(await said(["nohup", ...host]), "stopped");
  const handlesLater = hostProgram(`const child = await rl.start(sh("${sleeper} & read go"), { drainTimeout: 20 });
    process.on("SIGHUP", () => {});
    await child.write("\\n");
    say((await child.wait()).leftovers);
    process.exit();`);
  assert.equal(await said(["nohup", ...handlesLater]), "stopped");
  sleeper.assertGone();
});

test("git's credential cache keeps the credential", async () => {
  const dir = folder();
  await run(["chmod", "700", dir]);
  const cache = ["git", "credential-cache", "--timeout=40", `--socket=${dir}/socket`];
  assertKept(
    await run([...cache, "store"], { ...patient, input: "protocol=https\nhost=h\nusername=u\npassword=p\n" }),
    "git",
  );
  assert.match(await text([...cache, "get"], { input: "protocol=https\nhost=h\n" }), /password=p/);
  await run([...cache, "exit"]);
});

test("xclip keeps the clipboard", async () => {
  await using display = await start(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], { timeout: "50s" });
  const env = { DISPLAY: `:${(await display.waitForOutput(/^(\d+)\n/, { source: "stdout" }))[1]}` };
  assertKept(await run("xclip -selection clipboard", { ...patient, env, input: "copied" }), "xclip");
  assert.equal(await text("xclip -selection clipboard -o", { env }), "copied");
});

test("what xdg-open starts lives on", async () => {
  for (const line of [null, "cd . && xdg-open http://127.0.0.1/ 2>&1", "xdg-open http://127.0.0.1/ &"]) {
    const window = nap();
    // Like a real browser's launcher, it returns at once, unless xdg-open itself is in the background.
    const dir = folder({ browser: `#!/bin/sh\n${window} ${line?.endsWith("&") ? "" : "&"}` });
    const options = { ...patient, inheritEnv: ["PATH"], env: { BROWSER: `${dir}/browser`, HOME: dir } };
    const result = await run(line ? sh(line) : ["xdg-open", "http://127.0.0.1/"], options);
    await window.started();
    window.dismiss();
    assertHas(result, { ok: true, termination: "none", leftovers: "kept" });
  }
});

test("a job that only stands beside an opener, or beside a job under nohup, is stopped", async () => {
  const options = { drainTimeout: 20, inheritEnv: ["PATH"], env: { BROWSER: "true" } };
  for (
    const line of [
      (sleeper) => `${sleeper} & xdg-open http://127.0.0.1/`,
      (sleeper) => `sh -c '${sleeper} &' && echo 'Done (open report.html); xdg-open it'`,
      (sleeper) => `sh -c '${sleeper} &'; xdg-open --version`,
      (sleeper) => `nohup sleep 0 & ${sleeper} &`,
    ]
  ) {
    const sleeper = nap();
    assert.equal((await run(sh(line(sleeper)), options)).leftovers, "stopped");
    sleeper.assertGone();
  }
});

test("a job under nohup that handles SIGHUP itself lives on", withProc, async () => {
  const sleeper = nap();
  const child = await start(sh(`nohup timeout 50 ${sleeper} >/dev/null 2>&1 & read a`), patient);
  await sleeper.started();
  await child.write("\n");
  assertKept(await child.wait(), "timeout");
  sleeper.dismiss();
});

test("an inner stage's job is spared only if the next stage can end beside it", withProc, async () => {
  for (const [redirect, leftovers] of [["", "stopped"], [">/dev/null", "kept"]]) {
    const sleeper = nap();
    const result = await pipeline([sh(`nohup ${sleeper} ${redirect} & echo hi`), "cat"], {
      drainTimeout: redirect ? "1h" : 200,
      timeout: "20s",
    });
    dismiss(result);
    assertHas(result, { ok: true, stdout: "hi\n", leftovers });
  }
});

test("what is spared in a stop, or at the host's death, can go on writing", async () => {
  for (const ending of ["stop", "death"]) {
    const [sleeper, gate, done] = [nap(), newPath(), newPath()];
    const job =
      `${sleeper} & for i in $(seq 900); do [ -e ${gate} ] && break; sleep 0.05; done; kill $!; seq 100000 && touch ${done}`;
    const host = launch(
      hostProgram(`
      const child = await rl.start(${JSON.stringify(sh('timeout 50 sh -c "$1" & wait', job))}, { spare: ["timeout"] });
      await new Promise((resolve) => process.stdin.on("end", resolve).resume());
      await child.stop();`),
      { input: null },
    );
    await sleeper.started();
    const [guardian] = childrenOf(host.pid, "runleash-guardian");
    if (ending === "stop") host.child.stdin.end();
    else process.kill(host.pid, "SIGKILL");
    await until(() => !isAlive(guardian));
    await run(["touch", gate]);
    await until(() => exists(done));
  }
});

test("stop-all spares nothing but what is named, and a timeout spares no job under nohup", withProc, async () => {
  const [sleeper, named] = [nap(), nap()];
  const jobs = `nohup ${sleeper} & setsid env -i /bin/${sleeper} & timeout 50 ${named} & read a`;
  for (const ending of ["exit", "stop"]) {
    const child = await start(sh(jobs), {
      leftovers: ending === "exit" ? "stop-all" : "stop",
      spare: ["timeout"],
      drainTimeout: 20,
    });
    await Promise.all([sleeper.started(2), named.started()]);
    if (ending === "exit") await child.write("\n");
    const result = await (ending === "exit" ? child.wait() : child.stop());
    assert.deepEqual([sleeper.sleepers().length, named.sleepers().length], [0, 1]);
    const listed = result.leftoverProcesses.map(({ name, stopped }) => `${name} ${stopped}`).sort();
    assert.deepEqual(listed, ending === "exit" ? ["sleep false", "sleep true", "sleep true", "timeout false"] : []);
    named.dismiss();
    await named.gone();
  }
});

test("the first 32 leftovers are listed", async () => {
  const sleeper = nap();
  const { leftoverProcesses } = await run(sh(`for i in $(seq 40); do ${sleeper} & done`), { drainTimeout: 20 });
  assert.deepEqual([leftoverProcesses.length, leftoverProcesses.every(({ stopped }) => stopped)], [32, true]);
  sleeper.assertGone();
});

test("the command line takes --leftovers and --spare, and says why not adopt or --interactive", async () => {
  const [daemon, named] = [nap(), nap()];
  const script = `setsid ${daemon} & timeout 50 ${named} &`;
  const { stdout } = await exec([
    ...cliOf(),
    "--json",
    "--leftovers",
    "Stop-All",
    "--spare",
    "adb,timeout",
    "--shell",
    script,
  ]);
  assert.deepEqual([JSON.parse(stdout).leftovers, daemon.sleepers().length, named.sleepers().length], [
    "stopped",
    0,
    1,
  ]);
  named.dismiss();
  for (const [flags, why] of [[["--leftovers", "adopt"], /ends with its command/], [["--interactive"], /foreground/]]) {
    const { code, stderr } = await exec([...cliOf(), ...flags, "true"]);
    assert.deepEqual([code, why.test(stderr)], [2, true]);
  }
});
