import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { OutputLimitError, run, text } from "../../../mod.ts";
import { folder, newPath, read } from "../../support/files.ts";
import { exec, hostProgram, inHost, launch } from "../../support/hosts.ts";
import { assertHas, failure, nap, never, sh } from "../../support/processes.ts";
import { test, withProc } from "../../support/test.ts";

const SEQ_BYTES = 588_895;
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

test("no byte is lost with fifty runs at once on a host that keeps blocking", async () => {
  const blocker = setInterval(() => block(30), 10);
  const results = await Promise.all(Array.from({ length: 50 }, () => run("seq 1 100000", { drainTimeout: 1 })))
    .finally(() => clearInterval(blocker));
  assert.deepEqual(
    new Set(results.map(({ stdout, output }) => `${stdout.length} ${output.drainTimedOut}`)),
    new Set([`${SEQ_BYTES} false`]),
  );
});

test("no byte is lost to drainTimeout behind a slow callback", async () => {
  let count = 0;
  const onStdout = () => ++count % 20_000 === 0 ? sleep(50) : undefined;
  const { stdout, output } = await run("seq 1 100000", { drainTimeout: 0, onStdout });
  assert.deepEqual([count, stdout.length, output.drainTimedOut], [100_000, SEQ_BYTES, false]);
});

test("each overflow mode keeps what it says, and counts the rest", async () => {
  const limited = (overflow) => run(["printf", "0123456789"], { outputLimit: 4, overflow, check: false });
  const kept = { kill: ["0123", 4], head: ["0123", 4], tail: ["6789", 0], ends: ["0189", 2] };
  for (const [overflow, [stdout, gapAt]] of Object.entries(kept)) {
    const result = await limited(overflow);
    assertHas(result, { stdout, ok: overflow !== "kill", status: overflow === "kill" ? "output-limit" : "exited" });
    assert.deepEqual(result.output.stdout, { bytes: 10, dropped: 6, gapAt });
  }
  assert.equal(await text("printf 0123", { outputLimit: 4 }), "0123");
});

test("each stream has its own limit, and yes is capped", async () => {
  const error = await failure(run(sh("echo 0123456789; yes >&2"), { outputLimit: { stderr: "1 KiB" } }));
  assert.ok(error instanceof OutputLimitError);
  assert.match(error.message, /stderr than the outputLimit of 1 KiB/);
  assert.deepEqual([error.result.stdout, error.result.stderr.length], ["0123456789\n", 1024]);
  assert.equal((await run("yes", { check: false })).stdout.length, 64 * 2 ** 20);
});

test("a cut falls between characters", async () => {
  const result = await run(["printf", "€€€€€"], { outputLimit: 8, overflow: "ends" });
  assert.deepEqual([result.stdout, result.output.stdout], ["€€", { bytes: 15, dropped: 9, gapAt: 1 }]);
});

test("text is decoded as TextDecoder does", async () => {
  assert.equal(await text(sh("printf '\\342\\202'; sleep 0.1; printf '\\254'")), "€");
  assert.equal(await text(["printf", "\\357\\273\\277a\\377\\357\\273\\277"]), "a\ufffd\ufeff");
  assert.equal(await text(["printf", "\\351\\200"], { encoding: "latin1" }), "é€");
  assert.equal(await text(["printf", "\\377\\376h\\0i\\0"], { encoding: "utf-16le" }), "hi");
  assert.deepEqual((await run(["printf", "\\0\\377"], { encoding: "bytes" })).stdout, Uint8Array.of(0, 255));
});

test("children can open /dev/stdout, /dev/stderr and /dev/stdin", withProc, async () => {
  const result = await run(sh("echo hi >/dev/stderr; cat /dev/stdin >/dev/stdout"), { input: "in" });
  assertHas(result, { stdout: "in", stderr: "hi\n" });
});

test("merged stderr keeps the true order, wherever stdout goes", async () => {
  const [script, expected] = ["for i in 1 2 3; do echo o$i; echo e$i >&2; done", "o1\ne1\no2\ne2\no3\ne3\n"];
  assertHas(await run(sh(script), { stderr: "stdout" }), { stdout: expected, stderr: "" });
  const file = newPath();
  await run(sh(script), { stdout: { file }, stderr: "stdout" });
  assert.equal(read(file), expected);
  const inherited = await exec(
    hostProgram(`await rl.run(sh(${JSON.stringify(script)}), { stdout: "inherit", stderr: "stdout" })`),
  );
  assertHas(inherited, { stdout: expected, stderr: "" });
});

