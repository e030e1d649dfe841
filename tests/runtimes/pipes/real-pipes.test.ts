import assert from "node:assert/strict";
import { run, text } from "../../../mod.ts";
import { folder } from "../../support/files.ts";
import { canUnshare, hostProgram, said } from "../../support/hosts.ts";
import { nap, sh } from "../../support/processes.ts";
import { hasProc, test, withProc } from "../../support/test.ts";

test("no pipe serves two runs, so a change to its mode goes no further", withProc, async () => {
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

const USES_PIPES = `sh("cat /dev/stdin >/dev/stdout; sleep 0.01; echo >/dev/stderr")`;

for (const [shell, setting] of [["bash", "BASH_COMPAT=44"], ["mksh", ""], ["zsh", ""], ["busybox", ""]]) {
  test(`with ${shell} ${setting} as /bin/sh, children get real pipes`, { skip: !canUnshare || !hasProc }, async () => {
    // The library gives its shell no variables, so a script sets the one that makes bash act as an old one.
    const dir = folder({ sh: `#!/bin/bash\n${setting} exec -a sh ${shell} "$@"` });
    const mount = ["unshare", "--mount", "bash", "-c", `mount --bind ${dir}/sh /bin/sh && exec "$@"`, "bash"];
    const host = hostProgram(`const outputs = new Set();
      const one = async () => outputs.add(await rl.text(${USES_PIPES}, { input: "in" }));
      for (let round = 0; round < 3; round++) await Promise.all(Array.from({ length: 30 }, one));
      say([...outputs, (await rl.pipeline(["yes", "head -n 1"])).stages[0].signal]);`);
    assert.deepEqual(await said([...mount, ...host]), ["in", "SIGPIPE"]);
  });
}

test("near the limit on descriptors, a run has real pipes or does not start", withProc, async () => {
  const host = hostProgram(`
    await rl.run("true");
    const [held, outcomes] = [[], new Set()];
    for (const rounds of [1, 12]) {
      try {
        for (;;) held.push(fs.openSync("/dev/null"));
      } catch {}
      for (let freed = 0; freed < 40; freed++) {
        const runs = Array.from({ length: rounds }, () => rl.run(${USES_PIPES}, { input: "in", check: false }));
        for (const { fault, stdout, stderr } of await Promise.all(runs)) outcomes.add(fault?.code ?? stdout + stderr);
        fs.closeSync(held.pop());
      }
    }
    say([...outcomes].sort());`);
  assert.deepEqual(await said(sh('ulimit -n 200; exec "$@"', ...host)), ["in\n", "out-of-resources"]);
});
