import { createRunner } from "../../mod.ts";
import { createProcessTrees } from "../../src/containment/containment.ts";
import { makeRunner } from "../../src/core/calls/runner.ts";
import { host } from "../../src/runtimes/host.ts";
import { gatedClock } from "./clocks.ts";

/** A backend whose processes do only what the test makes them do. */
export function fakeBackend({ pid = 4242, local = false, diesOf = ["SIGTERM", "SIGKILL"] } = {}) {
  const backend = {
    local,
    children: [],
    spawn(request) {
      const streams = {};
      const stream = (name) => new ReadableStream({ start: (controller) => void (streams[name] = controller) });
      let resolveExit;
      const child = {
        request,
        signals: [],
        write: (name, text) => attempt(() => streams[name].enqueue(new TextEncoder().encode(text))),
        close: (name) => attempt(() => streams[name].close()),
        exitOnly: (code, signal = null) => resolveExit({ code, signal }),
        exit(code, signal = null) {
          child.close("stdout");
          child.close("stderr");
          child.exitOnly(code, signal);
        },
      };
      backend.children.push(child);
      return {
        pid,
        stdout: stream("stdout"),
        stderr: stream("stderr"),
        exited: new Promise((resolve) => resolveExit = resolve),
        kill(signal) {
          child.signals.push(signal);
          if (diesOf.includes(signal)) child.exit(null, signal);
        },
      };
    },
  };
  return backend;
}

/** Writing to a stream that has been closed or cancelled is what a real child may do too. */
function attempt(action) {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

/** A runner on a machine that is not this one. Nothing in it reaches a real process, unless an override does. */
export function runnerOn(overrides, backend, defaults = {}) {
  const system = {
    ...host.system,
    lacks: () => null,
    isTerminal: () => false,
    kill: () => false,
    startHelper: () => null,
    runAtExit: () => () => {},
    pipeFolder: () => null,
    isProcOff: () => false,
    runTool: () => Promise.resolve(null),
    ...overrides,
  };
  return makeRunner({ system, trees: createProcessTrees(system), backend, clock: system.clock }, defaults);
}

/** Runs a real command whose deadlines begin once `isReady` has settled. */
export async function timedOutWhen(isReady, command, options = {}) {
  const clock = gatedClock();
  const running = createRunner({ clock }).run(command, { timeout: 10, killDelay: 100, check: false, ...options });
  running.catch(() => {});
  await isReady();
  clock.open();
  return await running;
}
