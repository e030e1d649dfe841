import assert from "node:assert/strict";
import { createRunner, pipeline, ResourceLimitError, run, runSync, shellQuote, start, text } from "../../../mod.ts";
import { subprocessTool } from "../../../tool.ts";
import { fakeBackend, runnerOn } from "../../support/fakes.ts";
import { exists, newPath } from "../../support/files.ts";
import { binary, cliOf, exec, hostProgram, RUNTIME, said } from "../../support/hosts.ts";
import { load } from "../../support/load.ts";
import { allPids, assertHas, commandOf, failure, isAlive, sh, until } from "../../support/processes.ts";
import { hasProc, test, withProc } from "../../support/test.ts";

const MIB = 2 ** 20;
const check = false;

function assertOver(result, code) {
  assert.deepEqual([result.ok, result.status, result.fault?.code], [false, "resource-limit", code]);
  assert.deepEqual(allPids().filter((pid) => commandOf(pid).startsWith(load()[0]) && isAlive(pid)), []);
}

test("a busy loop is stopped at its cpuLimit, and a sleeper is not", withProc, async () => {
  const error = await failure(run(load("burn", 40_000), { cpuLimit: "0.2 S" }));
  assert.ok(error instanceof ResourceLimitError);
  assert.match(error.message, /^Command used more CPU time than its cpuLimit of 200 ms/);
  assertOver(error.result, "cpu-limit");
  assertHas(error.result, { signal: "SIGTERM", termination: "terminate" });
  assert.ok(error.result.usage.cpuMs > 200);
  assertOver(runSync(load("threads", 4, 10_000), { cpuLimit: 200, check }), "cpu-limit");
  assertHas(await run("sleep 0.4", { cpuLimit: 100 }), { ok: true });
});

for (const mode of ["children", "unreaped", "ignored"]) {
  test(
    `CPU time counts when it is spread over ${mode === "children" ? "collected" : mode} children`,
    withProc,
    async () => {
      assertOver(await run(load(mode, 12, 250), { cpuLimit: 600, check, timeout: "30s" }), "cpu-limit");
    },
  );
}

test("a leftover that burns on after the exit is over the limit", withProc, async () => {
  const result = await run(load("orphan", 40_000), { cpuLimit: 200, drainTimeout: "50s", check });
  assertOver(result, "cpu-limit");
  assert.equal(result.exitCode, 0);
});

test("an allocator is killed at its memoryLimit with no killDelay, as is one whose first thread has ended", async () => {
  const options = { memoryLimit: "64 mib", killDelay: "1h", check };
  const result = await run(load("grow", 600), options);
  assertOver(result, "memory-limit");
  assertHas(result, { signal: "SIGKILL", termination: "kill" });
  assert.ok(result.usage.peakMemory > 64 * MIB);
  assertOver(await run(load("hold", 5, 20, 40_000), { ...options, terminal: true }), "memory-limit");
  if (hasProc) assertOver(await run(load("headless", 100), options), "memory-limit");
});

test("a tree that grows past its memoryLimit while it is being stopped loses the rest of its killDelay", async () => {
  const script = `trap 'exec ${shellQuote(load("grow", 300))}' TERM; echo up; sleep 40 & wait`;
  const child = await start(sh(script), { memoryLimit: "64MiB", killDelay: "1h" });
  await child.waitForOutput("up");
  assertHas(await child.stop(), { status: "stopped", termination: "kill" });
});

test("shared pages count once, until they are written to", withProc, async () => {
  assertHas(await run(load("share", 10, 200, 400), { memoryLimit: "512MiB" }), { ok: true });
  assertHas(await run(load("spawn", 100, 4), { memoryLimit: "150MiB" }), { ok: true });
  assertOver(await run(load("unshare", 4, 50, 40_000), { memoryLimit: "150MiB", check }), "memory-limit");
});

test("a fork storm is killed at its processLimit, and threads do not count", async () => {
  const result = await run(load("storm", 150, 0), { processLimit: 20, killDelay: "1h", check });
  assertOver(result, "process-limit");
  assert.ok(result.usage.peakProcesses > 20);
  assertHas(await run(load("hold", 4, 1, 300), { processLimit: 5 }), { ok: true });
  assertOver(await run(load("hold", 4, 1, 40_000), { processLimit: 4, check }), "process-limit");
  assertHas(await run(load("threads", 8, 30), { processLimit: 1 }), { ok: true });
});

test("among many idle runs, the one that forks or grows later is the one that is stopped", withProc, async () => {
  const limits = { processLimit: 5, memoryLimit: "100MiB", check };
  const later = (command) => start(sh('read go; "$@"; sleep 40', ...command), limits);
  const commands = [load("storm", 9, 5), load("hold", 2, 60, 40_000), ...Array(10).fill(["true"])];
  const [forking, growing, ...idle] = await Promise.all(commands.map(later));
  await until(async () => (await idle.at(-1).usage()).wallMs > 700);
  await forking.write("\n");
  assertOver(await forking.wait(), "process-limit");
  await growing.write("\n");
  assertOver(await growing.wait(), "memory-limit");
  for (const child of idle) assertHas(await child.stop(), { status: "stopped" });
});

