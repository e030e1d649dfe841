import assert from "node:assert/strict";
import { test } from "node:test";
import { hostProgram, onTerminal } from "../support/hosts.ts";
import { nap, sh } from "../support/processes.ts";

test("an unattended child has no terminal, and its failure says so", async () => {
  const host = onTerminal(hostProgram(`say((await rl.run(sh("read x </dev/tty"), { check: false })).stall.code)`));
  assert.match((await host.done).stdout, /needs-terminal/);
});

test("an interactive child keeps the terminal, in a blocking call too", async () => {
  for (const call of ["await rl.text", "rl.textSync"]) {
    const host = onTerminal(
      hostProgram(`say(${call}(sh('echo ask >/dev/tty; read x </dev/tty; echo "got $x"'), { stdin: "inherit" }))`),
    );
    await host.sees(/ask/);
    host.child.stdin.write("typed\n");
    assert.match((await host.done).stdout, /"got typed"/);
  }
});

test("Ctrl-C ends the host as it would without us, and the tree with it", async () => {
  const sleeper = nap();
  const host = onTerminal(hostProgram(`await rl.run(sh("${sleeper} & wait"))`));
  await sleeper.started();
  host.child.stdin.write("\x03");
  assert.equal((await host.done).code, 130);
  await sleeper.gone();
});

for (const ending of ["is aborted", "leaves a job behind", "loses its host"]) {
  test(`an interactive run that ${ending} is cleaned up, and the host's pipeline neighbour is not signalled`, async () => {
    const sleeper = nap();
    const host = hostProgram(`
      const controller = new AbortController();
      process.once("SIGUSR2", () => controller.abort());
      console.error("host " + process.pid + ".");
      const script = "(${sleeper} >/dev/null 2>&1 &); env -i /bin/${sleeper} & read x; kill $!";
      const { status, leftovers, containment } = await rl.run(sh(script), { stdin: "inherit", signal: controller.signal, drainTimeout: 50, check: false });
      say([status, leftovers, containment]);`);
    // The terminal stays open until the test has looked, so that no hang-up does the cleaning.
    const terminal = onTerminal(sh('"$@" | { cat; echo "cat ended with $?"; }; read done', ...host));
    const [, pid] = await terminal.sees(/host (\d+)\./);
    await sleeper.started(2);
    if (ending === "leaves a job behind") terminal.child.stdin.write("\n");
    else process.kill(Number(pid), ending === "is aborted" ? "SIGUSR2" : "SIGKILL");
    await terminal.sees(/cat ended with 0/);
    await sleeper.gone();
    terminal.child.stdin.write("\n");
    const expected = {
      "is aborted": /"aborted","none","tree"/,
      "leaves a job behind": /"exited","stopped","tree"/,
      "loses its host": /cat/,
    };
    assert.match((await terminal.done).stdout, expected[ending]);
  });
}
