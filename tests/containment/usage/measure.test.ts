import assert from "node:assert/strict";
import fs from "node:fs";
import { createRunner, lines, linesSync, pipeline, run, runSync, shellQuote, start } from "../../../mod.ts";
import { parsePs } from "../../../src/containment/ps.ts";
import { fakeBackend } from "../../support/fakes.ts";
import { folder } from "../../support/files.ts";
import { canUnshare, hostProgram, inHost, isRoot, launch, onTerminal, said } from "../../support/hosts.ts";
import { load } from "../../support/load.ts";
import { assertHas, childrenOf, collect, commandOf, isAlive, nap, sh, statOf, until } from "../../support/processes.ts";
import { hasProc, isOldBun, test, withProc } from "../../support/test.ts";

const MIB = 2 ** 20;
const measure = true;

function assertCpu({ stdout, usage }) {
  const own = Number(stdout);
  assert.ok(Math.abs(usage.cpuMs - own) <= Math.max(30, own * 0.05), `${usage.cpuMs} against ${own}`);
}

function assertMemory({ peakMemory }, bytes) {
  assert.ok(
    Math.abs(peakMemory - bytes) <= Math.max(8 * MIB, bytes * 0.1),
    `${peakMemory / MIB} against ${bytes / MIB}`,
  );
}

test("a run that does not ask has no usage, and no reaper", async () => {
  const plain = await start(nap().argv);
  assert.equal(await plain.usage(), null);
  assert.doesNotMatch(commandOf(statOf(plain.pid).parent), /^runleash-reaper/);
  assert.equal((await plain.stop()).usage, null);
  assert.equal((await run("true", { cpuLimit: Infinity, memoryLimit: Infinity, processLimit: Infinity })).usage, null);
});

test("the shortest command has all four figures, in every kind of call", withProc, async () => {
  const [iterable, blocking] = [lines("true", { measure }), linesSync("true", { measure })];
  assert.deepEqual([await collect(iterable), [...blocking]], [[], []]);
  const started = await start("true", { measure, terminal: true });
  const results = [
    await run("true", { measure }),
    runSync("true", { measure }),
    await started.wait(),
    iterable.result,
    blocking.result,
  ];
  for (const { usage } of results) {
    assert.deepEqual(Object.keys(usage), ["wallMs", "cpuMs", "peakMemory", "peakProcesses"]);
    assert.ok(
      usage.wallMs > 0 && usage.cpuMs > 0 && usage.peakMemory > 0 && usage.peakMemory < 8 * MIB,
      JSON.stringify(usage),
    );
    assert.equal(usage.peakProcesses, 1);
  }
  assert.deepEqual(await started.usage(), results[2].usage);
});

test(
  "CPU time is that of one process, 100 short children, threads, an orphan, and 20 runs that end at once",
  withProc,
  async () => {
    for (const args of [["burn", 150], ["children", 100, 2], ["threads", 4, 60], ["orphan", 200], ["outlived", 200]]) {
      assertCpu(await run(load(...args), { measure, drainTimeout: "50s" }));
    }
    (await Promise.all(Array.from({ length: 20 }, (_, index) => run(load("burn", 20 + 4 * index), { measure }))))
      .forEach(assertCpu);
  },
);

test("wallMs ends at the child's exit, and not at that of what it left", withProc, async () => {
  const { usage, durationMs } = await run(sh("sleep 0.6 & sleep 0.1"), { measure, drainTimeout: "50s" });
  assert.ok(usage.wallMs >= 100 && usage.wallMs < durationMs - 200, `${usage.wallMs} of ${durationMs}`);
});

test(
  "peak memory is the sum of the processes, with shared pages once, whatever the host's size",
  withProc,
  async () => {
    for (
      const args of [["hold", 1, 100, 300], ["hold", 4, 40, 400], ["share", 10, 100, 400], ["unshare", 3, 50, 400]]
    ) {
      const { stdout, usage } = await run(load(...args), { measure });
      assertMemory(usage, Number(stdout));
      assert.equal(usage.peakProcesses, args[1] + 1);
    }
    assertMemory((await run(load("forked", "unshare", 3, 50, 400), { measure })).usage, 200 * MIB);
    assertMemory((await run(load("mapped", 200, 12), { measure })).usage, 200 * MIB);
    assertMemory((await run(load("spike", 30), { measure })).usage, 30 * MIB);
    const usage = await inHost(`globalThis.ballast = new Uint8Array(2 ** 28).fill(1);
    say((await rl.run("true", { measure: true })).usage)`);
    assert.ok(usage.peakMemory < 8 * MIB);
  },
);

