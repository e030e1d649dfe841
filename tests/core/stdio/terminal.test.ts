import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRunner, lines, pipeline, run, shellQuote, start, startDetached } from "../../../mod.ts";
import { fakeBackend } from "../../support/fakes.ts";
import { exists, newPath, read } from "../../support/files.ts";
import { cliOf, exec, hostProgram, launch } from "../../support/hosts.ts";
import { assertHas, nap, sh, until } from "../../support/processes.ts";
import { hasProc, test } from "../../support/test.ts";

const terminal = true;

test("a wrong combination is refused with the reason before anything starts", async () => {
  const ran = newPath();
  const touch = ["touch", ran];
  const refusals = [
    [{ stderr: "capture" }, /no separate stderr/],
    [{ stderr: { file: newPath() } }, /no separate stderr/],
    [{ stderr: "inherit" }, /no separate stderr/],
    [{ onStderr() {} }, /no stderr for onStderr/],
    [{ stdin: { file: "/dev/null" } }, /stdin cannot be a file/],
    [{ interactive: true }, /own terminal and the host's/],
    [{ terminal: { columns: 0 } }, /terminal.columns must be 1 to 4096; got 0/],
    [{ terminal: { rows: 1.5 } }, /terminal.rows must be a whole number/],
    [{ terminal: { cols: 80 } }, /use columns/],
    [{ terminal: "yes" }, /true, false or/],
  ];
  for (const [options, reason] of refusals) await assert.rejects(run(touch, { terminal, ...options }), reason);
  await assert.rejects(pipeline([touch, "cat"], { terminal }), /last alone/);
  await assert.rejects(pipeline([{ command: touch, terminal }, "cat"]), /last alone/);
  await assert.rejects(startDetached(touch, { terminal }), /cannot serve terminal/);
  assert.throws(() => lines(touch, { terminal, source: "stderr" }), /no stderr for source/);
  assert.equal(exists(ran), false);
});

test("a call can turn its runner's terminal off, and a pipeline's last stage can have one", async () => {
  const runner = createRunner({ terminal });
  assert.match(await runner.text("tty"), /^\/dev\/pts/);
  assert.equal(await runner.text("tty", { terminal: false, check: false }), "not a tty");
  const { stdout } = await pipeline(["seq 3", { command: sh("[ -t 0 ] && wc -l"), terminal }]);
  assert.equal(stdout, "1\r\n2\r\n3\r\n3\r\n");
});

test("a backend is asked for a terminal only if it declares that", async () => {
  const refused = await createRunner({ backend: fakeBackend() }).run("top", { terminal, check: false });
  assert.deepEqual([refused.status, refused.fault.code], ["start-failed", "terminal-unavailable"]);

  const [fake, sizes] = [fakeBackend({ diesOf: ["SIGHUP"] }), []];
  const spawn = (request) => ({ ...fake.spawn(request), resize: (size) => void sizes.push(size) });
  const child = await createRunner({ backend: { capabilities: ["terminal"], spawn } }).start("top", {
    terminal: { rows: 9 },
  });
  assertHas(fake.children[0].request, {
    terminal: { columns: 80, rows: 9 },
    stdin: "pipe",
    stdout: "pipe",
    stderr: "stdout",
  });
  await child.resize({ columns: 10, rows: 11 });
  assertHas(await child.stop(), { signal: "SIGHUP", termination: "terminate" });
  assert.deepEqual(sizes, [{ columns: 10, rows: 11 }]);
});

test("the command line gives a terminal under a pipe, and types its own input", async () => {
  const piped = await exec([...cliOf(), "--terminal", "--", ...sh("cat; stty size; exit 3")], { input: "hi\n" });
  assertHas(piped, { code: 3, stdout: "hi\r\nhi\r\n24 80\r\n", stderr: "" });
  const json = await exec([...cliOf(), "--terminal-size", "120 X 40", "--json", "stty", "size"]);
  assert.equal(JSON.parse(json.stdout).stdout, "40 120\r\n");
  assertHas(await launch([...cliOf(), "--terminal", "echo", "open"], { input: null }).done, {
    code: 0,
    stdout: "open\r\n",
  });
  for (const size of ["0x10", "wide"]) {
    const { code, stderr } = await exec([...cliOf(), "--terminal-size", size, "true"]);
    assert.deepEqual([code, /--terminal-size/.test(stderr)], [2, true]);
  }
});

/** A person's bash, in a tmux server that is the test's own. */
async function person(shell = ["bash", "--norc", "--noediting"]) {
  const tmux = ["tmux", "-S", newPath("socket"), "-f", "/dev/null"];
  const server = await start([...tmux, "-D"], { timeout: "60s", env: { TMUX: null } });
  const ask = async (...args) => (await run([...tmux, ...args])).stdout;
  await until(() => exists(tmux[2]));
  await ask("new", "-d", "-x", "100", "-y", "30", "env", "HISTFILE=", "PS1=$ ", ...shell, "-i");
  let turn = 0;
  const self = {
    ask,
    type: (keys) => ask("send-keys", "-l", keys),
    async sees(pattern) {
      let shown;
      return await until(async () => pattern.exec(shown = await ask("capture-pane", "-p")) ?? void await sleep(20))
        .catch(() => assert.fail(`no ${pattern} in:\n${shown}`));
    },
    /** Types a command line, and gives a wait for its exit code that also checks the terminal. */
    async runs(argv) {
      const same =
        `for i in $(seq 200); do [ $modes = $(stty -g) ] && break; sleep 0.02; done; [ $modes = $(stty -g) ]`;
      await self.type(`modes=$(stty -g); ${shellQuote(argv)}; code=$?; ${same}; echo; echo end${++turn} $code $?\r`);
      return async () => {
        const [, code, differs] = await self.sees(new RegExp(`end${turn} (\\d+) (\\d)`));
        assert.equal(differs, "0");
        return Number(code);
      };
    },
    [Symbol.asyncDispose]: () => server.stop(),
  };
  return self;
}

const VI = ["vi", "-u", "NONE", "-N", "-n", "-i", "NONE"];

test("a person edits with vi under tmux, resizes it, and gets a sane terminal back", async () => {
  const file = newPath();
  await using user = await person();
  const ended = await user.runs([...cliOf(), "--terminal", "--", ...VI, file]);
  await user.sees(/^~$/m);
  await user.type(":echo &columns 'by' &lines\r");
  await user.sees(/100 by 30/);
  await user.ask("resize-window", "-x", "70", "-y", "40");
  await user.sees(/(^~\n){38}/m);
  await user.type(":echo &columns 'by' &lines\r");
  await user.sees(/70 by 40/);
  await user.type("ihello\x1b:wq\r");
  assert.equal(await ended(), 0);
  assert.equal(read(file), "hello\n");
  assert.equal(await (await user.runs([...cliOf(), "--terminal", "no-such-program"]))(), 126);
});

for (const call of ["await rl.run", "rl.runSync"]) {
  test(`with ${call.split(".")[1]}, keys pass through while it records, and what a killed program left on is undone`, async () => {
    const [sleeper, record] = [nap(), newPath()];
    const script =
      `trap 'echo interrupted' INT; printf '\\033[?1049h\\033[?25l\\033[?1000h'; echo up$?; ${sleeper}; kill -KILL $$`;
    await using user = await person();
    const ended = await user.runs(hostProgram(`
      const { stdout } = ${call}(sh(${
      JSON.stringify(script)
    }), { terminal: true, stdin: "inherit", stdout: "tee", check: false });
      fs.writeFileSync("${record}", stdout);`));
    await Promise.all([user.sees(/up0/), sleeper.started()]);
    const modes = () => user.ask("display", "-p", "#{alternate_on}#{cursor_flag}#{mouse_any_flag}");
    assert.equal(await modes(), "101\n");
    await user.type("\x03");
    assert.equal(await ended(), 0);
    assert.equal(await modes(), "010\n");
    assert.match(read(record), /up0[^]*interrupted/);
  });
}

for (const ending of ["await child.stop()", "process.exit()", "throw 0", "process.kill(process.pid, 9)"]) {
  test(`the host's modes are put back after ${ending}`, { skip: !hasProc && !ending.includes("stop") }, async () => {
    const sleeper = nap();
    // Unlike bash, dash puts no modes back itself.
    await using user = await person(["dash"]);
    const ended = await user.runs(hostProgram(`
      const child = await rl.start("${sleeper}", { terminal: true, stdin: "inherit", stdout: "tee" });
      ${ending}`));
    await ended();
    await sleeper.gone();
    assert.equal(await (await user.runs(["true"]))(), 0);
  });
}
