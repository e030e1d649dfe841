import { Buffer } from "node:buffer";
import assert from "node:assert/strict";
import { parseStat } from "../../src/containment/proc.ts";
import { parsePs, psCommand } from "../../src/containment/ps.ts";
import { RecentPids } from "../../src/containment/recent-pids.ts";
import { host } from "../../src/runtimes/host.ts";
import { fakeBackend, runnerOn } from "../support/fakes.ts";
import { assertHas, nap, sh, until } from "../support/processes.ts";
import { forAll, HOSTILE } from "../support/random.ts";
import { test, withProc } from "../support/test.ts";

const HOST = 100;
const statLine = (
  { pid, name = "x", state = "S", parent = 1, group = pid, session = group, threads = 1, start = 50 },
) =>
  `${pid} (${name}) ${state} ${parent} ${group} ${session} 0 -1 0 0 0 0 0 0 0 0 0 20 0 ${threads} 0 ${start} 1${
    " 0".repeat(29)
  }\n`;
const psLine = ({ pid, state = "S", parent = 1, group = pid, start = 50, mark }) =>
  `${
    String(pid).padStart(5)
  } ${parent} ${group} 512 0:00.01 ${state}   Sat Jan  2 10:00:${start} 2027     /bin/x -a A=b${
    mark ? ` RUNLEASH_RUN=outer,${mark}` : ""
  }`;

/** A machine that exists only as a list. A signal removes what it reaches, unless that is stubborn. */
function machine(platform, afterListing = () => {}) {
  const processes = new Map([1, HOST].map((pid) => [pid, { pid, start: 10 }]));
  const backend = fakeBackend({ pid: 200, local: true, diesOf: [] });
  const signals = [];
  const remove = (pid, signal) =>
    processes.delete(pid) && pid === 200 && backend.children[0].exit(signal ? null : 0, signal);
  const runner = runnerOn(
    {
      platform,
      pid: HOST,
      hasProc: () => platform === "linux",
      readLink: () => null,
      listDirectory: () => [...processes.keys()].map(String),
      readText(path) {
        const [, pid, file] = /(\d+)\/(\w+)/.exec(path) ?? [];
        const entry = processes.get(Number(pid));
        if (entry?.readsInExec > 0) {
          return file === "stat" ? statLine(entry).replace("\n", " 0".repeat(30)) : (entry.readsInExec--, "");
        }
        return !entry ? null : file === "stat" ? statLine(entry) : `A=b\0RUNLEASH_RUN=${entry.mark ?? ""}\0`;
      },
      runTool: () => Promise.resolve([...processes.values()].map(psLine).join("\n")).finally(afterListing),
      kill(target, signal) {
        const reached = [...processes.values()].filter(({ pid, group = pid }) => target === pid || target === -group);
        if (signal !== 0 && signal !== "SIGCONT") {
          signals.push(`${signal} ${target}`);
          for (const { pid, isStubborn } of reached) if (!isStubborn || signal === "SIGKILL") remove(pid, signal);
        }
        return reached.length > 0;
      },
    },
    backend,
    { killDelay: 50, drainTimeout: 20 },
  );
  const add = (entry) => processes.set(entry.pid, entry);
  const start = async (options) => {
    add({ pid: 200, parent: HOST });
    return {
      child: await runner.start("true", options),
      mark: backend.children[0].request.env.RUNLEASH_RUN.split(",").at(-1),
    };
  };
  return { processes, signals, add, remove, start };
}

