import assert from "node:assert/strict";
import fs from "node:fs";
import { PassThrough, Writable } from "node:stream";
import { pipeline, run, runSync, startDetached, text } from "../../../mod.ts";
import { newPath, read } from "../../support/files.ts";
import { exec, hostProgram } from "../../support/hosts.ts";
import { assertHas, never, sh, until } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

test("stdio sets whichever of the three streams is not given", async () => {
  const both = `sh("cat; echo err >&2")`;
  const host = hostProgram(`await rl.run(${both}, { stdio: "inherit" });
    const { stdout } = await rl.createRunner({ stdio: "inherit" }).run(${both}, { input: "own", stdout: "capture" });
    rl.runSync(${both}, { stdio: "inherit", input: stdout + "!" });
    await rl.run(${both}, { stdio: "ignore" });`);
  assertHas(await exec(host, { input: "typed " }), { code: 0, stdout: "typed own!", stderr: "err\nerr\nerr\n" });
});

const STREAMS = {
  web: (write) => new WritableStream({ write }),
  Node: (write) =>
    new Writable({ write: (chunk, _, done) => Promise.resolve(chunk).then(write).then(() => done(), done) }),
};

for (const [kind, streamOf] of Object.entries(STREAMS)) {
  test(`a slow ${kind} stream gets all the output, masked, before the call returns, and stays open`, async () => {
    let seen = "";
    const stream = streamOf(async (chunk) => {
      await new Promise((resolve) => setTimeout(resolve, 1));
      seen += new TextDecoder().decode(chunk);
    });
    const { stdout, output } = await run("seq 100000", { stdout: stream, outputLimit: 10 });
    assert.deepEqual([stdout, seen.length, output.stdout], ["", 588_895, { bytes: 588_895, dropped: 0, gapAt: null }]);
    seen = "";
    await pipeline([sh("echo a key >&2"), sh("cat; echo b")], { stdout: stream, stderr: stream, secrets: ["key"] });
    assert.deepEqual(seen.split("\n").sort(), ["", "a ***", "b"]);
  });

  test(`a ${kind} stream that fails ends the run, and one that stalls does not hold up a timeout`, async () => {
    const failed = await run("yes", { stdout: streamOf(() => Promise.reject(new Error("full"))), check: false });
    assertHas(failed.fault, { code: "output-failed", message: "Could not write stdout to its stream: full" });
    const stalled = await run("yes", { stdout: streamOf(never), timeout: 100, check: false });
    assert.equal(stalled.status, "timeout");
    assert.ok(stalled.output.stdout.bytes < 8 * 2 ** 20);
  });
}

test("a Node stream that is destroyed while it is backed up ends the runs that share it", async () => {
  const stdout = new PassThrough({ highWaterMark: 1 });
  const runs = Array.from({ length: 12 }, () => run(sh("echo a; exec sleep 40"), { stdout, check: false }));
  await until(() => stdout.writableLength === 24);
  assert.equal(stdout.listenerCount("close"), 1);
  stdout.destroy();
  for (const { fault } of await Promise.all(runs)) assert.equal(fault.code, "output-failed");
});

test("a file stream that cannot open fails the run and not the host", async () => {
  const { fault } = await run("echo a", { stdout: fs.createWriteStream("/no/such/file"), check: false });
  assert.match(fault.message, /no such file/i);
});

test("calls that cannot serve a stream say so", async () => {
  const stdout = new WritableStream();
  assert.throws(() => runSync("true", { stdout }), /cannot serve a stream as output/);
  await assert.rejects(startDetached("true", { stdout }), /stdout must be "ignore" or a/);
  await assert.rejects(text("true", { stdout }), /text returns stdout/);
});

test("a file with capture gets everything, and the result keeps what fits", async () => {
  const file = newPath();
  const stdout = { file, capture: true };
  assert.deepEqual([await text("echo a", { stdout }), read(file)], ["a", "a\n"]);
  for (const call of [run, runSync]) {
    assertHas(await call("seq 1000", { stdout, outputLimit: 5 }), { ok: true, stdout: "1000\n" });
    assert.equal(read(file).length, 3893);
  }
  assertHas(await run("yes", { stdout: { ...stdout, limit: 4 }, check: false }), { status: "output-limit" });
  assert.equal(read(file), "y\ny\n");
  await assert.rejects(text("seq 1000", { stdout, outputLimit: 5 }), { name: "OutputLimitError" });
});
