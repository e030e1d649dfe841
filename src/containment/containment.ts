import type { PendingTree, ProcessTrees, TreeRules } from "../core/containment.ts";
import { MARKER } from "../core/plan/environment.ts";
import { ignore } from "../core/promises.ts";
import { Guardian } from "./guardian.ts";
import { LoneChild } from "./lone-child.ts";
import type { OperatingSystem } from "./os.ts";
import { Poller } from "./poller.ts";
import { PosixTree, type Shared } from "./posix-tree.ts";
import { RecentPids } from "./recent-pids.ts";
import { WindowsTree } from "./windows-tree.ts";

/** Chooses how each run's processes are held on this system. */
export function createProcessTrees(os: OperatingSystem): ProcessTrees {
  const poller = new Poller(os);
  const shared: Shared = { os, poller, guardian: new Guardian(os), recentPids: new RecentPids(os) };
  const windows = os.platform === "win32";
  return {
    prepare(rules: TreeRules, isLocal: boolean): PendingTree {
      const detached = !windows && !(rules.stdin === "inherit" && os.stdinIsTerminal());
      // Only a pid of this machine may reach a real signal.
      const maySignal = isLocal && !os.lacks("run");
      if (maySignal && !windows) return preparePosix(rules, detached, shared);
      const usesTaskkill = maySignal && rules.containment === "tree";
      return {
        spawnOptions: { env: rules.env, detached },
        attach: (child) =>
          isLocal && windows ? new WindowsTree(child, poller, os, usesTaskkill) : new LoneChild(child, poller),
        cancel: ignore,
      };
    },
  };
}

function preparePosix(rules: TreeRules, detached: boolean, shared: Shared): PendingTree {
  const { os, poller, guardian, recentPids } = shared;
  const { outerMarks, env } = rules;
  const guard = guardian.guard(rules);
  const forksBefore = recentPids.forks();
  const marks = outerMarks ? `${outerMarks},${guard.mark}` : guard.mark;
  return {
    spawnOptions: { env: outerMarks === null ? env : { ...env, [MARKER]: marks }, detached },
    attach(child) {
      if (!child || (child.pid > 1 && child.pid !== os.pid)) {
        const wanted = child ? rules.containment : "tree";
        return new PosixTree({ child, guard, leadsSession: detached, wanted, forksBefore }, shared);
      }
      // No child can have such a pid, whatever its backend says.
      guard.release();
      return new LoneChild(child, poller);
    },
    cancel: guard.release,
  };
}