test("a child that finished over a limit is reported as over it, though no sample saw that", withProc, async () => {
  const cases = [[load("spike", 20), { memoryLimit: "16MiB" }, "memory-limit"], [
    load("burn", 60),
    { cpuLimit: 50 },
    "cpu-limit",
  ]];
  for (const [command, limit, code] of cases) {
    const daemon = `setsid -f ${shellQuote(load("storm", 0))} >/dev/null 2>&1`;
    const child = await start(sh(`${daemon}; read go; exec "$@"`, ...command), { ...limit, check, killDelay: 0 });
    await child.write("\n");
    // The host is blocked until the child has ended.
    while (isAlive(child.pid)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    const result = await child.wait();
    assertOver(result, code);
    assertHas(result, { exitCode: 0, termination: "kill" });
  }
});

test("Node, Java and Python start under a limit of 256 MiB", async () => {
  for (const command of [[binary("node"), "-p", "1"], ["java", "-version"], ["python3", "-c", "1"]]) {
    assertHas(await run(command, { memoryLimit: "256MiB" }), { ok: true });
  }
});

test("a pipeline's stages count together against one limit", async () => {
  const stage = load("hold", 1, 40, 40_000);
  assertOver(await pipeline([stage, stage, stage], { memoryLimit: "100MiB", check }), "memory-limit");
  if (!hasProc) return;
  const idle = [binary("node"), "-e", "setTimeout(() => {}, 800)"];
  const alone = (await run(idle, { measure: true })).usage.peakMemory;
  assertHas(await pipeline([idle, idle, idle, idle], { memoryLimit: 3 * alone }), { ok: true });
  const daemon = sh(`setsid -f sh -c 'sleep 0.3; exec "$@"' sh "$@" >/dev/null 2>&1`, ...load("grow", 200));
  assertOver(await pipeline([daemon, "sleep 40"], { memoryLimit: "64MiB", check }), "memory-limit");
});

test("limits hold in a host that has used up its descriptors", { skip: !hasProc || RUNTIME === "deno" }, async () => {
  const host = hostProgram(`
    const child = await rl.start(sh('read go; exec "$@"').concat("sh", ${
    JSON.stringify(load("storm", 9, 0))
  }), { processLimit: 4, check: false });
    await child.write("\\n");
    const held = [];
    try { for (;;) held.push(fs.openSync("/dev/null")); } catch {}
    const result = await child.wait();
    held.forEach((fd) => fs.closeSync(fd));
    say(result);`);
  assertOver(await said(["prlimit", "--nofile=200", ...host]), "process-limit");
});

test("a runner's limits hold for its calls and for the agent tool, and a call can lift them", async () => {
  const runner = createRunner({ processLimit: 1 });
  await assert.rejects(runner.text(load("storm", 3, 0)), ResourceLimitError);
  assert.equal(await runner.text(sh("sleep 0.1; echo on"), { processLimit: Infinity }), "on");
  const { status, error } = await subprocessTool({ processLimit: 1 }).execute({
    command: shellQuote(load("storm", 3, 0)),
  });
  assert.deepEqual([status, error], ["runtime_error", "Command had more processes than its processLimit of 1"]);
});

test("a wrong limit is named, and one that cannot be enforced refuses the run", async () => {
  const ran = newPath();
  const wrong = [
    { cpuLimit: 0 },
    { cpuLimit: 2 },
    { cpuLimit: "fast" },
    { memoryLimit: 256 },
    { memoryLimit: -1 },
    { processLimit: 0 },
    { processLimit: "3" },
  ];
  for (const options of wrong) await assert.rejects(text(["touch", ran], options), new RegExp(Object.keys(options)[0]));

  const remote = fakeBackend();
  const refusals = [
    [await createRunner({ backend: remote }).run("x", { cpuLimit: "1s", check }), /cpuLimit.*not on this machine/],
    [
      await runnerOn({ platform: "win32" }, { ...remote, local: true }).run("x", { processLimit: 1, check }),
      /processLimit.*Windows/,
    ],
  ];
  const body = `say(await rl.run(["/usr/bin/touch", "${ran}"], { memoryLimit: "1GiB", check: false }))`;
  refusals.push([
    await said(hostProgram(body, { runtime: "deno", denoFlags: ["--allow-run"] })),
    /memoryLimit.*--allow-all/,
  ]);
  for (const [{ status, fault }, reason] of refusals) {
    assert.deepEqual([status, fault.code], ["start-failed", "limit-unavailable"]);
    assert.match(fault.message, reason);
  }
  assert.deepEqual([exists(ran), remote.children], [false, []]);
});

test(
  "the command line sums a run up on stderr, has the figures in its JSON, and exits 125 at a limit",
  withProc,
  async () => {
    const summary = /^runleash: wall \d+ ms, CPU \d+ ms, peak memory [\d.]+ MiB, peak processes 1\n$/;
    const measured = await exec([...cliOf(), "--measure", "echo", "hi"]);
    assertHas(measured, { code: 0, stdout: "hi\n" });
    assert.match(measured.stderr, summary);
    const limited = [["--cpu-limit", "0.1", ...load("burn", 40_000)], [
      "--memory-limit",
      "32 mib",
      ...load("grow", 300),
    ], ["--process-limit", "3", ...load("storm", 9, 0)]];
    for (const args of limited) {
      const { code, stdout, stderr } = await exec([...cliOf(), "--json", ...args]);
      const result = JSON.parse(stdout);
      assertOver(result, args[0].slice(2));
      assert.deepEqual([code, result.usage.cpuMs > 0], [125, true]);
      assert.match(stderr, /^runleash: Command .* than its \w+Limit[^]*\nrunleash: wall .*\n$/);
    }
    for (const args of [["--memory-limit", "256"], ["--process-limit", "many"], ["--cpu-limit", "0"]]) {
      const { code, stderr } = await exec([...cliOf(), ...args, "true"]);
      assert.deepEqual([code, stderr.includes(args[0])], [2, true]);
    }
  },
);
