import assert from "node:assert/strict";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { lines, linesSync, run, runSync, start, text, textSync } from "../../../mod.ts";
import { exists, folder, newPath } from "../../support/files.ts";
import { canUnshare, hostProgram, inHost, isRoot, launch, said } from "../../support/hosts.ts";
import { assertHas, collect, nap, sh, until } from "../../support/processes.ts";
import { hasProc, isOldBun, test, TREE, withProc } from "../../support/test.ts";

const terminal = true;
const counted = (count) => Array.from({ length: count }, (_, index) => `${index + 1}`);

test("the child has a controlling terminal for all three streams, in every kind of call", async () => {
  const command = sh("[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && stty size && echo $TERM >&2 && echo own >/dev/tty");
  const expected = ["24 80", "xterm-256color", "own"];
  const whole = { stdout: `${expected.join("\r\n")}\r\n`, stderr: "", ok: true };
  assertHas(await run(command, { terminal }), whole);
  assertHas(runSync(command, { terminal }), whole);
  assertHas(await (await start(command, { terminal })).wait(), { ...whole, containment: TREE });
  assert.equal(await text(command, { terminal }), expected.join("\r\n"));
  assert.equal(textSync(command, { terminal }), expected.join("\r\n"));
  assert.deepEqual(await collect(lines(command, { terminal })), expected);
  assert.deepEqual([...linesSync(command, { terminal })], expected);
});

test("the size, the variables, the arguments and argv0 are the ones asked for", async () => {
  assert.equal(await text("stty size", { terminal: { columns: 132, rows: 50 } }), "50 132");
  assert.equal(await text("stty size", { terminal: { rows: 5 } }), "5 80");
  assert.equal(
    await text("/usr/bin/env", { terminal, inheritEnv: false, env: { "a.b": "é" } }),
    "TERM=xterm-256color\r\na.b=é",
  );
  assert.equal(await text(sh("echo $TERM"), { terminal, env: { TERM: "vt100" } }), "vt100");
  assert.equal(await text(["sh", "-c", "echo $0"], { terminal, argv0: "-x $y" }), "-x $y");
  const env = { ...process.env, COLUMNS: "7", LINES: "7", TERM: "dumb" };
  assert.equal(
    await inHost('say(await rl.text(sh("echo $COLUMNS$LINES$TERM"), { terminal: true }))', { env }),
    "xterm-256color",
  );
});

test("the exit status is the child's own, so SIGINT is told from exit 130", async () => {
  for (const code of [3, 126, 127, 130]) {
    assertHas(await run(sh(`exit ${code}`), { terminal, check: false }), { status: "exited", exitCode: code });
  }
  const child = await start(nap().argv, { terminal, check: false });
  await child.write("\x03");
  assertHas(await child.wait(), { status: "signaled", signal: "SIGINT", exitCode: null, termination: "none" });
});

test("Ctrl-C works under a host that was started with it ignored", async () => {
  const host = hostProgram(`const child = await rl.start("sleep 30", { terminal: true, check: false });
    await child.write("\\x03"); say((await child.wait()).signal)`);
  assert.equal(await said(sh("trap '' INT; exec \"$@\"", ...host)), "SIGINT");
});

test("the child ignores none of a terminal's signals, whatever its host was started with", async () => {
  const signals = "HUP INT QUIT TSTP TTIN TTOU";
  const listIgnored = ["perl", "-e", `print grep { $SIG{$_} eq "IGNORE" } qw(${signals})`];
  const host = hostProgram(`say(await rl.text(${JSON.stringify(listIgnored)}, { terminal: true }))`);
  assert.equal(await said(sh(`trap '' ${signals}; exec "$@"`, ...host)), "");
});

test("a program that cannot start fails as it does on pipes", async () => {
  const cwd = folder({ crlf: "#!/bin/sh\r\n", plain: "", busy: "#!/bin/sh\n" });
  const cases = { "no-such-program": "not-found", "./crlf": "bad-interpreter", "./plain": "not-executable" };
  for (const [command, code] of Object.entries(cases)) {
    for (const measure of [false, true]) {
      const { status, fault, stdout } = await run(command, { terminal, cwd, check: false, timeout: "1h", measure });
      assert.deepEqual([status, fault.code, stdout], ["start-failed", code, ""]);
    }
  }
  const writing = fs.openSync(`${cwd}/busy`, "a");
  assertHas(await run("./busy", { terminal, cwd, check: false }), { status: "start-failed", pid: null });
  fs.closeSync(writing);
});

