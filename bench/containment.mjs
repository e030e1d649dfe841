// Which libraries leave a process behind, each given its strongest options. Linux only. It needs redis-server, nginx
// and python3, and root for the row with a limit on processes.
import { spawn } from "node:child_process";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { PEERS } from "./contenders.mjs";
import { LAUNCHERS } from "./machine.mjs";
import { markdown } from "./report.mjs";
import { pathOf } from "./runtimes.mjs";

const REDIS = "redis-server --daemonize yes --port 0 --save '' --pidfile $D/pid --unixsocket $D/socket; sleep 20";
const NGINX = "/usr/sbin/nginx -p $D -e $D/log -c $D/nginx.conf; sleep 20";
const ENDS_MAIN_THREAD = `exec python3 -c "import ctypes, threading, time
threading.Thread(target=time.sleep, args=[20]).start(); open('$D/pid', 'w').write('$$'); ctypes.CDLL(None).pthread_exit(None)"`;
const FORKS_AT_LIMIT = `exec python3 -c "import os, sys, time
for _ in range(5000):
    try: os.fork() or os.execv(sys.argv[1], sys.argv[1:])
    except OSError: open('$D/pid', 'w').write('$$')
    time.sleep(0.002)" $S`;

/**
 * Each script runs `$S`, the process to look for, or writes that one's pid to `$D/pid`. The host ends by a graceful
 * timeout, unless a way is named.
 */
const WAYS = [
  ["Timeout: a child that ignores SIGTERM", "trap '' TERM; exec $S"],
  ["Timeout: a stopped child", "(sleep 0.1; kill -STOP $$) & exec $S"],
  ["Timeout: a shell pipeline", "$S | cat"],
  ["Timeout: a grandchild that ignores SIGTERM", "(trap '' TERM; exec $S) >/dev/null 2>&1 & wait"],
  ["Timeout: a tree that keeps forking", "for i in $(seq 200); do $S & sleep 0.01; done; wait"],
  ["Timeout: a `setsid` child", "setsid $S & wait"],
  ["Timeout: the same, with its environment wiped", "setsid env -i $S & wait"],
  ["Timeout: a double-forked daemon", "(setsid $S >/dev/null 2>&1 &); $S"],
  ["Timeout: the same, with its environment wiped", "(setsid env -i $S >/dev/null 2>&1 &); $S"],
  ["Timeout: `redis-server --daemonize yes`", REDIS],
  ["Timeout: nginx", NGINX],
  ["The host calls `process.exit()`", "$S & wait", "exit"],
  ["The host has an uncaught error", "$S & wait", "throw"],
  ["The host's group gets SIGINT, as from Ctrl-C", "$S & wait", "SIGINT"],
  ["The host gets SIGTERM", "$S & wait", "SIGTERM"],
  ["The host gets SIGKILL", "$S & wait", "SIGKILL"],
  ["SIGKILL, with a daemonised redis", REDIS, "SIGKILL"],
  ["SIGKILL, with a child whose main thread has ended", ENDS_MAIN_THREAD, "SIGKILL"],
  ...process.getuid() === 0
    ? [["SIGKILL, with a child that forks at `ulimit -u 60`", FORKS_AT_LIMIT, "SIGKILL", 60]]
    : [],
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

/** The process whose pid the script has written, if any of its threads lives. */
function named(dir) {
  try {
    const pid = Number(fs.readFileSync(`${dir}/pid`, "utf8"));
    return pid > 1 && !/State:\sZ[^]*Threads:\s1\n/.test(fs.readFileSync(`/proc/${pid}/status`, "utf8")) ? [pid] : [];
  } catch {
    return [];
  }
}

let count = 0;

async function holds(runtime, who, [, script, death, processLimit]) {
  const seconds = `20.${process.pid}0${count++}1`;
  const dir = fs.mkdtempSync("/tmp/runleash-bench-");
  fs.chmodSync(dir, 0o777);
  fs.writeFileSync(`${dir}/nginx.conf`, "pid pid; master_process off; events {}");
  // The limit counts all of a user's processes, so each host gets a user of its own.
  const user = 3_000_000 + count;
  const limited = [
    "prlimit",
    `--nproc=${processLimit}`,
    "setpriv",
    `--reuid=${user}`,
    `--regid=${user}`,
    "--clear-groups",
  ];
  const [binary, ...args] = [
    ...processLimit ? limited : [],
    ...LAUNCHERS[runtime],
    pathOf("containment-host.mjs"),
    who,
    script.replaceAll("$S", `/bin/sleep ${seconds}`).replaceAll("$D", dir),
    death ?? "timeout",
  ];
  const env = { ...process.env, ...processLimit && { HOME: dir, PATH: "/usr/bin:/bin" } };
  const host = spawn(binary, args, { detached: true, env, stdio: ["pipe", "ignore", "ignore"] });
  for (let tries = 0; (script.includes("$D") ? named(dir) : sleepers(seconds)).length === 0; tries++) {
    if (tries === 1000) throw new Error(`${who} never started the command`);
    await sleep(10);
  }
  if (death?.startsWith("SIG")) process.kill(death === "SIGINT" ? -host.pid : host.pid, death);
  else host.stdin.write("\n");
  await sleep(2600);
  const daemons = named(dir);
  for (const pid of daemons) process.kill(pid, "SIGKILL");
  const survivors = sleepers(seconds);
  for (const pid of survivors) process.kill(pid, "SIGKILL");
  host.kill("SIGKILL");
  fs.rmSync(dir, { recursive: true });
  return daemons.length + survivors.length === 0;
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
