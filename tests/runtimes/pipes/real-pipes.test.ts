import assert from "node:assert/strict";
import { test } from "node:test";
import { run, text } from "../../../mod.ts";
import { nap, sh } from "../../support/processes.ts";

test("no pipe serves two runs, so a change to its mode goes no further", async () => {
  const seen = [];
  for (let round = 0; round < 100; round++) {
    seen.push(await text(sh("stat -Lc '%i %a' /dev/stdout; chmod 400 /dev/stdout")));
  }
  assert.equal(new Set(seen).size, 100);
  assert.deepEqual(seen.filter((line) => !line.endsWith(" 600")), []);
});

test("a daemon that reopened its stdout for reading takes nothing from later runs", async () => {
  const daemon = nap();
  await run(sh(`exec 3</proc/$$/fd/1 4</proc/$$/fd/2; setsid ${daemon} >/dev/null 2>&1 &`), { drainTimeout: "20s" });
  await daemon.started();
  const held = await text(["readlink", ...[3, 4].map((fd) => `/proc/${daemon.sleepers()[0]}/fd/${fd}`)]);
  for (let round = 0; round < 70; round++) {
    for (const pipe of (await text("readlink /proc/self/fd/1 /proc/self/fd/2")).split("\n")) {
      assert.ok(!held.includes(pipe));
    }
  }
  daemon.dismiss();
});
