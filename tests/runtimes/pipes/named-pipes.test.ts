// What holds with no /proc, as on macOS. The `no-proc` suites run everything else that way too.
import assert from "node:assert/strict";
import fs from "node:fs";
import { exists, folder, newPath } from "../../support/files.ts";
import { hostProgram, launch, said } from "../../support/hosts.ts";
import { nap, until } from "../../support/processes.ts";
import { isOldDeno, test } from "../../support/test.ts";

const withNamedPipes = { skip: isOldDeno };
const withoutProc = (TMPDIR = folder()) => ({ env: { ...process.env, RUNLEASH_PROC: "off", TMPDIR } });
const waitFor = (file) => `for i in $(seq 900); do [ -e ${file} ] && break; sleep 0.02; done`;

for (const call of ["await rl.run", "rl.runSync"]) {
  test(`${call}: a kept job can go on writing after the call and the host`, withNamedPipes, async () => {
    const [gate, done, temporary] = [newPath(), newPath(), folder()];
    const script = `{ ${waitFor(gate)}; seq 100000 && seq 100000 >&2 && touch ${done}; } &`;
    const host = hostProgram(
      `say((${call}(sh(${JSON.stringify(script)}), { leftovers: "keep", drainTimeout: 0 })).leftovers)`,
    );
    assert.equal(await said(host, withoutProc(temporary)), "kept");
    await until(() => fs.readdirSync(temporary).length === 0);
    fs.writeFileSync(gate, "");
    await until(() => exists(done));
  });
}

test("a clean-up handler can log after the host's death, and no file of ours is left", withNamedPipes, async () => {
  const [sleeper, done, temporary] = [nap(), newPath(), folder()];
  const script = `trap 'seq 100000 && echo bye >&2 && touch ${done}; exit' TERM; ${sleeper} & wait`;
  const host = launch(hostProgram(`await rl.start(sh(${JSON.stringify(script)})); say("up")`), withoutProc(temporary));
  await Promise.all([sleeper.started(), host.sees(/up/)]);
  process.kill(host.pid, "SIGKILL");
  await sleeper.gone();
  await until(() => fs.readdirSync(temporary).length === 0);
  assert.equal(exists(done), true);
});

test("runs go on when the temporary folder is cleared, or there is none", async () => {
  const body = `const seen = [await rl.text("echo a")];
    for (const name of fs.existsSync(process.env.TMPDIR) ? fs.readdirSync(process.env.TMPDIR) : []) fs.rmSync(process.env.TMPDIR + "/" + name, { recursive: true });
    for (let round = 0; round < 20; round++) seen.push(await rl.text("echo a"));
    say([...new Set(seen)]);`;
  for (const temporary of [folder(), "/no/such"]) {
    assert.deepEqual(await said(hostProgram(body), withoutProc(temporary)), ["a"]);
  }
});

test("an orphan that shows no mark is stopped if it was seen while its parent lived, and the tree is not claimed", async () => {
  const [sleeper, other] = [nap(), nap()];
  const script = `sh -c 'setsid env -i /bin/${sleeper} & read gate'; echo orphaned; ${other}`;
  // The count of the host's finished children shows when it has run ps.
  const host = hostProgram(`
    const child = await rl.start(sh(${JSON.stringify(script)}));
    process.stdin.once("data", async () => {
      const reaped = () => fs.readFileSync("/proc/self/stat", "utf8").split(" ")[10];
      for (let looks = 0, last = reaped(); looks < 2; await new Promise((resolve) => setTimeout(resolve, 5))) {
        if (last !== (last = reaped())) looks++;
      }
      await child.write("\\n");
      await child.waitForOutput("orphaned");
      say([(await child.stop()).containment, (await rl.run("true")).containment]);
      process.exit();
    });`);
  const { child, done } = launch(host, { ...withoutProc(), input: null });
  await sleeper.started();
  child.stdin.write("go");
  assert.deepEqual(JSON.parse((await done).stdout), ["group", "group"]);
  sleeper.assertGone();
});
