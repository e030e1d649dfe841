// One runtime's share of `npm run stress`.
import assert from "node:assert/strict";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const isNode = !process.versions.deno && !process.versions.bun;
const { lines, pipeline, run, runSync, start } = await import(isNode ? "../../dist/index.js" : "../../mod.ts");

const NAP = `45.${process.pid}`;
const sh = (script) => ["sh", "-c", script];
const unchecked = { check: false };
let seed = 1;
const random = (below) => (seed = seed * 48271 % 2147483647) % below;

async function expect(running, ...outcomes) {
  const { status, fault, termination } = await running;
  assert.ok(
    outcomes.includes(fault?.code ?? status) && termination !== "unconfirmed",
    `${status} ${fault?.message} ${termination}`,
  );
}

function abortedSoon(command, options = {}) {
  const controller = new AbortController();
  const running = run(command, { ...unchecked, ...options, killDelay: 200, signal: controller.signal });
  setTimeout(() => controller.abort(), random(8));
  return running;
}

const KINDS = [
  async (n) => assert.equal((await run(["echo", `${n}`])).stdout, `${n}\n`),
  async (n) => assert.equal((await run("cat", { input: `${n}`.repeat(2000) })).stdout, `${n}`.repeat(2000)),
  async (n) =>
    assert.equal(
      (await run(sh(`echo a; echo b >&2; exit ${n % 200}`), { ...unchecked, stderr: "stdout" })).exitCode,
      n % 200,
    ),
  async () => assert.equal((await run("seq 30000")).stdout.length, 168_894),
  () => expect(run(sh(`sleep ${NAP} & wait`), { ...unchecked, timeout: 1 + random(10), killDelay: 200 }), "timeout"),
  () => expect(abortedSoon("true"), "exited", "aborted"),
  () => expect(abortedSoon(sh(`(setsid sleep ${NAP} &); trap '' TERM; sleep ${NAP}`)), "aborted"),
  () => expect(run("yes", { ...unchecked, outputLimit: 1 + random(300_000) }), "output-limit"),
  () => expect(run("no-such-program", unchecked), "not-found"),
  () => expect(run("true", { ...unchecked, cwd: "/no/such" }), "cwd-not-found"),
  async () => assert.equal((await run(sh(`sleep ${NAP} &`), { drainTimeout: 1, killDelay: 200 })).leftovers, "stopped"),
  async () => assert.equal((await pipeline(["yes", "head -n 1"])).stdout, "y\n"),
  async () => {
    for await (const line of lines("yes")) return assert.equal(line, "y");
  },
  () => expect(start("cat").then((child) => child.stop()), "stopped"),
  async (n) => assert.equal((await run("cat", { terminal: true, input: `${n}\n` })).stdout, `${n}\r\n${n}\r\n`),
  () => expect(abortedSoon(sh(`set -m; sleep ${NAP} & wait`), { terminal: true, measure: random(2) === 1 }), "aborted"),
  async (n) => assert.ok((await run(["seq", n % 3000], { measure: true })).usage.cpuMs > 0),
  () => expect(abortedSoon(sh(`(setsid sleep ${NAP} &); sleep ${NAP}`), { measure: true }), "aborted"),
  () => expect(run(sh(`sleep ${NAP} & sleep ${NAP} & wait`), { ...unchecked, processLimit: 2 }), "process-limit"),
  (n) => assert.equal(runSync(["echo", `${n}`]).stdout, `${n}\n`),
];

async function mixed(count, atOnce) {
  let next = 0;
  await Promise.all(Array.from({ length: atOnce }, async () => {
    while (next < count) await KINDS[random(KINDS.length)](next++);
  }));
}

function processes() {
  return fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name)).flatMap((pid) => {
    try {
      const [state, parent] = fs.readFileSync(`/proc/${pid}/stat`, "latin1").replace(/^.*\) /s, "").split(" ");
      return {
        pid: Number(pid),
        state,
        isChild: Number(parent) === process.pid,
        command: fs.readFileSync(`/proc/${pid}/cmdline`, "latin1"),
      };
    } catch {
      return [];
    }
  });
}

