import assert from "node:assert/strict";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { shellQuote } from "../../mod.ts";
import { exists, newPath } from "../support/files.ts";
import { cliOf, hostProgram, interactiveShell, onTerminal } from "../support/hosts.ts";
import { nap, sh, statOf, until } from "../support/processes.ts";
import { hasProc, test, withProc } from "../support/test.ts";

const statesOf = (sleeper) => sleeper.sleepers().map((pid) => statOf(pid).state).join("");

for (
  const [name, body] of Object.entries({
    "an asynchronous call": (command) => `say((await rl.run(${command}, options)).status)`,
    "a measured call": (command) => `say((await rl.run(${command}, { ...options, measure: true })).status)`,
    "a blocking call": (command) => `say(rl.runSync(${command}, options).status)`,
    "a call beside a blocking one": (command) =>
      `const child = await rl.start(${command}, options);
    rl.runSync(sh("for i in $(seq 900); do [ -e " + gate + " ] && break; sleep 0.05; done")); say((await child.wait()).status)`,
  })
) {
  test(`Ctrl-Z pauses the tree of ${name} until fg, and the pause does not count`, async () => {
    const [sleeper, gate] = [nap(), newPath()];
    const script = `${
      hasProc ? "setsid -f env -i" : ""
    } /bin/${sleeper} >/dev/null 2>&1 & ${sleeper} & until [ -e ${gate} ] || ! kill -0 $!; do sleep 0.02; done`;
    const options =
      `const gate = "${gate}", options = { timeout: "4s", check: false, leftovers: "stop-all", drainTimeout: 0 };`;
    await using terminal = await interactiveShell();
    terminal.type(`${shellQuote(hostProgram(options + body(`sh(${JSON.stringify(script)})`)))}\n`);
    await sleeper.started(2);
    // The later ones come while the host is still catching up with the one before.
    for (const pauseMs of [4000, 0, 0, 0, 0, 0]) {
      terminal.type("\x1a");
      await until(() => statesOf(sleeper) === "TT");
      await sleep(pauseMs);
      terminal.type("fg\n");
      await until(() => statesOf(sleeper) === "SS");
    }
    fs.writeFileSync(gate, "");
    assert.equal((await terminal.sees(/"(exited|timeout)"/))[1], "exited");
    sleeper.assertGone();
  });
}

test("Ctrl-Z gives the prompt back even in the middle of a spawn", withProc, async () => {
  const gate = newPath();
  const host = hostProgram(`
    await rl.run("true");
    console.log("host " + process.pid + ".");
    for (const end = Date.now() + 50_000; !fs.existsSync("${gate}") && Date.now() < end;) await rl.run("true");`);
  await using terminal = await interactiveShell();
  terminal.type(`${shellQuote(host)}\n`);
  const [, pid] = await terminal.sees(/host (\d+)\./);
  const threads = () => fs.readdirSync(`/proc/${pid}/task`).map((id) => statOf(`${pid}/task/${id}`).state);
  for (let count = 0; count < 60; count++) {
    terminal.type("\x1a");
    await until(() => threads().every((state) => state === "T"));
    terminal.type("fg\n");
    await until(() => !threads().includes("T"));
  }
  fs.writeFileSync(gate, "");
  terminal.type("echo ended$?\n");
  assert.equal((await terminal.sees(/ended(\d+)/))[1], "0");
});

test("a suspended host that is killed takes its paused tree with it", async () => {
  const [sleeper, asked] = [nap(), newPath()];
  await using terminal = await interactiveShell();
  terminal.type(`${shellQuote(hostProgram(`await rl.run(sh("trap 'touch ${asked}' TERM; ${sleeper} & wait"))`))}\n`);
  await sleeper.started();
  terminal.type("\x1a");
  await until(() => statesOf(sleeper) === "T");
  terminal.type("kill -KILL %1\n");
  await sleeper.gone();
  assert.equal(exists(asked), true);
});

for (
  const [name, hostOf] of Object.entries({
    "the command line": (argv) => [...cliOf(), "--kill-delay", "20", "--", ...argv],
    "a host that aborts on it": (argv) =>
      hostProgram(`const controller = new AbortController(); process.on("SIGINT", () => controller.abort());
      await rl.run(${
        JSON.stringify(argv)
      }, { interactive: true, stdout: "inherit", killDelay: "20s", check: false, signal: controller.signal })`),
    "a host that dies of it": (argv) =>
      hostProgram(`await rl.run(${JSON.stringify(argv)}, { interactive: true, stdout: "inherit", killDelay: "20s" })`),
  })
) {
  test(
    `under ${name}, a child gets to finish its work after Ctrl-C`,
    withProc,
    async () => {
      const [sleeper, saved] = [nap(), newPath()];
      const python = `
import time
try:
    print("working", flush=True); time.sleep(40)
except KeyboardInterrupt:
    time.sleep(0.3); open("${saved}", "w")`;
      await using terminal = await interactiveShell();
      terminal.type(`${shellQuote(hostOf(sh(`${sleeper} & python3 -c "$1"; :`, python)))}\n`);
      await Promise.all([sleeper.started(), terminal.sees(/working/)]);
      terminal.type("\x03");
      await sleeper.gone();
      assert.equal(exists(saved), true);
    },
  );
}

test("a SIGINT that did not come from the terminal stops the child at once", async () => {
  const terminal = onTerminal([...cliOf(), "--kill-delay", "1h", "--", ...sh(`echo "host $PPID."; exec ${nap()}`)], {
    env: { ...process.env, RUNLEASH_SPAWN_HELPER: "never" },
  });
  process.kill(Number((await terminal.sees(/host (\d+)\./))[1]), "SIGINT");
  assert.equal((await terminal.done).code, 130);
});
