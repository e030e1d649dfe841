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
  },
  "a setsid child": { script: (sleep) => `setsid ${sleep} & wait` },
  "a setsid child with its environment wiped": { script: (sleep) => `setsid env -i /bin/${sleep} & wait` },
  "such a child that also ignores SIGTERM": {
    script: (sleep) => `(trap '' TERM; exec setsid env -i /bin/${sleep}) & wait`,
    needsKill: true,
  },
  "a double-forked daemon": { script: (sleep) => `(setsid ${sleep} >/dev/null 2>&1 &); ${sleep}`, sleepers: 2 },
  "the children of a nested runleash": {
    script: (sleep) => `"$@" -- sh -c '(setsid ${sleep} &); ${sleep}'`,
    sleepers: 2,
  },
};