async function census() {
  await sleep(500);
  // One collection leaves garbage behind on Bun.
  for (let pass = 0; pass < 4; pass++) {
    // To V8, `true` would ask for a minor collection.
    if (globalThis.Bun) globalThis.Bun.gc(true);
    else globalThis.gc();
    await sleep(50);
  }
  const all = processes();
  assert.deepEqual(all.filter(({ command }) => command.includes(NAP)), [], "survivors");
  assert.deepEqual(all.filter(({ isChild, state }) => isChild && state === "Z"), [], "zombies");
  const { heapUsed, rss } = process.memoryUsage();
  // A spare pipe slot is opened with O_PATH, and holds no end open.
  const flagsOf = (fd) => parseInt(/flags:\s*(\d+)/.exec(fs.readFileSync(`/proc/self/fdinfo/${fd}`, "utf8"))[1], 8);
  const open = fs.readdirSync("/proc/self/fd").filter((fd) => fs.existsSync(`/proc/self/fdinfo/${fd}`));
  const slots = open.filter((fd) => flagsOf(fd) & 0o10000000).length;
  return {
    descriptors: open.length - slots,
    slots,
    heapMiB: Math.round(heapUsed / 2 ** 20),
    rssMiB: Math.round(rss / 2 ** 20),
  };
}

async function step(name, work) {
  const startedAt = performance.now();
  await work();
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  const figures = await census();
  console.log(`${name}: ${seconds} s`, JSON.stringify(figures));
  return figures;
}

await step("1,000 at once", async () => {
  const controller = new AbortController();
  const children = await Promise.all(
    Array.from(
      { length: 1000 },
      () => start(sh(`echo up; exec sleep ${NAP}`), { ...unchecked, signal: controller.signal }),
    ),
  );
  await Promise.all(children.map((child) => child.waitForOutput("up")));
  controller.abort();
  await Promise.all(children.map((child) => expect(child.wait(), "aborted")));
  await mixed(1000, 1000);
});
const before = await step("5,000 mixed runs", () => mixed(5000, 32));
const after = await step("15,000 more", () => mixed(15_000, 32));
assert.ok(after.descriptors <= before.descriptors + 4, "descriptors grew");
// The main thread and the worker each keep their own.
assert.ok(after.slots <= 2 * 160, "spare pipe slots grew");
assert.ok(after.heapMiB <= before.heapMiB + 4 && after.rssMiB <= before.rssMiB + 64, "memory grew");

await step("helpers killed mid-run", async () => {
  const killer = setInterval(() => {
    const helpers = processes().filter(({ isChild, command }) =>
      isChild && /runleash-(guardian|spawn-helper)|while exec 3<</.test(command)
    );
    for (const { pid } of helpers) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It has ended by itself.
      }
    }
  }, 150);
  const log = fs.mkdtempSync("/tmp/runleash-stress-");
  const results = [];
  for (let round = 0; round < 100; round++) {
    const once = (n) =>
      run(sh(`echo ${n} >> ${log}/runs; cat; sleep ${NAP} &`), {
        ...unchecked,
        input: "in",
        drainTimeout: 1,
        killDelay: 200,
      });
    results.push(...await Promise.all(Array.from({ length: 10 }, (_, index) => once(round * 10 + index))));
  }
  clearInterval(killer);
  const ran = fs.readFileSync(`${log}/runs`, "utf8").trim().split("\n");
  fs.rmSync(log, { recursive: true });
  assert.equal(new Set(ran).size, ran.length, "a command ran twice");
  for (const { ok, stdout, fault } of results) {
    assert.ok(ok ? stdout === "in" : fault.code === "process-lost", fault?.message);
  }
});
