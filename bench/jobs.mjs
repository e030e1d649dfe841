// What one fresh host does. A job sets up, calls `timed` once around the work, and checks what came out.
import { createHash } from "node:crypto";
import assert from "node:assert/strict";
import fs from "node:fs";
import { CONTENDERS } from "./contenders.mjs";
import { BareLines, openBare } from "./floors.mjs";
import { GROUP_JOBS } from "./groups.mjs";
import { input } from "./inputs.mjs";
import { SUBJECT } from "./runtimes.mjs";
import { TERMINAL_JOBS } from "./terminals.mjs";

/** Paths are absolute, since dax has slow programs of its own for some names. */
const UNAME = ["/usr/bin/uname"];
const sh = (script) => ["/bin/sh", "-c", script];
const zeros = (bytes) => ["head", "-c", String(bytes), "/dev/zero"];
const subject = () => import(SUBJECT);

async function repeat(times, atOnce, work) {
  let left = times;
  await Promise.all(Array.from({ length: atOnce }, async () => {
    while (left-- > 0) await work();
  }));
}

/** A string that is built in pieces is joined when it is first used, so a fair time includes one use. */
function checkText(text, { characters }) {
  assert.ok(text.charCodeAt(text.length >> 1) > 0);
  // Some peers drop the final line ending.
  assert.ok(characters - text.length === 0 || characters - text.length === 1);
}

