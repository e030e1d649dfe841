import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { newGroup } from "../../support/groups.ts";
import { nap } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

test("a task can be run again under its name once it has ended, and wait gives the latest", async () => {
  const group = newGroup();
  const first = group.run("test", "echo 1");
  await assert.rejects(group.run("test", "echo too soon"), /named "test" already/);
  await first;
  await group.run("test", "echo 2");
  await assert.rejects(group.start("test", "echo no task"), /named "test" already/);
  assert.deepEqual([group.linesOf("test"), (await group.wait()).test.stdout], [["1", "2"], "2\n"]);
});

test("with keepGoing, a task that passes when it is run again has not failed", async () => {
  const group = newGroup({ keepGoing: true });
  await assert.rejects(group.run("test", "exit 1"), /exit code 1/);
  await group.run("test", "true");
  assert.equal((await group.wait()).test.ok, true);
});

test("a task keeps its name while what it left is adopted", async () => {
  const [group, sleeper] = [newGroup(), nap()];
  await group.run("db", `${sleeper} &`, { leftovers: "adopt" });
  await assert.rejects(group.run("db", "true"), /named "db" already/);
  await group.stop();
  sleeper.assertGone();
});

test("the notice that a member is ready has been written when start resolves", async () => {
  let shown = "";
  await using group = newGroup({ output: (text) => nextTurn().then(() => shown += text) });
  await group.start("db", `echo up; ${nap()}`, { ready: { output: "up" } });
  assert.match(shown, /ready after/);
});
