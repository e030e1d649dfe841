import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { ForkWatch } from "../../../src/containment/usage/fork-watch.ts";
import { host } from "../../../src/runtimes/host.ts";
import { test, withProc } from "../../support/test.ts";

/** The real machine, with a pid counter that the test moves. */
function watchWithCounter() {
  const counter = { pid: 0, hidden: new Set() };
  const { system } = host;
  const watch = new ForkWatch({
    ...system,
    readText: (path, most) => path === "/proc/loadavg" ? `0 0 0 1/1 ${counter.pid}\n` : system.readText(path, most),
    inspect: (path) => counter.hidden.has(path) ? null : system.inspect(path),
  });
  const read = (pid, now, mostProbes = 5) => {
    counter.pid = pid;
    const { seen, unseen } = watch.read(now, mostProbes);
    return { seen: seen.map((entry) => [entry.pid, entry.parent]), unseen };
  };
  return { read, hidden: counter.hidden };
}

test("a new process is seen with its parent, also if it shows a moment after its pid", withProc, () => {
  const child = spawn("sleep", ["40"], { stdio: "ignore" });
  const { read, hidden } = watchWithCounter();
  const found = { seen: [[child.pid, process.pid]], unseen: 0 };
  read(child.pid - 1, 0);
  assert.deepEqual(read(child.pid, 1), found);
  assert.deepEqual(read(child.pid, 2), { seen: [], unseen: 0 });

  read(child.pid - 1, 3);
  hidden.add(`/proc/${child.pid}`);
  assert.deepEqual(read(child.pid, 4), { seen: [], unseen: 0 });
  hidden.clear();
  assert.deepEqual(read(child.pid, 5), found);
  child.kill();
});

test("forks are left unseen when they are many, cannot be counted, or have only been probed for long", withProc, () => {
  const { read } = watchWithCounter();
  const unseen = (...args) => read(...args).unseen;
  const unused = 2 ** 22 + 1;
  assert.deepEqual([unseen(unused, 0), unseen(unused + 5, 1), unseen(unused + 11, 2)], [NaN, 0, 6]);
  assert.deepEqual([unseen(unused, 3), unseen(unused + 1, 4), unseen(unused + 2, 60_000)], [NaN, 0, 1]);
  assert.deepEqual([unseen(0, 60_001), unseen(0, 60_002)], [NaN, NaN]);
});