export const JOBS = {
  ...TERMINAL_JOBS,
  ...GROUP_JOBS,

  /** The two take turns, since their difference is small beside the machine's noise. */
  async shellTool(_who, { runs = 300 }) {
    const [{ run }, { shellTools }] = await Promise.all([
      subject(),
      import(SUBJECT.replace(/(index|mod)(?=\.\w+$)/, "tool")),
    ]);
    const shell = shellTools();
    const calls = [
      async () => (await run("uname", { shell: true })).stdout,
      async () => (await shell.tools.run_shell.execute({ command: "uname" })).output,
    ];
    const times = calls.map(() => []);
    for (let count = 0; count < 2 * runs; count++) {
      const startedAt = performance.now();
      assert.equal(await calls[count % 2](), "Linux\n");
      times[count % 2].push(performance.now() - startedAt);
    }
    await shell.close();
    const [plain, tool] = times.map((each) => each.sort((a, b) => a - b)[runs >> 1]);
    return { ms: tool - plain, baseMs: plain };
  },

  async short(who, { atOnce = 1, ballast = 0, runs = 300 }, timed) {
    globalThis.ballast = Array.from({ length: ballast * 16 }, () => new Uint8Array(2 ** 26).fill(1));
    const ours = who in CONTENDERS ? null : await subject();
    const variants = {
      "runSync": (argv) => ours.textSync(argv),
      "timeout": (argv) => ours.text(argv, { timeout: "1 min" }),
      "merged": (argv) => ours.text(argv, { stderr: "stdout" }),
    };
    const { text } = ours ? { text: variants[who] } : await CONTENDERS[who]();
    const once = async () => assert.match(await text(UNAME), /^Linux/);
    await repeat(ballast ? 12 : 50, atOnce, once);
    const busy = () => performance.eventLoopUtilization?.().active;
    const before = busy();
    await timed(() => repeat(runs, atOnce, once), runs);
    return { blockedMs: (busy() - before) / runs };
  },

  async capture(who, { file }, timed) {
    const source = input(file);
    const { run, binaryMonitor, textMonitor } = who in CONTENDERS ? {} : await subject();
    const options = {
      "text monitor": () => ({ stdoutMonitors: [textMonitor(() => {})] }),
      "binary monitor": () => ({ stdoutMonitors: [binaryMonitor(() => {})] }),
      "masked": () => ({ secrets: ["ghp_0123456789abcdefghijklmnopqrstuvwxyz", "password-in-a-url", "sk-test-4242"] }),
      "many secrets": () => ({
        secrets: Array.from({ length: 1000 }, (_, index) => createHash("sha1").update(`${index}`).digest("base64")),
      }),
    };
    const { text } = who in CONTENDERS
      ? await CONTENDERS[who]()
      : { text: async (argv) => (await run(argv, options[who]())).stdout };
    await text(UNAME);
    await timed(async () => checkText(await text(source.argv), source));
  },

  async lines(who, { file }, timed) {
    const source = input(file);
    const isBare = who === "bare loop";
    const { lines, text } = await CONTENDERS[who in CONTENDERS ? who : isBare ? "native" : "runleash"]();
    const { run, linesSync } = who in CONTENDERS || isBare ? {} : await subject();
    await text(UNAME);
    if (who === "linesSync") [...linesSync(UNAME)];
    let [count, characters] = [0, 0];
    const take = (line) => void (count++, characters += line.length + 1);
    await timed(async () => {
      if (who === "callback") await run(source.argv, { onStdout: take, stdout: "ignore" });
      else if (who === "batches") { for await (const batch of lines(source.argv).batches()) batch.forEach(take); }
      else if (who === "linesSync") { for (const line of linesSync(source.argv)) take(line); }
      else for await (const line of isBare ? new BareLines(source.argv) : lines(source.argv)) take(line);
    });
    assert.deepEqual([count, characters], [source.lines, source.characters]);
  },

  async input(who, { file }, timed) {
    const { feed } = await CONTENDERS[who]();
    const text = fs.readFileSync(input(file).argv[1], "utf8");
    const count = async (data) => assert.equal(Number(await feed(["/usr/bin/wc", "-c"], data)), data.length);
    await count("ok");
    await timed(() => count(text));
  },

  async roundTrips(who, { times }, timed) {
    const TALKERS = {
      async runleash() {
        const cat = await (await subject()).start("/bin/cat");
        return async (line) => {
          await cat.write(`${line}\n`);
          return (await cat.waitForOutput(line))[0];
        };
      },
      async execa() {
        const cat = (await import("execa")).execa("/bin/cat", { buffer: false });
        const lines = cat[Symbol.asyncIterator]();
        return async (line) => {
          cat.stdin.write(`${line}\n`);
          return (await lines.next()).value;
        };
      },
      bare() {
        const [{ read, write }, encoder, decoder] = [openBare(["/bin/cat"]), new TextEncoder(), new TextDecoder()];
        return async (line) => {
          await write(encoder.encode(line));
          return decoder.decode(await read());
        };
      },
    };
    const ask = await TALKERS[who]();
    await ask("up");
    await timed(async () => {
      for (let count = 0; count < times; count++) assert.equal(await ask(`ping ${count};`), `ping ${count};`);
    });
  },

  /** From the abort of a `sleep` until the call comes back. */
  async abortOne(who, { runs = 40 }) {
    const library = await (who === "execa" ? import("execa") : subject());
    const times = [];
    for (let count = 0; count < runs; count++) {
      const controller = new AbortController();
      const { signal } = controller;
      const running = who === "execa"
        ? library.execa("/bin/sleep", ["30"], { cancelSignal: signal, killDescendants: true, reject: false })
        : library.run(["/bin/sleep", "30"], { signal, check: false });
      await new Promise((resolve) => setTimeout(resolve, 25));
      const startedAt = performance.now();
      controller.abort();
      assert.equal((await running).signal, "SIGTERM");
      times.push(performance.now() - startedAt);
    }
    return { ms: times.sort((a, b) => a - b)[runs >> 1] };
  },

  async flood(who, { bytes = 3e9 }, timed) {
    const { drain, text } = await CONTENDERS[who]();
    const { run } = drain ? {} : await subject();
    await text(UNAME);
    const ends = async (argv) => (await run(argv, { overflow: "ends", outputLimit: "8MiB" })).output.stdout.bytes;
    await timed(async () => assert.equal(await (drain ?? ends)(zeros(bytes)), bytes));
  },

  async pipeline(who, _, timed) {
    const { pipeline, run } = await subject();
    const stages = [zeros(1e9), ["cat"], ["wc", "-c"]];
    const line = stages.map((argv) => [...who === "sh" ? [] : ["setsid"], ...argv].join(" ")).join(" | ");
    const go = () => who === "runleash" ? pipeline(stages) : run(sh(line));
    await run("uname");
    await timed(async () => assert.equal((await go()).stdout, "1000000000\n"));
  },

  async stop(who, _, timed) {
    const { start } = await subject();
    const count = who === "tree of 100" ? 100 : 1;
    const begin = async () => {
      const child = await start(
        sh(count === 1 ? "echo up; exec sleep 30" : `for i in $(seq ${count - 1}); do sleep 30 & done; echo up; wait`),
      );
      await child.waitForOutput("up");
      await new Promise((resolve) => setTimeout(resolve, 100));
      return child;
    };
    await (await begin()).stop();
    const child = await begin();
    await timed(async () => assert.equal((await child.stop()).termination, "terminate"));
  },

  async abort(_, { runs }, timed) {
    const { start } = await subject();
    const controller = new AbortController();
    const children = await Promise.all(
      Array.from({ length: runs }, () => start("sleep 50", { signal: controller.signal, check: false })),
    );
    // Each scan of the process table reads the host's own entry once.
    const { openSync } = fs;
    let scans = 0;
    fs.openSync = (path, ...rest) => (path === `/proc/${process.pid}/stat` && scans++, openSync(path, ...rest));
    await timed(async () => {
      controller.abort();
      for (const child of children) assert.equal((await child.wait()).status, "aborted");
    });
    return { scans };
  },

  async health(_, __, timed) {
    const { start, waitUntilHealthy } = await subject();
    const script =
      "import http.server as h, time; time.sleep(0.3); s = h.HTTPServer(('127.0.0.1', 0), h.BaseHTTPRequestHandler); " +
      "print('http://localhost:%d/' % s.server_port, flush=True); s.timeout = 10; s.handle_request(); time.sleep(10)";
    const server = await start(["python3", "-c", script]);
    const healthy = waitUntilHealthy(server, { accept: [501] });
    await server.waitForOutput("localhost");
    await timed(() => healthy);
    await server.stop();
  },

  /** Ten times the work is the same job with `scale` 10. */
  async growth(who, { kind }, timed) {
    const { lines, run, start } = await subject();
    const scale = who === "10x" ? 10 : 1;
    await run("uname");
    const kinds = {
      output: async () => assert.equal((await run(zeros(scale * 6e6))).stdout.length, scale * 6e6),
      async lines() {
        let count = 0;
        for await (const _ of lines(["seq", String(scale * 3e5)])) count++;
        assert.equal(count, scale * 3e5);
      },
      async writes() {
        const { stdout } = await run(sh(`i=0; while [ $((i += 1)) -le ${scale * 3e4} ]; do printf x; done`), {
          onStdout() {},
        });
        assert.equal(stdout.length, scale * 3e4);
      },
      async reads() {
        const child = await start("cat");
        let [cursor, seen] = [undefined, 0];
        for (let round = 0; round < scale * 5000; round++) {
          await child.write("0123456789".repeat(10));
          const reading = child.read(cursor);
          [cursor, seen] = [reading.cursor, seen + reading.stdout.length];
        }
        await child.closeStdin().then(() => child.wait());
        assert.equal(seen + child.read(cursor).stdout.length, scale * 5e5);
      },
      runs: () => repeat(scale * 100, scale * 100, () => run("uname")),
    };
    await timed(kinds[kind]);
  },
};