test("no byte is lost at exit, with a slow reader or a blocked host", async () => {
  for (const count of [1500, 2500, 20_000]) {
    const child = await start(sh(`read go; exec seq ${count}`), { terminal, drainTimeout: 0 });
    await child.write("\n");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
    assert.equal((await child.wait()).stdout, `\r\n${counted(count).join("\r\n")}\r\n`);

    const seen = [];
    const onStdout = (line) => seen.push(line) % 700 === 1 ? sleep(10) : undefined;
    await run(["seq", count], { terminal, onStdout, drainTimeout: 0 });
    assert.deepEqual(seen, counted(count));
  }
  const many = await Promise.all(counted(40).map(() => text("seq 2000", { terminal })));
  assert.deepEqual([...new Set(many)], [counted(2000).join("\r\n")]);
});

test("a reader that stalls holds the child up", async () => {
  const finished = newPath();
  const child = await start(sh(`seq 3000000; touch ${finished}`), { terminal });
  const reader = child.lines();
  await reader.next();
  let last = -1;
  await until(async () => last === (last = child.read().cursor.stdout) || void await sleep(200));
  assert.ok(last < 2 ** 22, `${last}`);
  assert.equal(exists(finished), false);
  assertHas(await child.stop(), { status: "stopped", termination: "terminate" });
});

test("a flood stays in flat memory, and limits, deadlines and secrets hold", async () => {
  const growth = await inHost(`
    const flood = (size) => rl.run(["head", "-c", size, "/dev/zero"], { terminal: true, outputLimit: 1000, overflow: "tail" });
    await flood("40M");
    const before = process.memoryUsage.rss();
    say([(await flood("160M")).output.stdout.bytes, process.memoryUsage.rss() - before]);`);
  assert.equal(growth[0], 160 * 2 ** 20);
  assert.ok(growth[1] < 60 * 2 ** 20, `${growth}`);
  assertHas(await run("yes", { terminal, outputLimit: 6, check: false }), {
    status: "output-limit",
    stdout: "y\r\ny\r\n",
  });
  assert.equal((await run(nap().argv, { terminal, idleTimeout: 50, check: false })).fault.code, "idle-timeout");
  assert.doesNotMatch(await text("echo hunter2", { terminal, secrets: ["hunter2"] }), /hunter2/);
});

test("output that nobody wants is read all the same, and a file gets it as the terminal gave it", async () => {
  assertHas(await run(sh("[ -t 1 ] && seq 100000"), { terminal, stdout: "ignore" }), { ok: true, stdout: "" });
  const file = newPath();
  await run(sh("[ -t 1 ] && echo out && echo err >&2"), { terminal, stdout: { file }, leftovers: "keep" });
  assert.equal(fs.readFileSync(file, "utf8"), "out\r\nerr\r\n");
});

test("a child that closes its three streams keeps its terminal", async () => {
  const command = sh("exec </dev/null >/dev/null 2>&1; sleep 0.1; echo still >/dev/tty");
  assert.equal(await text(command, { terminal }), "still");
});

test("resize tells the program once, and does nothing after its end", async () => {
  const child = await start(sh("trap 'stty size' WINCH; echo up; for i in $(seq 900); do sleep 0.05; done"), {
    terminal,
  });
  await child.waitForOutput("up");
  await child.resize({ columns: 100, rows: 30 });
  await child.waitForOutput("30 100");
  await Promise.all([50, 60, 70].map((columns) => child.resize({ columns, rows: 10 })));
  await child.waitForOutput("10 70");
  await assert.rejects(child.resize({ columns: 0, rows: 1 }), /size.columns must be 1 to 4096/);
  assert.match((await child.stop()).stdout, /^up\r\n30 100\r\n10 70\r\n/);
  await child.resize({ columns: 20, rows: 20 });
  await using piped = await start("cat");
  await assert.rejects(piped.resize({ columns: 1, rows: 1 }), /no terminal/);
});

for (const shell of ["bash --norc -i", "dash -i", "mksh -i", "zsh -f"]) {
  test(`a stop ends ${shell} at once, with its jobs`, async () => {
    const sleeper = nap();
    const child = await start(shell, { terminal, killDelay: "1h", env: { HISTFILE: "" } });
    await child.write(`${sleeper} & nohup ${sleeper} >/dev/null & ${sleeper}\n`);
    await sleeper.started(3);
    assertHas(await child.stop(), { status: "stopped", termination: "terminate" });
    sleeper.assertGone();
  });
}

test("a stop leaves any other program the time to clean up", withProc, async () => {
  const script = `import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.2), print("saved"), sys.exit(0)))
print("up")
for _ in range(4000): time.sleep(0.01)  # a signal that comes just before a sleep is handled after it`;
  const child = await start(["python3", "-c", script], { terminal });
  await child.waitForOutput("up\r\n");
  assertHas(await child.stop(), { stdout: "up\r\nsaved\r\n", exitCode: 0 });
});

