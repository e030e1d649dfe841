import fs from "node:fs";
import path from "node:path";
import { folder } from "../support/files.ts";

/** Its second thread starts the sleeper once the first has ended, and is then the only link to it. */
const OUTLIVES_MAIN_THREAD = `
import ctypes, os, subprocess, sys, threading
def work():
    while ") Z " not in open("/proc/self/stat").read(): pass
    subprocess.run(["env", "-i", "setsid", "/bin/sleep", sys.argv[2]])
threading.Thread(target=work).start()
ctypes.CDLL(None).pthread_exit(None)`;

/** Ways for a process to get away. `sleep` is the command to look for afterwards; `"$@"` is the runleash command line. */
export const ESCAPES = {
  "a child that ignores SIGTERM": { script: (sleep) => `trap '' TERM; exec ${sleep}`, needsKill: true },
  "a shell pipeline": { script: (sleep) => `${sleep} | cat` },
  "a grandchild that ignores SIGTERM after its leader died": {
    script: (sleep) => `(trap '' TERM; exec ${sleep}) >/dev/null 2>&1 & wait`,
    needsKill: true,
  },
  "a tree that keeps forking": {
    script: (sleep) => `trap '' TERM; for i in $(seq 300); do ${sleep} & setsid ${sleep} & sleep 0.002; done; wait`,
    sleepers: 6,
    needsKill: true,
  },
  "a job in a group of its own": {
    script: (sleep) => `exec bash -c 'set -m; (env -i /bin/${sleep} &); ${sleep}'`,
    sleepers: 2,
    needsProc: true,
  },
  "a setsid child": { script: (sleep) => `setsid ${sleep} & wait` },
  "a setsid child with its environment wiped": { script: (sleep) => `setsid env -i /bin/${sleep} & wait` },
  "such a child that also ignores SIGTERM": {
    script: (sleep) => `(trap '' TERM; exec setsid env -i /bin/${sleep}) & wait`,
    needsKill: true,
  },
  "a double-forked daemon": { script: (sleep) => `(setsid ${sleep} >/dev/null 2>&1 &); ${sleep}`, sleepers: 2 },
  "such a daemon with its environment wiped": {
    script: (sleep) => `(setsid env -i /bin/${sleep} >/dev/null 2>&1 &); ${sleep}`,
    sleepers: 2,
    needsProc: true,
  },
  "a process whose main thread has ended": {
    script: (sleep) => `setsid python3 -c '${OUTLIVES_MAIN_THREAD}' ${sleep} & wait`,
  },
  "the unmarked daemon of a nested runleash that has ended": {
    script: (sleep) => `"$@" --clean-env -- /bin/sh -c '/usr/bin/setsid -f /bin/${sleep}' && ${sleep}`,
    sleepers: 2,
    needsProc: true,
  },
  "the children of a nested runleash": {
    script: (sleep) => `"$@" -- sh -c '(setsid ${sleep} &); ${sleep}'`,
    sleepers: 2,
  },
};

/** Copies of `sh` that stay as they are when a test replaces it. The second has a name of its own, for `spare`. */
export const [SHELL, KEEPER] = ["sh", "keeper-with-a-long-name"].map((name) => path.join(folder(), name));
for (const copy of [SHELL, KEEPER]) fs.copyFileSync("/bin/sh", copy);

/** What a stop must leave alone. `sleep` is to go, and `stay` to live on. */
export const SPARED = {
  "a named program and its descendants": {
    options: { spare: [KEEPER] },
    script: (sleep, stay) => `${KEEPER} -c '${stay}; :' & ${sleep}`,
  },
  "the orphans in a named daemon's session": {
    options: { spare: [path.basename(KEEPER)] },
    script: (sleep, stay) => `setsid -f ${KEEPER} -c '(${stay} &) | cat; :' >/dev/null 2>&1; ${sleep}`,
  },
  "a daemon, when only the group is held": {
    options: { containment: "group" },
    script: (sleep, stay) => `setsid ${stay} & ${sleep}`,
  },
  "a job, when only the child is held": {
    options: { containment: "process" },
    script: (sleep, stay) => `${stay} & exec ${sleep}`,
  },
};
