// One runtime's column for usage.mjs. Each figure is the worst of its rounds.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { SUBJECT } from "./runtimes.mjs";

const { run, runSync, start } = await import(SUBJECT);
const load = (...args) => [process.argv[2], ...args];
const [MIB, ROUNDS] = [2 ** 20, 5];
const rows = [];

async function worst(measure, unit) {
  const errors = [];
  for (let round = 0; round < ROUNDS; round++) errors.push(...[await measure()].flat());
  const [error] = errors.sort((a, b) => Math.abs(b) - Math.abs(a));
  return `${error < 0 ? "" : "+"}${error.toFixed(Math.abs(error) < 10 && unit ? 1 : 0)} ${unit}`.trim();
}

async function gnuTime(argv) {
  const { stdout, stderr } = await run(["/usr/bin/time", "-f", "%U %S %M", ...argv]);
  const [user, system, kibibytes] = stderr.split(" ").map(Number);
  return { stdout, usage: { cpuMs: (user + system) * 1000, peakMemory: kibibytes * 1024 } };
}

async function accuracy(name, argv, target, errorOf, unit, atOnce = 1) {
  const errors = (call) =>
    worst(() => Promise.all(Array.from({ length: atOnce }, () => call(argv).then(errorOf))), unit);
  rows.push({ name, target, ours: await errors(() => run(argv, { measure: true })), time: await errors(gnuTime) });
}

const cpu = (name, argv, atOnce) =>
  accuracy(`CPU: ${name}`, argv, "5% or 30 ms", ({ usage, stdout }) => usage.cpuMs - stdout, "ms", atOnce);
const memory = (name, argv) =>
  accuracy(`Memory: ${name}`, argv, "10% or 8 MiB", ({ usage, stdout }) => (usage.peakMemory - stdout) / MIB, "MiB");

async function overshoot(name, target, argv, limit, errorOf, unit, call = run) {
  rows.push({
    name: `Past the limit: ${name}`,
    target,
    ours: await worst(async () => {
      const { status, usage } = await call(argv, { ...limit, check: false });
      assert.equal(status, "resource-limit");
      return errorOf(usage);
    }, unit),
  });
}

async function cost(name, options, besideForks) {
  const forking = besideForks && spawn("sh", ["-c", "for i in $(seq 1200); do sleep 0.01; done"], { stdio: "ignore" });
  const children = await Promise.all(Array.from({ length: 100 }, () => start("sleep 30", options)));
  await sleep(2000);
  const before = process.cpuUsage();
  await sleep(5000);
  const { user, system } = process.cpuUsage(before);
  await Promise.all(children.map((child) => child.stop()));
  if (forking) forking.kill();
  rows.push({ name: `Share of a core: ${name}`, target: "5%", ours: `${((user + system) / 5e4).toFixed(1)}%` });
}

async function timeOf(options) {
  for (let count = 0; count < 30; count++) await run("uname", options);
  const startedAt = performance.now();
  for (let count = 0; count < 200; count++) await run("uname", options);
  return (performance.now() - startedAt) / 200;
}

const extraMs = await timeOf({ measure: true }) - await timeOf({});
await cpu("one process of 300 ms", load("burn", 300));
await cpu("100 children of 3 ms", load("children", 100, 3));
await cpu("four threads of 100 ms", load("threads", 4, 100));
await cpu("an orphan of 300 ms", load("orphan", 300));
await cpu("20 runs of 40 ms that end at once", load("burn", 40), 20);
await memory("200 MiB for 100 ms", load("hold", 1, 200, 100));
await memory("four processes of 100 MiB, for 100 ms", load("hold", 4, 100, 100));
await memory("ten forks that share 200 MiB", load("share", 10, 200, 100));
await overshoot("a busy loop", "100 ms", load("burn", 40_000), { cpuLimit: 500 }, ({ cpuMs }) => cpuMs - 500, "ms");
await overshoot(
  "four busy threads",
  "100 ms",
  load("threads", 4, 10_000),
  { cpuLimit: 500 },
  ({ cpuMs }) => cpuMs - 500,
  "ms",
);
const pastMemory = ({ peakMemory }) => peakMemory / MIB - 256;
await overshoot("an allocator at 1 GiB/s", "64 MiB", load("grow", 2000), { memoryLimit: "256MiB" }, pastMemory, "MiB");
await overshoot(
  "the same under `runSync`",
  "64 MiB",
  load("grow", 2000),
  { memoryLimit: "256MiB" },
  pastMemory,
  "MiB",
  runSync,
);
const pastCount = ({ peakProcesses }) => peakProcesses - 50;
await overshoot("a fork each millisecond", "", load("storm", 400, 1), { processLimit: 50 }, pastCount, "");
await overshoot("400 forks at full speed", "", load("storm", 400, 0), { processLimit: 50 }, pastCount, "");
const limits = { cpuLimit: "10s", memoryLimit: "256MiB", processLimit: 50 };
await cost("100 measured runs", { measure: true });
await cost("100 with all three limits", limits);
await cost("the same, while the machine forks", limits, true);
rows.push({ name: "Time that measuring adds to a short command", target: "", ours: `${extraMs.toFixed(1)} ms` });
globalThis.ballast = Array.from({ length: 16 }, () => new Uint8Array(2 ** 26).fill(1));
await memory("20 MiB, from a host of 1 GiB", load("hold", 1, 20, 100));
console.log(JSON.stringify(rows));
