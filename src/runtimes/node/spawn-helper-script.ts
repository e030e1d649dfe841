import { EXEC_POLL_MS, LONGEST_EXEC_MS } from "../launcher/exec-watch.ts";

/**
 * The program of the small Node process that spawns for a large host. It reads one JSON request a line, and answers
 * with lines of `[id, event, ...details]`. It opens the host's pipes through /proc, and has the host's own standard
 * streams as descriptors 3 to 5. It announces each spawn first, so the host knows which commands cannot have run.
 */
export const SPAWN_HELPER_SCRIPT = `const { spawn } = require("node:child_process");
const fs = require("node:fs");
const host = process.ppid;
const children = new Map();
const tell = (...message) => {
  try {
    return fs.writeSync(1, JSON.stringify(message) + "\\n");
  } catch {
    return 0;
  }
};
function readProc(pid, name) {
  try {
    return fs.readFileSync("/proc/" + pid + "/" + name, "latin1");
  } catch {
    return "";
  }
}
function watchExec(pid, pattern) {
  let stat;
  for (const giveUpAt = performance.now() + ${LONGEST_EXEC_MS}; RegExp(pattern).test(stat = readProc(pid, "stat")) && performance.now() < giveUpAt;) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${EXEC_POLL_MS});
  }
  return stat + readProc(pid, "limits");
}
function launch({ id, file, args, argv0, cwd, env, umask, stdio, execPattern }) {
  const opened = [];
  const open = (fd, index) => opened[opened.push(fs.openSync("/proc/" + host + "/fd/" + fd, index ? fs.constants.O_WRONLY : "r")) - 1];
  const fail = ({ code, message }) => tell(id, "failed", code, message);
  try {
    stdio = stdio.map((fd, index) => fd === null ? "ignore" : fd < 3 ? fd + 3 : open(fd, index));
  } catch {
    stdio = null;
  }
  try {
    if (!stdio) return tell(id, "declined");
    if (!tell(id, "spawning")) return;
    process.umask(umask);
    const child = spawn(file, args, { argv0, cwd, env, stdio, detached: true });
    if (child.pid === undefined) return child.on("error", fail);
    // The host has died during the spawn, so its guardian may have looked too early.
    if (!tell(id, "started", child.pid, execPattern && watchExec(child.pid, execPattern))) return process.kill(-child.pid, "SIGKILL");
    children.set(id, child.on("error", () => {}).on("exit", (code, signal) => {
      children.delete(id);
      tell(id, "exited", code, signal);
    }));
  } catch (error) {
    fail(error);
  } finally {
    for (const fd of opened) fs.closeSync(fd);
  }
}
let unfinished = "";
process.stdin.setEncoding("utf8").on("end", () => process.exit()).on("data", (text) => {
  const lines = (unfinished + text).split("\\n");
  unfinished = lines.pop();
  for (const request of lines.map((line) => JSON.parse(line))) {
    if (request.signal) children.get(request.id)?.kill(request.signal);
    else launch(request);
  }
});
// A child that signals its parent means the host. But a signal that also kills the canary went to every process, as
// from systemd, and the host must not get it twice.
const startCanary = () => spawn("/bin/sh", ["-c", "read _"], { stdio: ["pipe", "ignore", "ignore"] }).on("error", () => {});
let canary = startCanary();
for (const name of "HUP INT QUIT TERM USR1 USR2 ALRM VTALRM PROF IO PWR WINCH URG TSTP CONT ABRT".split(" ")) {
  process.on("SIG" + name, () => setTimeout(() => {
    if (canary.signalCode) canary = startCanary();
    else if (process.ppid === host) process.kill(host, "SIG" + name);
  }, /HUP|INT|QUIT|TERM/.test(name) ? 50 : 0));
}
// Keeps it out of the way of "pkill node".
process.title = "runleash-spawn-helper";
tell(0, "ready");
`;
