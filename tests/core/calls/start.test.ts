import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { setTimeout as sleep } from "node:timers/promises";
import { CommandFailedError, CommandNotFoundError, CommandTimeoutError, start } from "../../../mod.ts";
import { exists, newPath } from "../../support/files.ts";
import { assertHas, collect, failure, isAlive, nap, sh, until } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

const textOf = (stream) => new Response(stream).text();

test("start gives a handle that is no thenable, and await using stops its tree", async () => {
  const sleeper = nap();
  let handle;
  {
    await using child = await start(sh(`${sleeper} & wait`));
    await sleeper.started();
    assert.deepEqual([isAlive(child.pid), child.running, "then" in child], [true, true, false]);
    handle = child;
  }
  sleeper.assertGone();
  assert.equal(handle.running, false);
  assertHas(await handle.wait(), { ok: false, status: "stopped", termination: "terminate" });
  assert.equal(await handle.stop(), await handle.wait());
});

test("start rejects if nothing started, checked or not; wait is checked", async () => {
  assert.ok(await failure(start("no-such-program", { check: false })) instanceof CommandNotFoundError);
  const child = await start(sh("exit 3"));
  assert.ok(await failure(child.wait()) instanceof CommandFailedError);
  assert.equal((await child.stop()).exitCode, 3);
});

test("deadlines work without anyone waiting", async () => {
  const child = await start(nap().argv, { timeout: 20 });
  await until(() => !child.running);
  assert.ok(await failure(child.wait()) instanceof CommandTimeoutError);
});

test("the streams are real web streams of bytes", async () => {
  const child = await start("gzip -d");
  assert.ok(
    child.stdout instanceof ReadableStream && child.stdin instanceof WritableStream && child.stdout === child.stdout,
  );
  const data = "line\n".repeat(3e6);
  const [, output] = await Promise.all([
    new Blob([gzipSync(data)]).stream().pipeTo(child.stdin),
    textOf(child.stdout),
  ]);
  assert.ok(output === data);
  assert.deepEqual([(await child.wait()).stdout.length, await textOf(child.stderr)], [8 * 2 ** 20, ""]);
});

test("an unread child never blocks, and a late reader is told what it missed", async () => {
  const child = await start("seq 1000000", { outputLimit: 20 });
  const untouched = child.stdout;
  assert.equal((await child.wait()).stdout, "9998\n999999\n1000000\n");
  await assert.rejects(untouched.getReader().read(), /were dropped before this reader came/);
  await assert.rejects(collect(child.lines()), /from: "oldest"/);
  assert.deepEqual(await collect(child.lines({ from: "oldest" })), ["999999", "1000000"]);
  assert.deepEqual(await collect(child.lines({ from: "now" })), []);
});

test("an attached reader holds the child up, and cancelling only detaches it", async () => {
  const finished = newPath();
  const child = await start(sh('read a; head -c 20000000 /dev/zero; touch "$1"', finished));
  const reader = child.stdout.getReader();
  await Promise.all([reader.read(), child.write("\n")]);
  await sleep(200);
  assert.equal(exists(finished), false);
  await reader.cancel();
  assertHas(await child.wait(), { ok: true });
});

test("stop overrides a reader that has stopped reading, which still gets all that was written", async () => {
  const child = await start(sh("read a; trap 'echo bye; exit' TERM; yes & wait"), { killDelay: "20s" });
  const reader = child.stdout.getReader();
  let [{ value: { length: bytes } }] = await Promise.all([reader.read(), child.write("\n")]);
  const result = await child.stop();
  for (let step; !(step = await reader.read()).done;) bytes += step.value.length;
  assert.deepEqual([result.termination, bytes], ["terminate", result.output.stdout.bytes]);
});

test("lines come from either stream or both, past and future, and leaving a loop only detaches it", async () => {
  await using child = await start(sh("echo o1; read a; echo e1 >&2; read a; printf o; read a; echo 2"));
  for (const expected of ["o1", "e1"]) {
    await child.waitForOutput(expected);
    await child.write("\n");
  }
  await child.waitForOutput("o");
  for await (const _ of child.lines()) break;
  const readers = [child.lines({ source: "all" }), child.lines({ source: "stderr" }), child.lines({ from: "now" })];
  await child.write("\n");
  const [all, errors, fresh] = await Promise.all(readers.map(collect));
  assert.deepEqual([all.map(({ source, line }) => `${source} ${line}`), errors, fresh], [
    ["stdout o1", "stderr e1", "stdout o2"],
    ["e1"],
    ["o2"],
  ]);
});

test("a handle's lines come in batches too, and leaving those only detaches them", async () => {
  const child = await start("cat");
  await child.write("a\nb\n");
  for await (const batch of child.lines().batches()) {
    assert.deepEqual(batch, ["a", "b"]);
    break;
  }
  await child.write("c");
  await child.closeStdin();
  assert.deepEqual((await collect(child.lines().batches())).flat(), ["a", "b", "c"]);
});

test("a text is matched as it is, and its match has the shape of a RegExp's", async () => {
  const child = await start(["printf", "1+1 (a.c) abc"]);
  assert.deepEqual(await child.waitForOutput("(a.c)"), /\(a\.c\)/.exec("1+1 (a.c) abc"));
  await assert.rejects(child.waitForOutput("a.c"), /none matched/);
});

