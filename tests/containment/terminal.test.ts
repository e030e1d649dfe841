import assert from "node:assert/strict";
import fs from "node:fs";
import { shellQuote } from "../../mod.ts";
import { newPath } from "../support/files.ts";
import { cliOf, hostProgram, interactiveShell, onTerminal } from "../support/hosts.ts";
import { nap, sh } from "../support/processes.ts";
import { hasProc, isOldDeno, test, TREE, withProc } from "../support/test.ts";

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
  test(`an interactive run that ${ending} is cleaned up, and the host's pipeline neighbour is not signalled`, {
    skip: !hasProc && ending === "loses its host",
  }, async () => {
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
      "is aborted": new RegExp(`"aborted","none","${TREE}"`),
      "leaves a job behind": new RegExp(`"exited","stopped","${TREE}"`),
      "loses its host": /cat/,
    };
    assert.match((await terminal.done).stdout, expected[ending]);
  });
}

test("a child that we stop in raw mode does not leave the terminal raw, and stty may still change it", async () => {
  const terminal = onTerminal(hostProgram(`
    const modes = () => rl.text("stty -g", { stdin: "inherit" });
    const before = await modes();
    const child = await rl.start(sh("stty raw -echo; echo raw; exec sleep 40"), { stdin: "inherit" });
    await child.waitForOutput("raw");
    const during = await modes();
    await child.stop();
    const afterStop = await modes();
    rl.runSync(sh("stty raw -echo; exec yes"), { stdin: "inherit", outputLimit: 10, check: false });
    const afterLimit = await modes();
    await rl.run("stty -echo", { stdin: "inherit" });
    say([during, afterStop, afterLimit, await modes()].map((each) => each === before));`));
  assert.match((await terminal.done).stdout, /\[false,true,true,false\]/);
});

test("with interactive, less reads its input from us and its keys from the terminal", async () => {
  const body =
    `say((await rl.run("less", { input: "first page\\n" + "x\\n".repeat(500) + "last page\\n", stdout: "inherit", interactive: true })).ok)`;
  const terminal = onTerminal(hostProgram(body), { env: { ...process.env, TERM: "xterm", LESSHISTFILE: "-" } });
  await terminal.sees(/first page/);
  terminal.child.stdin.write("G");
  await terminal.sees(/last page/);
  terminal.child.stdin.write("q");
  assert.match((await terminal.done).stdout, /true/);
});

test("the command line gives its command the terminal in the foreground, whatever stdin is, and only there", async () => {
  await using terminal = await interactiveShell();
  const asks = shellQuote([
    ...cliOf(),
    "--",
    ...sh('read piped; echo ask >/dev/tty && read typed </dev/tty && echo "$piped $typed."'),
  ]);
  terminal.type(`echo x | ${asks}\n`);
  await terminal.sees(/ask/);
  terminal.type("y\n");
  await terminal.sees(/x y\./);
  terminal.type(`echo x | ${asks} & wait $!; echo "asking gave $?."\n`);
  assert.notEqual((await terminal.sees(/asking gave (\d+)\./))[1], "0");
  terminal.type(`${shellQuote([...cliOf(), "--timeout", "0.3", "--", "cat"])} & wait $!; echo "cat gave $?."\n`);
  assert.equal((await terminal.sees(/cat gave (\d+)\./))[1], "124");
});

test("a signal to the whole job is an abort, even when the child's death is seen first", async () => {
  const sleeper = nap();
  const terminal = onTerminal(hostProgram(`
    const controller = new AbortController();
    const child = await rl.start(sh("setsid -f ${sleeper} >/dev/null 2>&1; kill -INT $$"), { stdin: "inherit", signal: controller.signal, check: false });
    while (child.running) await new Promise((resolve) => setImmediate(resolve));
    controller.abort();
    say((await child.wait()).status);`));
  assert.match((await terminal.done).stdout, /"aborted"/);
  sleeper.assertGone();
});

test("the host gets the terminal back from an interactive shell that it has killed", withProc, async () => {
  await using terminal = await interactiveShell();
  const host = hostProgram(`
    const inner = await rl.start("bash --norc -i", { stdin: "inherit", stderr: "inherit", killDelay: 50, env: { PROMPT_COMMAND: "echo up", HISTFILE: "" } });
    await inner.waitForOutput("up");
    await inner.stop();
    say("type now");
    say("got " + await rl.text("head -n 1", { stdin: "inherit" }));`);
  terminal.type(`${shellQuote(host)}\n`);
  await terminal.sees(/type now/);
  terminal.type("true\n");
  await terminal.sees(/got true/);
});

test("a pager behind the host keeps its own modes, and they do not come back after it", async () => {
  const [sleeper, gate] = [nap(), newPath()];
  const wait = `for i in $(seq 900); do [ -e ${gate} ] && break; sleep 0.02; done`;
  const env = { ...process.env, TERM: "xterm", LESSHISTFILE: "-" };
  // Node itself puts back, at its exit, whatever modes it started with.
  const early = onTerminal(
    sh(`before=$(stty -g); "$@" -- yes | less; [ "$before" = "$(stty -g)" ]`, ...cliOf("deno")),
    {
      env,
    },
  );
  await early.sees(/y\s+y/);
  early.child.stdin.write("q");
  assert.equal((await early.done).code, 0);

  const late = onTerminal(
    sh(`{ "$@" -- sh -c 'seq 200; exec ${sleeper}'; echo "ended $?" >&2; } | { ${wait}; less; }`, ...cliOf("deno")),
    { env },
  );
  await sleeper.started();
  fs.writeFileSync(gate, "");
  await late.sees(/22\s+23/);
  sleeper.dismiss();
  await late.sees(/ended 137/);
  late.child.stdin.write("q");
  assert.equal((await late.done).code, 0);
});

for (
  const [ending, code] of [["exits", "process.exit()"], ["crashes", "throw 0"], [
    "is killed",
    "process.kill(process.pid, 9)",
  ]]
) {
  test(`a host that ${ending} while its child is in raw mode leaves the terminal sane, in a script and at a prompt`, {
    skip: !hasProc || (isOldDeno && ending === "crashes"),
  }, async () => {
    const sleeper = nap();
    const host = shellQuote(hostProgram(`
      const child = await rl.start(sh("stty raw; echo raw; exec ${sleeper}"), { stdin: "inherit" });
      await child.waitForOutput("raw");
      ${code}`));
    const isSane = `for i in $(seq 500); do stty -a | grep -q ' icanon' && echo "sane $?" && break; sleep 0.02; done`;
    assert.match((await onTerminal(sh(`${host}; ${isSane}`)).done).stdout, /sane 0/);
    await using terminal = await interactiveShell();
    terminal.type(`${host}; ${isSane}\n`);
    await terminal.sees(/sane 0/);
    await sleeper.gone();
  });
}