test("the last words of a grandchild are read, however long it was silent", async () => {
  const script = "trap '' HUP; trap 'sleep 1; echo saved; exit' TERM; echo up; sleep 40 & wait";
  // This one keeps the output open, so that its end cannot be waited for.
  const holder = `${folder()}/holder`;
  fs.copyFileSync("/bin/sleep", holder);
  for (const options of [{ terminal }, {}]) {
    const child = await start(sh(`(trap '' HUP; exec ${holder} 4) & sh -c "$1" & wait`, script), {
      ...options,
      spare: ["holder"],
    });
    await child.waitForOutput("up");
    assert.match((await child.stop()).stdout, /saved/);
  }
});

test("the jobs of an interactive shell are gone after the host's SIGKILL", async () => {
  const sleeper = nap();
  const jobs = `${sleeper} & ${hasProc ? `nohup ${sleeper} >/dev/null & disown;` : `${sleeper} &`} ${sleeper}`;
  const host = launch(
    hostProgram(`const child = await rl.start("bash --norc -i", { terminal: true, env: { HISTFILE: "" } });
    await child.write("${jobs}\\n"); await child.wait();`),
  );
  await sleeper.started(3);
  host.child.kill("SIGKILL");
  await sleeper.gone();
});

test("a job that outlives its shell is a leftover like any other", withProc, async () => {
  const sleeper = nap();
  const result = await run(["bash", "-c", `set -m; ${sleeper} & sleep 0.1`], { terminal, drainTimeout: 20 });
  assertHas(result, { ok: true, leftovers: "stopped" });
  sleeper.assertGone();
});

test("closing stdout hangs the terminal up, which is no failure", async () => {
  const child = await start(nap().argv, { terminal });
  await child.closeStdout();
  assertHas(await child.wait(), { ok: true, signal: "SIGHUP" });
});

test("no terminal leaks into another child or stays open, and 100 idle ones leave file I/O alone", async () => {
  const seen = await inHost(`
    const held = () => fs.readdirSync("/proc/self/fd").filter((fd) => { try { return fs.readlinkSync("/proc/self/fd/" + fd).startsWith("/dev/pt"); } catch {} }).length;
    const idle = await Promise.all(Array.from({ length: 100 }, () => rl.start("sleep 50", { terminal: true })));
    const sizes = await Promise.all(Array.from({ length: 20 }, async () => (await fs.promises.readFile("/bin/sh")).length));
    const list = sh("ls -l /proc/$$/fd | grep -c /dev/pt; :");
    const others = [await rl.text(list, { terminal: true, timeout: "1h" }), await rl.text(list), rl.textSync(list, { terminal: true })];
    await Promise.all(idle.map((child) => child.stop()));
    await rl.run("true", { terminal: true, cwd: "/no/such", check: false });
    await rl.run("yes", { terminal: true, outputLimit: 1, check: false });
    for (let i = 0; i < 500 && held() > 0; i++) await new Promise((resolve) => setTimeout(resolve, 10));
    say([sizes.every(Boolean), others, held()]);`);
  assert.deepEqual(seen, [true, ["3", "0", "3"], 0]);
});

test("another user gets a terminal that is its own", { skip: !isRoot || isOldBun }, async () => {
  const command = sh("id -u >/dev/stdout; stat -c %u $(tty)");
  assert.equal(await text(command, { terminal, uid: 65534, gid: 65534, cwd: "/" }), "65534\r\n65534");
});

test("where a part is missing, the run says what would provide a terminal", { skip: !canUnshare }, async () => {
  const host = hostProgram(`const faultOf = async (measure) =>
    (await rl.run("/bin/true", { terminal: true, check: false, measure })).fault;
    say([await faultOf(false), await faultOf(true)])`);
  const hidings = {
    "mount -t tmpfs none /dev/pts": /dev\/ptmx and \/dev\/pts/,
    "mount -t devpts -o newinstance,max=1 none /dev/pts; exec 7<>/dev/ptmx": /all are in use/,
    "mount --bind /dev/null /dev/ptmx": /refused to set it up \(.+\)/,
    "mount --bind /bin/false /usr/bin/perl": /perl/,
  };
  for (const [hide, remedy] of Object.entries(hidings)) {
    for (const { code, message } of await said(["unshare", "--mount", ...sh(`${hide}; exec "$@"`, ...host)])) {
      assert.equal(code, "terminal-unavailable");
      assert.match(message, remedy);
    }
  }
  const body = 'say((await rl.run("/bin/true", { terminal: true, check: false })).fault.message)';
  assert.match(await said(hostProgram(body, { runtime: "deno", denoFlags: ["--allow-run"] })), /needs --allow-all/);
});