test("a handle's lines throw at the end of a failed run, and not of a stopped one", async () => {
  await assert.rejects(collect((await start(sh("echo a; exit 1"))).lines()), CommandFailedError);
  const child = await start(sh(`echo a; ${nap()}`));
  for await (const _ of child.lines()) await child.stop();
  assert.equal(child.running, false);
});

test("read gives what is new since a cursor, in whole characters, with what was missed", async () => {
  await using child = await start(sh("printf 'a\\342\\202'; read x; printf '\\254'; read x; printf 0123456789"), {
    outputLimit: 6,
  });
  const first = await until(() => child.read().stdout && child.read());
  assert.deepEqual(first, {
    stdout: "a",
    stderr: "",
    cursor: { stdout: 1, stderr: 0 },
    dropped: { stdout: 0, stderr: 0 },
    gapAt: { stdout: null, stderr: null },
  });
  await child.write("\n");
  const second = await until(() => child.read(first.cursor).stdout && child.read(first.cursor));
  assert.deepEqual([second.stdout, child.read().stdout], ["€", "a€"]);
  await child.write("\n");
  await child.wait();
  assertHas(child.read(second.cursor), {
    stdout: "456789",
    dropped: { stdout: 4, stderr: 0 },
    cursor: { stdout: 14, stderr: 0 },
  });
  assert.throws(() => child.read({ stdout: 99, stderr: 0 }), /past the end/);
});

test("with bytes, read and the result give bytes", async () => {
  const child = await start(["printf", "\\342"], { encoding: "bytes" });
  assert.deepEqual([(await child.wait()).stdout, child.read().stdout], [Uint8Array.of(0xe2), Uint8Array.of(0xe2)]);
});

test("writes keep their order, and one after the end rejects without a stray rejection", async () => {
  const child = await start("cat");
  const bytes = Uint8Array.of(98);
  child.write("a".repeat(200_000));
  child.write(bytes);
  bytes[0] = 0;
  await child.closeStdin();
  assert.equal((await child.wait()).stdout, `${"a".repeat(200_000)}b`);
  child.write("unheeded");
  await assert.rejects(child.write("late"), /stdin is closed/);
  await assert.rejects((await start("true", { stdin: "ignore" })).write("x"), /stdin: "pipe"/);
});

test("a source that fails while piped to stdin ends the run", async () => {
  const child = await start("cat", { check: false });
  await failure(new ReadableStream({ pull: (controller) => controller.error(new Error("broke")) }).pipeTo(child.stdin));
  assert.equal((await child.wait()).fault.code, "input-failed");
});

test("waitForOutput gives one match after another, through colours and chunk borders", async () => {
  await using child = await start(
    sh(
      "printf 'n=1 n=2\\r\\n\\033[1mre'; read a; printf '\\033['; sleep 0.05; printf '0mady (3)' ; echo oops >&2; read a",
    ),
  );
  assert.equal((await child.waitForOutput(/n=(\d)/g))[1], "1");
  assert.equal((await child.waitForOutput(/n=(\d)\n/))[1], "2");
  const ready = child.waitForOutput("ready (3)");
  await child.write("\n");
  assert.equal((await ready)[0], "ready (3)");
  assert.equal((await child.waitForOutput("oops", { source: "stderr" }))[0], "oops");
});

test("waitForOutput takes LF and CRLF alike, in the output and in a string", async () => {
  await using child = await start(sh("printf 'a\\r\\nb\\r\\nc\\n'"));
  for (const line of ["a\n", "b\r\n", "c\r\n"]) assert.equal((await child.waitForOutput(line))[0], `${line[0]}\n`);
});

test("waitForOutput rejects on timeout, abort and exit, and stops nothing", async () => {
  await using child = await start(sh("echo first; echo second; read a"));
  await child.waitForOutput("first");
  await assert.rejects(child.waitForOutput("first", { timeout: 20 }), {
    name: "TimeoutError",
    message: /"first" within 20 ms\nstdout:\n {2}first/,
  });
  const controller = new AbortController();
  const aborted = failure(child.waitForOutput("never", { signal: controller.signal }));
  controller.abort("enough");
  assert.deepEqual([await aborted, child.running], ["enough", true]);
  await child.write("\n");
  await assert.rejects(child.waitForOutput("never"), /The output ended/);
  assert.equal((await child.waitForOutput("second"))[0], "second");
});

test("waitForOutput finds a match deep in a flood", async () => {
  await using child = await start(sh("read a; seq 2000000"), { outputLimit: 10 });
  const [match] = await Promise.all([child.waitForOutput(/^1999999$/m), child.write("\n")]);
  assert.equal(match[0], "1999999");
});

test("kill sends one signal to the tree, and the status is what the child then does", async () => {
  const sleeper = nap();
  const child = await start(sh(`trap 'echo hup; exit 0' HUP; setsid ${sleeper} & wait`));
  await sleeper.started();
  await child.kill("SIGHUP");
  assertHas(await child.wait(), { ok: true, status: "exited", termination: "none", stdout: "hup\n" });
  await sleeper.gone();
  await child.kill();
  const other = await start(nap().argv, { check: false });
  assert.throws(() => other.kill("SIGNOPE"), /SIGNOPE/);
  other.kill();
  assertHas(await other.wait(), { status: "signaled", signal: "SIGKILL" });
});

test("a line that is too long fails its reader, even after the run is over", async () => {
  const child = await start(["printf", "a\\nlonger\\nb"], { lineLimit: 3 });
  await child.wait();
  await assert.rejects(collect(child.lines()), /lineLimit of 3 bytes/);
});
