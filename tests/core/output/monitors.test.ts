import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import fs from "node:fs";
import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { binaryMonitor, CommandFailedError, createRunner, MonitorFailedError, run, textMonitor } from "../../../mod.ts";
import { manualClock } from "../../support/clocks.ts";
import { fakeBackend } from "../../support/fakes.ts";
import { exists, newPath, read } from "../../support/files.ts";
import { assertHas, collect, failure, nap, never, sh, until } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

function recorder() {
  const events = [];
  const process = (chunk, timeMs) => events.push(["chunk", Buffer.from(chunk).toString(), timeMs]);
  return { events, process, onDisable: (reason, timeMs) => events.push(["off", reason, timeMs]) };
}
const throwing = (message) => () => {
  throw new Error(message);
};

test("a monitor gets chunks with their times, and then why it is switched off", async () => {
  const [clock, backend, monitor] = [manualClock(), fakeBackend(), recorder()];
  await clock.advance(500);
  const running = createRunner({ clock, backend }).run("x", { stdoutMonitors: [monitor] });
  await clock.advance(20);
  backend.children[0].write("stdout", "a");
  await until(() => monitor.events.length);
  await clock.advance(30);
  backend.children[0].exit(0);
  await running;
  assert.deepEqual(monitor.events, [["chunk", "a", 20], ["off", "eof", 50]]);
});

test("the reasons drain-timeout and error", async () => {
  const [held, unstarted, daemon] = [recorder(), recorder(), nap()];
  await run(sh(`setsid ${daemon} & until [ "$(ps -o sid= -p $!)" -eq $! ]; do :; done`), {
    drainTimeout: 20,
    stdoutMonitors: [held],
  });
  await daemon.started();
  daemon.dismiss();
  await run("no-such-program", { check: false, stderrMonitors: [unstarted] });
  assert.deepEqual([held.events[0][1], unstarted.events[0][1]], ["drain-timeout", "error"]);
});

test("a monitor that throws is switched off alone, and reported in order", async () => {
  const [good, bad] = [recorder(), { ...recorder(), name: "bad", process: throwing("first") }];
  const late = { process() {}, onDisable: () => Promise.reject(new Error("third")) };
  const error = await failure(
    run(sh("echo a; sleep 0.05; echo b"), {
      stdoutMonitors: [good, bad, late],
      onStdout: (line) => line === "b" && throwing("second")(),
    }),
  );
  assert.ok(error instanceof MonitorFailedError);
  assertHas(error.result, { ok: false, status: "exited", exitCode: 0, stdout: "a\nb\n" });
  const byMessage = Object.fromEntries(error.result.monitorFailures.map(({ message, ...rest }) => [message, rest]));
  assert.deepEqual(byMessage, {
    first: { name: "bad", hook: "process", index: 1, stream: "stdout" },
    second: { name: "onStdout", hook: "onStdout", index: 0, stream: "stdout" },
    third: { name: "stdoutMonitors", hook: "onDisable", index: 2, stream: "stdout" },
  });
  assert.deepEqual(error.errors.map(({ message }) => message), Object.keys(byMessage));
  assert.equal(Object.keys(byMessage).at(-1), "third");
  assert.equal(error.cause, error.errors[0]);
  assert.deepEqual([good.events.at(-1)[1], bad.events.map(([, reason]) => reason)], ["eof", ["error"]]);
});

test("the command's own failure takes precedence over a monitor's", async () => {
  const error = await failure(run(sh("echo a; exit 1"), { onStdout: throwing("x") }));
  assert.ok(error instanceof CommandFailedError);
  assert.equal(error.result.monitorFailures.length, 1);
});

test("a process monitor is called at the start, each period, and at the end", async () => {
  const [clock, backend, events] = [manualClock(), fakeBackend(), []];
  const monitor = {
    period: "1s",
    onStart: (pid, command) => events.push([pid, command]),
    observe: () => events.push(clock.now()),
    onEnd: (result) => events.push(result.ok),
  };
  const processMonitors = [{ period: 500, observe: throwing("observe") }, monitor, {
    period: "1h",
    observe() {},
    onEnd: throwing("end"),
  }];
  const running = createRunner({ clock, backend }).run("x y", { processMonitors, check: false });
  await clock.advance(3500);
  backend.children[0].exit(0);
  const { monitorFailures } = await running;
  assert.deepEqual(events, [[4242, ["x", "y"]], 1000, 2000, 3000, false]);
  assert.deepEqual(monitorFailures.map(({ hook, index, stream }) => [hook, index, stream]), [["observe", 0, null], [
    "onEnd",
    2,
    null,
  ]]);
  assert.equal(clock.timers.size, 0);
});

