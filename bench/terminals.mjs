// Jobs on a terminal, for us and for node-pty.
import assert from "node:assert/strict";
import { CONTENDERS } from "./contenders.mjs";
import { input } from "./inputs.mjs";
import { SUBJECT } from "./runtimes.mjs";

/** `run` calls back with each piece of output as text. `open` gives a way to type, and to stop. */
const TERMINALS = {
  async runleash() {
    const { run, start, textMonitor } = await import(SUBJECT);
    const options = (onText) => ({ terminal: true, stdout: "ignore", stdoutMonitors: [textMonitor(onText)] });
    return {
      run: (argv, onText) => run(argv, options(onText)),
      async open(argv, onText) {
        const child = await start(argv, options(onText));
        return { type: (keys) => child.write(keys), stop: () => child.stop() };
      },
    };
  },
  async runSync() {
    const { runSync, textMonitor } = await import(SUBJECT);
    return {
      run: (argv, onText) => runSync(argv, { terminal: true, stdout: "ignore", stdoutMonitors: [textMonitor(onText)] }),
    };
  },
  /** The floor of a start: the runtime's own call, through a perl that does nothing, and with no terminal. */
  async "native, through perl"() {
    const { text } = await CONTENDERS.native();
    process.env.PERL_SKIP_LOCALE_INIT = "1";
    return { run: async (argv, onText) => onText(await text(["/usr/bin/perl", "-e", "exec @ARGV", ...argv])) };
  },
  async "node-pty"() {
    const { spawn } = await import("@lydell/node-pty");
    const open = ([file, ...args], onText) => {
      const child = spawn(file, args, {});
      child.onData(onText);
      return {
        type: (keys) => child.write(keys),
        stop: () => child.kill(),
        ended: new Promise((resolve) => child.onExit(resolve)),
      };
    };
    return { run: (argv, onText) => open(argv, onText).ended, open };
  },
};

export const TERMINAL_JOBS = {
  async terminalStart(who, { runs = 150 }, timed) {
    const { run } = await TERMINALS[who]();
    const once = async () => {
      let text = "";
      await run(["/usr/bin/uname"], (part) => text += part);
      assert.match(text, /^Linux/);
    };
    for (let count = 0; count < 20; count++) await once();
    await timed(async () => {
      for (let count = 0; count < runs; count++) await once();
    }, runs);
  },

  async terminalOutput(who, { file }, timed) {
    const { run } = await TERMINALS[who]();
    const source = input(file);
    await run(["/usr/bin/uname"], () => {});
    let characters = 0;
    // Otherwise most of the time is the kernel's, for turning each LF into CRLF.
    const argv = ["sh", "-c", 'stty -opost; exec "$@"', "sh", ...source.argv];
    await timed(() => run(argv, (text) => void (characters += text.length)));
    // node-pty can lose the end, and is not held to that here.
    assert.ok(source.characters - characters <= (who === "node-pty" ? 2 ** 16 : 0));
  },

  /** From a key to the program's own echo of it, with a pause between keys as a person makes. */
  async terminalEcho(who, { keys = 25 }) {
    const { open } = await TERMINALS[who]();
    let onText;
    const next = () => new Promise((resolve) => onText = resolve);
    const ready = next();
    const child = await open(["sh", "-c", "stty raw -echo; printf .; exec cat"], (text) => onText(text));
    await ready;
    const times = [];
    for (let count = 0; count < keys; count++) {
      await new Promise((resolve) => setTimeout(resolve, 80));
      const [echo, typedAt] = [next(), performance.now()];
      child.type("k");
      assert.equal(await echo, "k");
      times.push(performance.now() - typedAt);
    }
    await child.stop();
    return { ms: times.sort((a, b) => a - b)[keys >> 1] };
  },

  /** The CPU time that the host spends in one second. */
  async terminalIdle(_who, { count }) {
    const { start } = await import(SUBJECT);
    const children = await Promise.all(Array.from({ length: count }, () => start("sleep 30", { terminal: true })));
    await new Promise((resolve) => setTimeout(resolve, 1500));
    const before = process.cpuUsage();
    await new Promise((resolve) => setTimeout(resolve, 2000));
    const { user, system } = process.cpuUsage(before);
    await Promise.all(children.map((child) => child.stop()));
    return { ms: (user + system) / 2000 };
  },
};