test("tee captures and shows; inherit only shows; ignore does neither, but observers see it", async () => {
  const { stdout, stderr } = await exec(hostProgram(`
    const seen = [];
    const both = (word) => sh("echo " + word + "; echo " + word + "! >&2");
    const kept = [];
    for (const [word, target, onStdout] of [["a", "tee"], ["b", "inherit"], ["c", "ignore"], ["d", "inherit", 1], ["e", "ignore", 1]]) {
      const result = await rl.run(both(word), { stdout: target, stderr: target, onStdout: onStdout && ((line) => seen.push(line)) });
      kept.push(result.stdout + result.stderr);
    }
    say([kept, seen, (await rl.run("seq 3", { stdout: "tee", outputLimit: 2 })).stdout]);`));
  assert.equal(stdout, `a\nb\nd\n1\n2\n3\n${JSON.stringify([["a\na!\n", "", "", "", ""], ["d", "e"], "3\n"])}\n`);
  assert.equal(stderr, "a!\nb!\nd!\n");
});

test("a file is emptied or appended to, and outputLimit does not bound it", async () => {
  const file = `${folder({ log: "old\n" })}/log`;
  await run("echo new", { stdout: { file, append: true } });
  assert.equal(read(file), "old\nnew\n");
  const result = await run("seq 1 100000", { stdout: { file }, outputLimit: 10 });
  assert.deepEqual([read(file).length, result.stdout, result.output.stdout], [SEQ_BYTES, "", {
    bytes: SEQ_BYTES,
    dropped: 0,
    gapAt: null,
  }]);
  await run(sh("echo out; echo err >&2"), { stdout: { file }, stderr: { file } });
  assert.deepEqual(read(file).split("\n").sort(), ["", "err", "out"]);
});

test("a file's own limit ends the run, or drops the rest", async () => {
  const file = newPath();
  assert.equal((await run("yes", { stdout: { file, limit: 5 }, check: false })).status, "output-limit");
  assert.equal(read(file), "y\ny\ny");
  const { ok, output } = await run("seq 3", { stdout: { file, limit: 2 }, overflow: "head" });
  assert.deepEqual([ok, output.stdout.dropped, read(file)], [true, 4, "1\n"]);
});

test("a full disk is a failure, even of a child that exits 0", async () => {
  const result = await run("echo lost", { stdout: { file: "/dev/full" }, check: false });
  assert.deepEqual([result.status, result.fault.code, result.output.stdout.dropped], [
    "supervision-failed",
    "output-failed",
    5,
  ]);
  assert.match(result.fault.message, /\/dev\/full/);
});

test("a closed stdout of the host ends a tee with a clear result", async () => {
  const host = hostProgram(
    `const { status, fault } = await rl.run("yes", { stdout: "tee", check: false }); console.error(status, fault.code)`,
  );
  assertHas(await exec(sh('"$@" | head -n 1', ...host)), {
    stdout: "y\n",
    stderr: "supervision-failed output-failed\n",
  });
});

test("a stalled stdout of the host does not keep a timeout from ending a tee", async () => {
  const host = launch(
    hostProgram(`console.error((await rl.run("yes", { stdout: "tee", timeout: 300, check: false })).status)`),
  );
  host.child.stdout.pause();
  await host.sees(/timeout/);
  host.child.stdout.resume();
  assert.equal((await host.done).code, 0);
});

test("line callbacks run beside capture, and a promise holds the next line back", async () => {
  const events = [];
  const onStdout = async (line) => {
    events.push(`begin ${line}`);
    await sleep(5);
    events.push(`end ${line}`);
  };
  const errors = [];
  const result = await run(sh("printf 'a\\r\\nb'; echo c >&2"), { onStdout, onStderr: (line) => errors.push(line) });
  assert.deepEqual([events, errors, result.stdout], [["begin a", "end a", "begin b", "end b"], ["c"], "a\r\nb"]);
});

test("splitOnCR gives a progress line before the next one is written", async () => {
  const [controller, seen] = [new AbortController(), []];
  const onStdout = (line) => seen.push(line) && controller.abort();
  await run(sh(`printf '10%%\\r'; ${nap()}; echo done`), {
    splitOnCR: true,
    onStdout,
    signal: controller.signal,
    check: false,
  });
  assert.deepEqual(seen, ["10%"]);
});

test("a timeout overrides a callback that never settles, before and after the child's exit", async () => {
  for (const command of ["yes", "echo once"]) {
    assert.equal((await run(command, { onStdout: never, timeout: 200, check: false })).status, "timeout", command);
  }
});

test("memory stays flat under a flood", async () => {
  const { growth, report, kept, code } = await inHost(`
    await rl.run("head -c 50000000 /dev/zero", { outputLimit: "1MiB", overflow: "ends" });
    const before = process.memoryUsage().rss;
    let peak = before;
    const watch = { period: 5, observe: () => peak = Math.max(peak, process.memoryUsage().rss) };
    const { stdout, output } = await rl.run("head -c 700000000 /dev/zero", { outputLimit: "1MiB", overflow: "ends", processMonitors: [watch] });
    const error = await rl.lines("head -c 700000000 /dev/zero").next().catch((error) => error);
    say({ growth: peak - before, report: output.stdout, kept: stdout.length, code: error.result.fault.code });`);
  assert.deepEqual([report.bytes, kept + report.dropped, code], [7e8, 7e8, "line-too-long"]);
  assert.ok(growth < 128 * 2 ** 20, `grew by ${growth}`);
});