test("a process monitor that never settles does not hold the call", async () => {
  const { ok } = await run("true", {
    drainTimeout: 20,
    processMonitors: [{ period: 1, observe: never, onEnd: never }],
  });
  assert.equal(ok, true);
});

test("a slow sink holds the child up, and is flushed before the call returns", async () => {
  const finished = newPath();
  let [bytes, release] = [0, null];
  const gate = new Promise((resolve) => release = resolve);
  const sink = async (chunk) => {
    await gate;
    await sleep(0);
    bytes += chunk.length;
  };
  const running = run(sh('head -c 8000000 /dev/zero; touch "$1"', finished), {
    stdout: "ignore",
    stdoutMonitors: [binaryMonitor(sink)],
  });
  await sleep(200);
  assert.equal(exists(finished), false);
  release();
  await running;
  assert.equal(bytes, 8e6);
});

test("a sink may be a function, a web stream or a Node stream, and may be shared", async () => {
  const [texts, chunks, file] = [[], [], newPath()];
  const web = new WritableStream({ write: (chunk) => void chunks.push(chunk) });
  const node = fs.createWriteStream(file);
  const monitors = [textMonitor((text) => texts.push(text)), textMonitor(web), binaryMonitor(node)];
  await run(sh("printf '\\342\\202'; sleep 0.05; printf '\\254'"), {
    stdoutMonitors: monitors,
    stderrMonitors: monitors,
  });
  assert.deepEqual([texts, Buffer.concat(chunks).toString(), read(file), web.locked], [["€"], "€", "€", false]);
  node.end();
});

test("a sink that fails is a monitor failure, and no crash", async () => {
  const node = new Writable({ write: (_chunk, _encoding, done) => done(new Error("node")) });
  const web = new WritableStream({ write: throwing("web") });
  const { monitorFailures } = await run("echo a", {
    stdoutMonitors: [binaryMonitor(node), textMonitor(web)],
    check: false,
  });
  assert.deepEqual(monitorFailures.map(({ message }) => message).sort(), ["node", "web"]);
});

test("textMonitor stamps each line with the time at which it began", () => {
  let log = "";
  const monitor = textMonitor((text) => log += text, {
    timestampPrecision: 2,
    timestampBase: 10_000,
    disableMarker: true,
  });
  monitor.process(Buffer.from("a\nb"), 1250);
  monitor.process(Buffer.from("c\n\nd"), 2500);
  monitor.onDisable("eof", 3000);
  assert.equal(log, "[11.25] a\n[11.25] bc\n[12.50] \n[12.50] d\n[13.00] [end of output: eof]\n");
});

test("monitors, secrets and the tracer hold on every entry point", async () => {
  const command = ["echo", "hunter2"];
  const calls = {
    run: (runner) => runner.run(command),
    text: (runner) => runner.text(command),
    lines: (runner) => collect(runner.lines(command)),
    start: async (runner) => (await runner.start(command)).wait(),
    pipeline: (runner) => runner.pipeline([command]),
    runSync: (runner) => runner.runSync(command),
    textSync: (runner) => runner.textSync(command),
    linesSync: (runner) => [...runner.linesSync(command)],
  };
  for (const [name, call] of Object.entries(calls)) {
    const seen = [];
    const returned = await call(createRunner({
      secrets: ["hunter2"],
      tracer: (trace) => seen.push(`trace ${trace.command}`),
      stdoutMonitors: [textMonitor((text) => seen.push(text))],
      processMonitors: [{
        period: "1h",
        observe() {},
        onStart: (_, argv) => seen.push(`start ${argv}`),
        onEnd: () => seen.push("end"),
      }],
    }));
    assert.deepEqual(seen, ["trace echo,***", "start echo,***", "***\n", "end"], name);
    assert.doesNotMatch(JSON.stringify(returned), /hunter2/, name);
  }
});
