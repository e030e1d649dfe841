// Which libraries leave a process behind, each given its strongest options. Linux only.
import { spawn } from "node:child_process";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { PEERS } from "./contenders.mjs";
import { LAUNCHERS } from "./machine.mjs";
import { markdown } from "./report.mjs";
import { pathOf } from "./runtimes.mjs";

/** Each script runs `$S`, the process to look for. The host ends by a graceful timeout, unless a way is named. */
const WAYS = [
  ["Timeout: a child that ignores SIGTERM", "trap '' TERM; exec $S"],
  ["Timeout: a stopped child", "(sleep 0.1; kill -STOP $$) & exec $S"],
  ["Timeout: a shell pipeline", "$S | cat"],
  ["Timeout: a grandchild that ignores SIGTERM", "(trap '' TERM; exec $S) >/dev/null 2>&1 & wait"],
  ["Timeout: a tree that keeps forking", "for i in $(seq 200); do $S & sleep 0.01; done; wait"],
  ["Timeout: a `setsid` child", "setsid $S & wait"],
  ["Timeout: the same, with its environment wiped", "setsid env -i $S & wait"],
  ["Timeout: a double-forked daemon", "(setsid $S >/dev/null 2>&1 &); $S"],
  ["The host calls `process.exit()`", "$S & wait", "exit"],
  ["The host has an uncaught error", "$S & wait", "throw"],
  ["The host's group gets SIGINT, as from Ctrl-C", "$S & wait", "SIGINT"],
  ["The host gets SIGTERM", "$S & wait", "SIGTERM"],
  ["The host gets SIGKILL", "$S & wait", "SIGKILL"],
];

function sleepers(seconds) {
  return fs.readdirSync("/proc").filter((pid) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, "latin1") === `/bin/sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  }).map(Number);
}

let count = 0;

async function holds(runtime, who, [, script, death]) {
  const seconds = `20.${process.pid}0${count++}1`;
  const [binary, ...flags] = LAUNCHERS[runtime];
  const args = [
    pathOf("containment-host.mjs"),
    who,
    script.replaceAll("$S", `/bin/sleep ${seconds}`),
    death ?? "timeout",
  ];
  const host = spawn(binary, [...flags, ...args], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  for (let tries = 0; sleepers(seconds).length === 0; tries++) {
    if (tries === 1000) throw new Error(`${who} never started the command`);
    await sleep(10);
  }
  if (death?.startsWith("SIG")) process.kill(death === "SIGINT" ? -host.pid : host.pid, death);
  else host.stdin.write("\n");
  await sleep(2600);
  const survivors = sleepers(seconds);
  for (const pid of survivors) process.kill(pid, "SIGKILL");
  host.kill("SIGKILL");
  return survivors.length === 0;
}

const columns = [
  ...Object.keys(LAUNCHERS).map((runtime) => [runtime, "runleash"]),
  ...PEERS.map((who) => ["node", who]),
];
const rows = [];
for (const way of WAYS) {
  rows.push([
    way[0],
    ...await Promise.all(columns.map(([runtime, who]) => holds(runtime, who, way))),
  ]);
}
const totals = columns.map((_, index) => rows.filter((row) => row[index + 1]).length);
const head = ["Way out", ...columns.map(([runtime, who]) => who === "runleash" ? `runleash (${runtime})` : who)];
console.log(
  markdown(head, ...rows.map(([name, ...held]) => [name, ...held.map((yes) => yes ? "held" : "-")]), [
    `Held, of ${WAYS.length}`,
    ...totals,
  ]),
);