for (const platform of ["linux", "darwin"]) {
  test(`${platform}: the tree is the session, its descendants and the marked, and nothing else`, async () => {
    const { processes, signals, add, start } = machine(platform);
    const { child, mark } = await start();
    add({ pid: 201, parent: 200, group: 200 });
    add({ pid: 202, parent: 201 });
    add({ pid: 203, mark });
    add({ pid: 204, parent: 200, group: 200, state: "Z", isStubborn: true });
    add({ pid: 300, parent: HOST, mark: mark.replace(/.$/, "0_") });
    add({ pid: 301, parent: 202, start: 20 });
    assertHas(await child.stop(), { termination: "terminate", containment: "group" });
    assert.deepEqual(signals.sort(), ["SIGTERM -200", "SIGTERM 202", "SIGTERM 203"]);
    assert.deepEqual([...processes.keys()], [1, HOST, 204, 300, 301]);
  });

  test(`${platform}: a pid that is reused during the wait is not signalled again`, async () => {
    const { processes, signals, add, start } = machine(platform);
    const { child } = await start({ killDelay: 300 });
    add({ pid: 201, parent: 200, isStubborn: true });
    add({ pid: 202, parent: 200, isStubborn: true });
    const stopping = child.stop();
    await until(() => signals.length === 3);
    add({ pid: 200, start: 59 });
    add({ pid: 201, start: 59 });
    assert.equal((await stopping).termination, "kill");
    assert.deepEqual(signals.slice(3).filter((signal) => !signal.endsWith("202")), []);
    assert.deepEqual([...processes.keys()].sort(), [1, HOST, 200, 201]);
  });

  test(`${platform}: a group whose number is reused after the exit is not taken for leftovers`, async () => {
    const { signals, add, remove, start } = machine(platform);
    const { child } = await start();
    remove(200, null);
    add({ pid: 200, start: 59 });
    assertHas(await child.wait(), { ok: true, leftovers: "none" });
    assert.deepEqual(signals, []);
  });
}

test("linux: a daemon whose mark cannot be read during its exec is looked at again", async () => {
  const { processes, add, start } = machine("linux");
  const { child, mark } = await start({ killDelay: "20s" });
  add({ pid: 203, mark, readsInExec: 3 });
  assert.equal((await child.stop()).termination, "terminate");
  assert.equal(processes.has(203), false);
});

test("darwin: a child that exits while ps lists it does not take its group out of reach", async () => {
  const { processes, add, remove, start } = machine("darwin", () => remove(200, null));
  const { child } = await start();
  add({ pid: 201, group: 200 });
  await child.stop();
  assert.equal(processes.has(201), false);
});

test("darwin: a process that leaves the group between the look and the signal is still asked", async () => {
  const { add, start } = machine("darwin", () => leaver.group = 201);
  const leaver = { pid: 201, parent: 200, group: 200 };
  const { child } = await start({ killDelay: "20s" });
  add(leaver);
  assert.equal((await child.stop()).termination, "terminate");
});

test("a backend's pid of 1 or less is never signalled, even if it is called local", async () => {
  for (const pid of [1, 0, -1]) {
    const targets = [];
    const runner = runnerOn({ kill: (target) => targets.push(target) > 0 }, fakeBackend({ pid, local: true }));
    assert.equal((await (await runner.start("true")).stop()).signal, "SIGTERM");
    assert.deepEqual(targets, []);
  }
});

test("property: a process's name cannot confuse the reading of its stat", () =>
  forAll(1000, (random) => {
    const entry = {
      pid: random.int(1e6),
      parent: random.int(1e6),
      group: random.int(1e6),
      session: random.int(1e6),
      start: random.int(1e9),
    };
    const [name, state, threads] = [
      random.text(8, [...HOSTILE, ") S 1 ", ")"]),
      random.pick([..."RSDTZ"]),
      1 + random.int(2),
    ];
    assert.deepEqual(
      parseStat(statLine({ ...entry, name, state, threads })),
      state === "Z" && threads === 1 ? null : { ...entry, name: Buffer.from(name, "latin1").toString(), ignored: 0 },
    );
  }));

test("property: a ps listing is read row by row, whatever else is in it", () =>
  forAll(300, (random) => {
    const rows = random.list(
      6,
      (index) => ({ pid: 200 + index, parent: random.int(999), start: 10 + random.int(50), mark: `m${index}` }),
    );
    const listing = [{ pid: HOST }, ...rows].map((row) => `${psLine(row)} B=${random.text(8, HOSTILE)}`).join("\n");
    const table = parsePs(listing, HOST);
    assert.equal(table.byPid.size, rows.length + 1);
    for (const { pid, parent, start, mark } of rows) {
      assert.deepEqual(table.carrying(mark), [{
        pid,
        parent,
        group: pid,
        session: pid,
        start: Date.UTC(2027, 0, 2, 10, 0, start),
        name: "x",
        ignored: 0,
      }]);
    }
    assert.equal(parsePs(listing, 99), null);
  }));

