import assert from "node:assert/strict";
import { folder, newPath } from "../support/files.ts";
import { cliOf, exec, hostProgram, inHost, RUNTIME, said } from "../support/hosts.ts";
import { assertHas, sh } from "../support/processes.ts";
import { hasProc, isOldDeno, test, withProc } from "../support/test.ts";

test("on every route, a child has descriptors 0 to 2 and no other", async () => {
  const lists = await inHost(`
    const log = "${newPath()}";
    const command = ["python3", "-c", "import os, sys; fds = [fd for fd in range(256) if os.path.exists(f'/proc/self/fd/{fd}') and os.readlink(f'/proc/self/fd/{fd}') != '/dev/urandom']; print(*fds, file=open(sys.argv[1], 'a'))", log];
    const file = { file: "${newPath()}" };
    fs.writeFileSync(file.file, "");
    for (const common of [{}, { timeout: "20s" }]) {
      for (const options of [
        {}, { input: "a" }, { input: new Uint8Array(1e6) }, { stderr: "stdout" }, { stdout: "inherit", stderr: "stdout" },
        { stdin: file }, { stdout: file, stderr: "stdout", leftovers: "keep" }, { stdin: "inherit", stdout: "ignore", stderr: "inherit" },
      ]) {
        await rl.run(command, { ...common, ...options });
        rl.runSync(command, { ...common, ...options });
      }
      await rl.pipeline([command, command, command], common);
    }
    await rl.pipeline([command, command], { idleTimeout: "20s" });
    await (await rl.start(command)).wait();
    await rl.startDetached(command, { stdout: file });
    const lines = () => fs.readFileSync(log, "utf8").trim().split("\\n");
    while (lines().length < 42) await new Promise((resolve) => setTimeout(resolve, 5));
    say([...new Set(lines())]);`);
  // What the test runner itself was given is not ours, and nor is the /dev/urandom that Bun 1.3 leaves open.
  const inherited = (await exec(["ls", "/proc/self/fd"])).stdout.split("\n").filter((fd) => fd > 3);
  assert.deepEqual(lists.map((list) => list.split(" ").filter((fd) => !inherited.includes(fd)).join()), ["0,1,2"]);
});

/** Starts a program after that line of Python. */
const after = (line) => ["python3", "-c", `import os, signal, sys; ${line}; os.execvp(sys.argv[1], sys.argv[1:])`];

test("a host that blocks or ignores SIGTERM does not pass that on", withProc, async () => {
  const host = hostProgram(`
    const options = { timeout: 50, killDelay: "20s", check: false };
    say([(await rl.run("sleep 40", options)).signal, rl.runSync("sleep 40", options).signal, await rl.text("grep SigBlk /proc/self/status")]);`);
  for (const line of ["signal.pthread_sigmask(signal.SIG_BLOCK, [15])", "signal.signal(15, signal.SIG_IGN)"]) {
    assert.deepEqual(await said([...after(line), ...host]), ["SIGTERM", "SIGTERM", `SigBlk:\t${"0".repeat(16)}`]);
  }
});

test("a host that ignores SIGCHLD still gets exit codes", async () => {
  for (const call of ["await rl.run", "rl.runSync"]) {
    const host = hostProgram(`say((${call}(sh("exit 3"), { check: false })).exitCode)`);
    assert.equal(await said([...after("signal.signal(signal.SIGCHLD, signal.SIG_IGN)"), ...host]), 3);
  }
});

test(
  "calls work from a deleted working directory, and leave the host in it",
  { skip: isOldDeno || !hasProc },
  async () => {
    const dir = folder();
    const answer = await inHost(
      `
    process.cwd();
    fs.rmdirSync("${dir}");
    const options = { cwd: "/tmp", timeout: "20s" };
    say([rl.textSync("echo hi", options), await rl.text("echo hi", options), rl.runSync("true", { check: false }).fault.code, fs.readlinkSync("/proc/self/cwd")]);`,
      { cwd: dir },
    );
    assert.deepEqual(answer, ["hi", "hi", "cwd-not-found", `${dir} (deleted)`]);
  },
);

/** Runs a program whose stdout nobody reads, and exits with its code. */
const STALLED = `
import os, socket, subprocess, sys
ends = {"pipe": os.pipe, "terminal": os.openpty, "socket": socket.socketpair}[sys.argv[1]]()
sys.exit(subprocess.run(sys.argv[2:], stdout=ends[1], timeout=20).returncode)`;

for (const kind of ["pipe", "terminal", "socket"]) {
  test(`a stalled ${kind} as stdout keeps neither the command line nor a host from exiting`, {
    skip: kind === "terminal" && !hasProc,
  }, async () => {
    const teeing = (call, ending) =>
      hostProgram(`console.error((${call}("yes", { stdout: "tee", timeout: 300, check: false })).status); ${ending}`);
    // Where no such write can be given up, the host has to ask to exit.
    const ending = (RUNTIME === "deno" && (kind !== "pipe" || isOldDeno || !hasProc)) ||
        (kind === "socket" && /^1\.[34]\./.test(process.versions.bun))
      ? "process.exit()"
      : "";
    const hosts = [
      teeing("await rl.run", ending),
      teeing("await rl.run", "process.exit()"),
      teeing("rl.runSync", ending),
    ];
    const [cli, ...others] = await Promise.all(
      [[...cliOf(), "--timeout", "0.3", "--idle-timeout", "9", "--", "yes"], ...hosts].map((argv) =>
        exec(["python3", "-c", STALLED, kind, ...argv])
      ),
    );
    assert.equal(cli.code, 124, cli.stderr);
    for (const [index, host] of others.entries()) {
      assertHas(host, { code: 0, stderr: "timeout\n" }, `host ${index}: ${host.stderr}`);
    }
  });
}

/** Reads a program's stdout slowly, and says whether it was four times the numbers to 100,000. */
const SLOW = `
import os, socket, subprocess, sys, time, tty
ours, theirs = {"pipe": os.pipe, "terminal": os.openpty, "socket": lambda: [end.detach() for end in socket.socketpair()]}[sys.argv[1]]()
if os.isatty(theirs): tty.setraw(theirs)
child = subprocess.Popen(sys.argv[2:], stdout=theirs)
os.close(theirs)
expected, seen = subprocess.check_output(["seq", "100000"]) * 4, bytearray()
try:
    while len(seen) <= len(expected) and (chunk := os.read(ours, 7001)):
        seen += chunk
        time.sleep(0.0005)
except OSError:
    pass
os.close(ours)
print(seen == expected, child.wait(20))`;

for (const kind of ["pipe", "terminal", "socket"]) {
  test(`a slow ${kind} as stdout gets every byte once, and stays blocking for others`, async () => {
    const host = hostProgram(`
      await rl.run("seq 100000", { stdout: "tee" });
      rl.runSync("seq 100000", { stdout: "tee" });
      await rl.run("seq 100000", { stdout: "inherit" });`);
    assertHas(await exec(["python3", "-c", SLOW, kind, ...sh('"$@"; seq 100000', ...host)]), {
      stdout: "True 0\n",
      stderr: "",
    });
  });
}

test("so does a slow FIFO that is given as a file", async () => {
  const fifo = newPath();
  await exec(["mkfifo", fifo]);
  const reader = exec(sh(`{ sleep 0.2; dd bs=7001; } <${fifo} 2>/dev/null | head -c 600000`));
  await inHost(`await rl.run("seq 100000", { stdout: { file: "${fifo}" } }); say(0)`);
  assert.ok((await reader).stdout === (await exec(["seq", "100000"])).stdout);
});