test("a timeout, a flood, a crash and a failure to start all have their usage", async () => {
  const options = { measure, check: false };
  const timedOut = await run(sh(`${shellQuote(load("burn", 40_000))}; :`), { ...options, timeout: 1000 });
  assertHas(timedOut, { status: "timeout", signal: "SIGTERM" });
  assert.ok(timedOut.usage.wallMs > 500 && timedOut.usage.peakProcesses === 2 && timedOut.usage.peakMemory > 0);
  assert.ok(hasProc ? timedOut.usage.cpuMs > 50 : timedOut.usage.cpuMs === null);
  const flood = await run("yes", { ...options, outputLimit: "1MiB" });
  assert.ok(flood.status === "output-limit" && flood.usage.wallMs > 0 && (!hasProc || flood.usage.cpuMs > 0));
  const crash = await run(sh("kill -SEGV $$"), options);
  assert.deepEqual([crash.signal, crash.exitCode, crash.usage.peakProcesses], ["SIGSEGV", null, 1]);
  const missing = await run("no-such-program", options);
  assert.deepEqual(Object.values(missing.usage), [null, null, null, null]);
});

test("a handle gives the usage so far", async () => {
  const sleeper = nap();
  await using child = await start(sh(`${sleeper} & ${sleeper} & wait`), { measure });
  await sleeper.started(2);
  const { wallMs, peakMemory, peakProcesses } = await child.usage();
  assert.ok(wallMs > 0 && peakMemory > 0);
  assert.equal(peakProcesses, 3);
  assert.ok((await child.usage()).wallMs > wallMs);
});

test("a pipeline's usage is that of all stages together, and each has its own", withProc, async () => {
  const { usage, stages } = await pipeline(
    [load("burn", 100), load("hold", 1, 40, 500), load("hold", 1, 60, 500)].map((argv) =>
      sh(`${shellQuote(argv)} >&2`)
    ),
    { measure },
  );
  assert.ok(Math.abs(usage.cpuMs - stages.reduce((sum, stage) => sum + stage.usage.cpuMs, 0)) < 1);
  assertMemory(stages[1].usage, 40 * MIB);
  assert.ok(usage.peakMemory > 95 * MIB && usage.peakMemory < 115 * MIB, `${usage.peakMemory / MIB}`);
});

test("being measured changes nothing else about a run", async () => {
  const cwd = folder({ crlf: "#!/bin/sh\r\n", plain: "#!/bin/sh\n", bare: "echo bare" });
  fs.chmodSync(`${cwd}/bare`, 0o755);
  const cases = [
    [sh("cat; echo e >/dev/stderr; ls /proc/$$/fd; grep SigIgn /proc/$$/status; exit 127"), { input: "é" }],
    [["/usr/bin/env"], { inheritEnv: false, env: { "a.b": "1" } }],
    [["sh", "-c", "echo $0"], { argv0: "other" }],
    [sh("echo o; echo e >&2; kill -ABRT $$"), { stderr: "stdout" }],
    [sh("stty size; cat"), { terminal: true }],
    [sh("set -- $(cat /proc/$$/stat); [ $5 = $$ ] && [ $6 = $$ ]")],
    [["./crlf"]],
    [["./crlf"], { terminal: true }],
    [["./bare"]],
  ];
  for (const [command, options] of cases) {
    const both = [false, true].map((measure) =>
      run(command, { ...options, cwd, measure, timeout: "1h", check: false })
    );
    const [plain, measured] = (await Promise.all(both)).map(({ pid: _pid, durationMs: _ms, usage: _usage, ...rest }) =>
      rest
    );
    assert.deepEqual(measured, plain);
  }
  const { pid, stdout } = await run(sh("echo $$"), { measure });
  assert.equal(Number(stdout), pid);
  assert.match(
    (await onTerminal(hostProgram('say(await rl.text("tty", { stdin: "inherit", measure: true }))')).done).stdout,
    /dev.pts/,
  );
});

test(
  "an exit that only the reaper has seen comes before a later stop, and a stopped reaper still reports",
  withProc,
  async () => {
    const sleeper = nap();
    const child = await start(sh(`${sleeper} >/dev/null 2>&1 & read go`), { measure, leftovers: "keep" });
    const reaper = statOf(child.pid).parent;
    await child.write("\n");
    // The host is blocked until the reaper waits again, so no sample can tell it.
    while (statOf(child.pid).state !== "" || statOf(reaper).state !== "S") {
      Atomics.wait(
        new Int32Array(new SharedArrayBuffer(4)),
        0,
        0,
        5,
      );
    }
    assertHas(await child.stop(), { status: "exited", leftovers: "kept" });
    await sleeper.started();
    sleeper.dismiss();
    assert.equal((await run(sh("sleep 0.05; kill -STOP $PPID; exit 3"), { measure, check: false })).exitCode, 3);
  },
);

