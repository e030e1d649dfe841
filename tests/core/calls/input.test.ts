import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { Readable } from "node:stream";
import { createRunner, run, runSync, SupervisionFailedError, text } from "../../../mod.ts";
import { fakeBackend } from "../../support/fakes.ts";
import { exists, folder, newPath } from "../../support/files.ts";
import { inHost } from "../../support/hosts.ts";
import { assertHas, failure, nap, never, sh } from "../../support/processes.ts";
import { isDenoWithoutProc, isOldDeno, test } from "../../support/test.ts";

const bytes = (words) => new TextEncoder().encode(words);

test("by default stdin is the null device", async () => {
  assert.equal(await text(sh("cat; echo done; readlink /proc/self/fd/0")), "done\n/dev/null");
});

test("every kind of input reaches the child, and stdin is then closed", async () => {
  async function* generated() {
    yield "a";
    yield bytes("é");
  }
  const stream = new Blob(["aé"]).stream();
  for (const input of ["aé", bytes("aé"), generated(), stream, Readable.from(["a", "é"])]) {
    assert.equal(await text("cat", { input }), "aé");
  }
  assert.equal(await text("wc -c", { input: "" }), "0");
  assert.equal(await text("cat", { stdin: { file: `${folder({ f: "from a file" })}/f` } }), "from a file");
  assert.equal(await inHost(`say(await rl.text("cat", { stdin: "inherit" }))`, { input: "the host's" }), "the host's");
});

test("a long text arrives whole, wherever its characters fall, and counts as UTF-8", async () => {
  for (const shift of [0, 1]) {
    const input = `${"x".repeat(shift)}${"😀".repeat(70_000)}é\ud800`;
    for (const call of [run, runSync]) {
      const { stdout } = await call("cat", { input, encoding: "bytes" });
      assert.ok(Buffer.from(stdout).equals(bytes(input)));
    }
  }
  await assert.rejects(run("cat", { input: "€€", inputLimit: 5 }), /input is 6 bytes/);
});

test("bytes are fixed at the call", async () => {
  const input = bytes("before");
  const running = text("cat", { input });
  input.fill(0);
  assert.equal(await running, "before");
});

test("a child that leaves its input unread keeps its own exit code", async () => {
  const input = new Uint8Array(4e6);
  assert.equal((await run(sh("exit 0"), { input })).ok, true);
  assert.equal((await run(sh("exec <&-; exit 3"), { input, check: false })).exitCode, 3);
});

test("an endless or stalled source is let go when the child ends", async () => {
  let cancelled = 0;
  const endless = new ReadableStream({
    pull: (controller) => controller.enqueue("y\n"),
    cancel: () => void cancelled++,
  });
  assert.equal(await text("head -n 1", { input: endless }), "y");
  await run("true", { input: new ReadableStream({ pull: never, cancel: () => void cancelled++ }) });
  assert.equal(cancelled, 2);
});

test("a source that never waits does not keep a deadline from passing", async () => {
  async function* endless() {
    for (;;) yield "";
  }
  assert.equal((await run("cat", { input: endless(), timeout: 50, check: false })).status, "timeout");
});

test("a source that fails stops the child before it sees an end of input", async () => {
  const [committed, cause] = [newPath(), new Error("the download broke")];
  async function* broken() {
    yield "half";
    throw cause;
  }
  const error = await failure(
    run(sh(`trap '' TERM; cat >/dev/null; touch "$1"`, committed), { input: broken(), killDelay: 200 }),
  );
  assert.ok(error instanceof SupervisionFailedError);
  assert.deepEqual([error.cause, error.result.fault.code, exists(committed)], [cause, "input-failed", false]);
  const { fault } = await run("cat", { input: Readable.from([{}]), check: false });
  assert.match(fault.message, /each chunk must be/);
});

test("a stream past inputLimit ends the run", async () => {
  const result = await run("cat", { input: Readable.from(["abc", "def"]), inputLimit: 5, check: false });
  assert.deepEqual([result.status, result.fault.code], ["supervision-failed", "input-too-large"]);
  assert.equal(await text("cat", { input: Readable.from(["abc", "de"]), inputLimit: 5 }), "abcde");
});

test("a timeout frees a write that the child never reads", async () => {
  assertHas(await run(nap().argv, { input: new Uint8Array(4e6), timeout: 50, check: false }), { status: "timeout" });
});

test(
  "a daemon that holds stdin unread does not keep the host alive",
  { skip: isOldDeno || isDenoWithoutProc },
  async () => {
    const daemon = nap();
    const script = `exec 3<&0; setsid ${daemon} <&3 >/dev/null 2>&1 &`;
    assert.equal(
      await inHost(`say((await rl.run(sh(${JSON.stringify(script)}), { input: new Uint8Array(4e6) })).ok)`),
      true,
    );
    assert.equal(daemon.sleepers().length, 1);
    daemon.dismiss();
  },
);

test("a Node stream that fails before the launch is a result, and one that stalls is let go", async () => {
  const code = await inHost(`
    const options = { input: fs.createReadStream("/no/such"), stdout: { file: "/dev/null" }, check: false };
    say((await rl.run("cat", options)).fault.code);`);
  const stalled = new Readable({ read() {} });
  await run("true", { input: stalled });
  assert.deepEqual([code, stalled.destroyed], ["input-failed", true]);
});

test("input of any size arrives whole, also at a slow reader", async () => {
  for (const size of [5, 65_536, 70_000, 5e6]) {
    const { stdout } = await run(["sh", "-c", "sleep 0.02; wc -c"], { input: "x".repeat(size) });
    assert.equal(Number(stdout), size);
  }
});

test("a write that fails for any reason but a broken pipe fails the run, and the child sees no end of input", async () => {
  for (const [code, expected] of [["EPIPE", undefined], ["EAGAIN", "input-failed"], [undefined, "input-failed"]]) {
    const fake = fakeBackend();
    let wasClosed = false;
    const stdin = {
      write: () => Promise.reject(Object.assign(new Error("no"), { code })),
      close: () => wasClosed = true,
      abort: () => fake.children[0].exit(0),
    };
    const backend = { spawn: (request) => ({ ...fake.spawn(request), stdin }) };
    const { ok, fault } = await createRunner({ backend }).run("wc", { input: "a", check: false });
    assert.deepEqual([ok, fault?.code, wasClosed], [!expected, expected, false]);
  }
});