test("macOS is asked for every process, with its environment, at full width", () => {
  assert.deepEqual(psCommand("darwin").slice(0, 4), ["/bin/ps", "-A", "-E", "-ww"]);
});

/** The real machine, with a count of the scans of its process table. */
function counted(overrides = {}) {
  const scans = { count: 0 };
  const readText = (path, most) => {
    if (path === `/proc/${process.pid}/stat`) scans.count++;
    return host.system.readText(path, most);
  };
  return { scans, runner: runnerOn({ ...host.system, readText, ...overrides }, host.backend) };
}

test("the ps route holds a real tree", async () => {
  const { scans, runner } = counted({
    lacks: (ability) => ability === "proc" ? "--allow-all" : null,
    hasProc: () => false,
  });
  const sleeper = nap();
  const child = await runner.start(sh(`(setsid ${sleeper} &); setsid env -i /bin/${sleeper} & wait`));
  await sleeper.started(2);
  assertHas(await child.stop(), { containment: "group", termination: "terminate" });
  sleeper.assertGone();
  assert.equal(scans.count, 0);
});

test(
  "a run that leaves nothing scans nothing, and runs that are aborted together share their scans",
  withProc,
  async () => {
    const { scans, runner } = counted();
    // Another program's fork at the wrong moment is worth a scan.
    await until(async () => {
      scans.count = 0;
      await runner.run(sh("echo a | cat"));
      return scans.count === 0;
    });
    const controller = new AbortController();
    const children = await Promise.all(
      Array.from({ length: 200 }, () => runner.start(nap().argv, { signal: controller.signal, check: false })),
    );
    controller.abort();
    await Promise.all(children.map((child) => child.wait()));
    assert.ok(scans.count > 0 && scans.count < 100, `${scans.count} scans`);
  },
);

test("a younger pid is worth a scan, unless it is one of the host's threads", () => {
  const worthScan = (paths) => {
    const files = { "/proc/stat": "cpu 0\nprocesses 12\n", "/proc/loadavg": "0 0 0 1/1 501" };
    const os = {
      pid: HOST,
      hasProc: () => true,
      inspect: (path) => paths.includes(path),
      readText: (path) => files[path] ?? statLine({ pid: 501 }),
    };
    return new RecentPids(os).mayHaveMembers(500, 10, true);
  };
  assert.deepEqual([[], ["/proc/501"], ["/proc/501", `/proc/${HOST}/task/501`]].map(worthScan), [false, true, false]);
});

test("a younger pid that has gone is worth a scan only if it may have forked during the look", () => {
  const isChildless = (...newestPids) => {
    const readText = (path) => path === "/proc/stat" ? "cpu 0\nprocesses 12\n" : `0 0 0 1/1 ${newestPids.shift()}`;
    return new RecentPids({ pid: HOST, hasProc: () => true, inspect: () => null, readText }).isChildless(500, 10);
  };
  assert.deepEqual([isChildless(501, 501), isChildless(501, 502)], [true, false]);
});

test("while each child is the newest pid, forks are counted only often enough to stay recent", () => {
  let [newest, counts] = [500, 0];
  const readText = (path) => path === "/proc/stat" ? (counts++, `cpu 0\nprocesses ${newest}\n`) : `0 0 0 1/1 ${newest}`;
  const recentPids = new RecentPids({ pid: HOST, hasProc: () => true, inspect: () => null, readText });
  for (let runs = 0; runs < 640; runs++) {
    const forksBefore = recentPids.forks();
    assert.equal(recentPids.mayHaveMembers(++newest, forksBefore, false), false);
  }
  assert.equal(counts, 21);

  // Outside the session, the child's pid may have come round again.
  assert.equal(recentPids.mayHaveMembers(newest, newest - 40_000, true), true);
});
