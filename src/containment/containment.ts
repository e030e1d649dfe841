import type { PendingTree, ProcessTrees, SharedTerminal, TreeRules } from "../core/containment.ts";
import { MARKER } from "../core/plan/environment.ts";
import { ignore } from "../core/promises.ts";
import { Guardian } from "./guardian.ts";
import { relayInput } from "./input-relay.ts";
import { JobControl } from "./job-control.ts";
import { LoneChild } from "./lone-child.ts";
import type { OperatingSystem } from "./os.ts";
import { Poller } from "./poller.ts";
import { PosixTree } from "./posix-tree.ts";
import { readStat } from "./proc.ts";
import { RecentPids } from "./recent-pids.ts";
import { hasTerminal, hostSize, jobState, TerminalModes } from "./terminal.ts";
import { Sampler } from "./usage/sampler.ts";
import { whyUnmeasured } from "./usage/tree-gauge.ts";
import { WindowsTree } from "./windows-tree.ts";

/** Chooses how each run's processes are held on this system. */
export function createProcessTrees(os: OperatingSystem): ProcessTrees {
  const poller = new Poller(os);
  const recentPids = new RecentPids(os);
  const sampler = new Sampler(os);
  const jobControl = new JobControl(os);
  const guardian = new Guardian(os, jobControl);
  const modes = new TerminalModes(os, guardian);
  /** A runtime may install a handler at any later time, when a child has inherited the signal as ignored already. */
  let firstIgnored: number | undefined;
  const windows = os.platform === "win32";

  function prepare(rules: TreeRules, isLocal: boolean): PendingTree {
    const isInteractive = rules.interactive === null
      ? rules.stdin === "inherit" && os.isTerminal(0)
      : rules.interactive && (!os.hasProc() || hasTerminal(os));
    // Only a pid of this machine may reach a real signal.
    const maySignal = isLocal && !os.lacks("run");
    if (maySignal && !windows) return preparePosix(rules, isInteractive);
    const usesTaskkill = maySignal && rules.containment === "tree" && rules.spare.length === 0;
    return {
      spawnOptions: { env: rules.env, detached: !windows && !isInteractive },
      attach: (child) =>
        isLocal && windows ? new WindowsTree(child, poller, os, usesTaskkill) : new LoneChild(child, poller),
      cancel: ignore,
    };
  }

  function preparePosix(rules: TreeRules, isInteractive: boolean): PendingTree {
    const { outerMarks, env } = rules;
    const savedModes = isInteractive ? modes.save() : undefined;
    const guard = guardian.guard(rules, isInteractive);
    const hostIgnored = firstIgnored ??= (os.hasProc() && readStat("self", os)?.ignored) || 0;
    const forksBefore = recentPids.forks();
    const marks = outerMarks ? `${outerMarks},${guard.mark}` : guard.mark;
    const terminal: SharedTerminal | undefined = savedModes && {
      sinceInterrupt: () => jobControl.sinceInterrupt(),
      async leave(restoresModes: boolean): Promise<void> {
        modes.leave();
        const saved = restoresModes && await savedModes;
        if (saved) await modes.restore(saved);
      },
    };
    const cancel = (): void => {
      guard.release();
      void terminal?.leave(false);
    };
    return {
      ready: savedModes,
      spawnOptions: {
        env: outerMarks === null ? env : { ...env, [MARKER]: marks },
        detached: !isInteractive,
        mark: rules.tracksDaemons ? guard.mark : undefined,
      },
      attach(child) {
        if (!child || (child.pid > 1 && child.pid !== os.pid)) {
          return new PosixTree({ child, rules, guard, terminal, forksBefore, hostIgnored }, {
            os,
            poller,
            recentPids,
            sampler,
          });
        }
        // No child can have such a pid, whatever its backend says.
        cancel();
        return new LoneChild(child, poller);
      },
      cancel,
    };
  }

  return {
    prepare,
    jobState: () => jobState(os),
    whyUnmeasured: (resource, isLocal) => whyUnmeasured(resource, isLocal, os),
    hostSize: () => hostSize(os),
    relayInput: (to) => relayInput(to, os, guardian, modes),
    wasSuspendedSince: (time) => jobControl.wasSuspendedSince(time),
  };
}