test("the reaper goes with its run, lets a kept job be, and is not listed", withProc, async () => {
  const sleeper = nap();
  const options = { measure, drainTimeout: 50 };
  for (const leftovers of ["stop", "keep"]) {
    const result = await run(sh(`${sleeper} >/dev/null 2>&1 & echo $PPID; sleep 0.05`), { ...options, leftovers });
    assert.deepEqual(result.leftoverProcesses.map(({ name, stopped }) => [name, stopped]), [[
      "sleep",
      leftovers === "stop",
    ]]);
    await until(() => !isAlive(Number(result.stdout)));
  }
  assert.equal(sleeper.sleepers().length, 1);
  sleeper.dismiss();
});

test(
  "a measured tree is stopped whole, even a daemon that has shed both marks, also at the host's death",
  withProc,
  async () => {
    const sleeper = nap();
    const script = `setsid -f env -i prlimit --locks=unlimited: --rss=unlimited: ${sleeper}; ${sleeper}`;
    const child = await start(sh(script), { measure });
    await sleeper.started(2);
    await child.stop();
    sleeper.assertGone();

    const host = launch(hostProgram(`await rl.run(sh(${JSON.stringify(script)}), { measure: true })`));
    await sleeper.started(2);
    const reaper = sleeper.sleepers().map((pid) => statOf(pid).parent).find((pid) =>
      commandOf(pid).startsWith("runleash-reaper")
    );
    host.child.kill("SIGKILL");
    await sleeper.gone();
    await until(() => !isAlive(reaper));
  },
);

test("a child that kills its reaper is stopped, and the run says that it was lost", withProc, async () => {
  const sleeper = nap();
  const child = await start(sh(`read go; kill -TERM $PPID; kill -KILL $PPID; ${sleeper}`), { measure, check: false });
  assert.match(commandOf(statOf(child.pid).parent), /^runleash-reaper/);
  await child.write("\n");
  assert.equal((await child.wait()).fault.code, "process-lost");
  sleeper.assertGone();
  assert.deepEqual(childrenOf(process.pid, "runleash-reaper"), []);
});

test("another user's tree is measured without the right to trace it, and cannot reach its reaper", {
  skip: !isRoot || !hasProc || isOldBun,
}, async () => {
  const user = { uid: 65534, gid: 65533, cwd: "/", measure, check: false };
  const script = "id -u; id -G; echo $LD_PRELOAD; kill -0 $PPID 2>/dev/null || echo safe";
  const { stdout, stderr } = await run(sh(script), { ...user, env: { LD_PRELOAD: "/no/such.so" } });
  assert.equal(stdout, "65534\n65533\n/no/such.so\nsafe\n");
  // The loader complains once for each program that is given the variable: sh and id twice, and no wrapper of ours.
  assert.equal(stderr.match(/no\/such/g).length, 3);

  const host = hostProgram(`say(await rl.run(${JSON.stringify(load("share", 6, 60, 400))}, ${JSON.stringify(user)}))`);
  const result = await said(["setpriv", "--bounding-set", "-sys_ptrace", "--inh-caps", "-sys_ptrace", ...host]);
  assert.equal(result.ok, true);
  assertMemory(result.usage, 60 * MIB);
});

test("without perl, the tree is found in the process table", { skip: !canUnshare || !hasProc }, async () => {
  const host = hostProgram(`say([await rl.run(${JSON.stringify(load("hold", 3, 40, 500))}, { measure: true }),
    await rl.run(${JSON.stringify(load("children", 100, 300))}, { cpuLimit: 500, check: false })])`);
  const [held, burnt] = await said([
    "unshare",
    "--mount",
    ...sh('mount --bind /bin/false /usr/bin/perl; exec "$@"', ...host),
  ]);
  assertMemory(held.usage, 120 * MIB);
  assert.equal(burnt.fault.code, "cpu-limit");
});

test("Apple's ps gives CPU time and resident memory", () => {
  const rows = [["0:00.25", 250], ["61:01.50", 3_661_500], ["1-02:03:04", 93_784_000]];
  const listing = rows.map(([time], index) => ` ${index + 7} 1 7 2048 ${time} Ss Mon Jan  4 10:00:00 2027 /bin/x 1`)
    .join("\n");
  const table = parsePs(listing, 7);
  assert.deepEqual(
    [...table.byPid.values()].map(table.details.useOf),
    rows.map(([, cpuMs]) => ({ cpuMs, memory: 2 * MIB })),
  );
});

test("a backend of another machine has only a wall time", async () => {
  const backend = fakeBackend();
  const child = await createRunner({ backend }).start("remote", { measure });
  backend.children[0].exit(0);
  const { wallMs, ...others } = (await child.wait()).usage;
  assert.ok(wallMs > 0);
  assert.deepEqual(others, { cpuMs: null, peakMemory: null, peakProcesses: null });
});
