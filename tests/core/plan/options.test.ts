import assert from "node:assert/strict";
import { createRunner, lines, run, runSync, start } from "../../../mod.ts";
import { parseDuration, parseSize } from "../../../src/core/plan/units.ts";
import { fakeBackend } from "../../support/fakes.ts";
import { folder } from "../../support/files.ts";
import { failure } from "../../support/processes.ts";
import { forAll } from "../../support/random.ts";
import { test } from "../../support/test.ts";

test("durations and sizes are read as people type them", () => {
  const durations = {
    "30S": 30_000,
    " 1.5 s ": 1500,
    "2 Min": 120_000,
    "1h 30m": 5_400_000,
    "250MS": 250,
    ".5s": 500,
    "1.1s": 1100,
  };
  for (const [typed, ms] of Object.entries(durations)) assert.equal(parseDuration(typed, "t"), ms, typed);
  const sizes = {
    "8 mib": 8 * 2 ** 20,
    "2MB": 2e6,
    "64k": 65536,
    "1.5 KiB": 1536,
    "10 bytes": 10,
    "10\r\n": 10,
    "1.001kB": 1001,
  };
  for (const [typed, bytes] of Object.entries(sizes)) assert.equal(parseSize(typed, "s"), bytes, typed);
});

test("property: any spelling of an amount gives its value, and any other text a named error", () =>
  forAll(1000, (random) => {
    const spell = (text) => [...text].map((letter) => random.pick([letter.toUpperCase(), letter])).join("");
    const space = () => random.pick(["", " ", "\t "]);
    const amount = random.int(10_000);
    const [time, ms] = random.pick([["ms", 1], ["s", 1000], ["seconds", 1000], ["min", 60_000], ["h", 3_600_000]]);
    const [size, bytes] = random.pick([["b", 1], ["kb", 1000], ["kib", 1024], ["mib", 2 ** 20], ["gb", 1e9]]);
    assert.equal(parseDuration(space() + amount + space() + spell(time) + space(), "t"), amount * ms);
    assert.equal(parseSize(space() + amount + space() + spell(size) + space(), "s"), amount * bytes);
    const noise = random.text(6, [..."019.-, eskmib"]);
    for (const parse of [parseDuration, parseSize]) {
      let value;
      try {
        value = parse(noise, "thing");
      } catch (error) {
        assert.match(error.message, /^thing must/);
        continue;
      }
      assert.ok(value >= 0 && Number.isFinite(value), noise);
    }
  }));

test("bad input gets an error that names its cause, and nothing starts", async () => {
  const backend = fakeBackend();
  const runner = createRunner({ backend });
  const dir = folder({ f: "precious" });
  const lockedStream = new WritableStream();
  lockedStream.getWriter();
  const cases = [
    ["", {}, TypeError, /empty/],
    [[], {}, TypeError, /empty/],
    ["  ", { shell: true }, TypeError, /empty/],
    [42, {}, TypeError, /string or an array/],
    ["a 'b", {}, TypeError, /open quote/],
    [["a", "b\0"], {}, TypeError, /Argument 1.*NUL/],
    [["a", NaN], {}, TypeError, /Argument 1.*string/],
    [["a", new URL("http://localhost/")], {}, TypeError, /Argument 1.*file URL/],
    [["a"], { shell: true }, TypeError, /must be a string/],
    ["a", ["b"], TypeError, /Arguments belong in the command/],
    ["a", { env: { "A=B": "c" } }, TypeError, /env.*"="/],
    ["a", { env: { "": "c" } }, TypeError, /name in env/],
    ["a", { env: { A: "b\0" } }, TypeError, /env\.A.*NUL/],
    ["a", { env: { A: true } }, TypeError, /env\.A must be a string/],
    ["a", { cwd: "a\0" }, TypeError, /cwd.*NUL/],
    ["a", { timeout: -1 }, RangeError, /timeout.*negative/],
    ["a", { timeout: "-1s" }, RangeError, /timeout.*negative/],
    ["a", { timeout: 0 }, RangeError, /timeout.*above 0/],
    ["a", { timeout: "30" }, TypeError, /timeout.*unit/],
    ["a", { timeout: NaN }, TypeError, /timeout/],
    ["a", { killDelay: "1 5s" }, TypeError, /killDelay/],
    ["a", { timeoutMs: 5 }, TypeError, /Unknown option "timeoutMs": did you mean timeout/],
    ["a", { maxBuffer: 5 }, TypeError, /use outputLimit/],
    ["a", { encoding: "utf-9" }, RangeError, /encoding.*"utf-9"/],
    ["a", { killSignal: "SIGNOPE" }, RangeError, /killSignal.*"SIGNOPE"/],
    ["a", { outputLimit: "1GiB" }, RangeError, /outputLimit.*string/],
    ["a", { outputLimit: Infinity }, RangeError, /outputLimit/],
    ["a", { outputLimit: { out: 1 } }, TypeError, /outputLimit\.out/],
    ["a", { lineLimit: "1GiB" }, RangeError, /lineLimit/],
    ["a", { overflow: "drop" }, TypeError, /overflow.*"kill"/],
    ["a", { stdout: {} }, TypeError, /stdout\.file/],
    ["a", { stdin: "pipe" }, TypeError, /Only start/],
    ["a", { stdin: "inherit", input: "x" }, TypeError, /not both/],
    ["a", { stdin: { file: `${dir}/f` }, stdout: { file: `${dir}/./f` } }, TypeError, /same file/],
    ["a", { input: 5 }, TypeError, /input/],
    ["a", { input: "abc", inputLimit: 2 }, RangeError, /inputLimit/],
    ["a", { okCodes: ["0"] }, TypeError, /okCodes\[0\]/],
    ["a", { signal: {} }, TypeError, /signal/],
    ["a", { policy: { allowed: [] } }, TypeError, /policy\.allowed/],
    ["a", { secrets: ["s"], stdout: "inherit" }, TypeError, /secrets/],
    ["a", { secrets: ["s"], encoding: "bytes" }, TypeError, /secrets/],
    ["a", { processMonitors: [{ observe() {} }] }, TypeError, /processMonitors\[0\]\.period/],
    ["a", { stdout: lockedStream }, TypeError, /already being written/],
    ["a", { stdin: new ReadableStream() }, TypeError, /give a stream as input/],
    ["a", { stdio: ["pipe", "inherit"] }, TypeError, /use stdin, stdout and stderr/],
    ["a", { uid: "nobody" }, TypeError, /uid must be a whole number/],
    ["a", { argv0: "" }, TypeError, /argv0/],
    [{ pipeline: [] }, {}, TypeError, /at least one command/],
    [{ pipeline: ["a"], cwd: "/" }, {}, TypeError, /give cwd with the options/],
    [((parts) => parts)`a`, {}, TypeError, /write run\(cmd`/],
    ["a", { concurrency: 2 }, TypeError, /only createRunner/],
  ];
  for (const [command, options, Kind, message] of cases) {
    const error = await failure(runner.run(command, options));
    assert.equal(error.constructor, Kind, error.message);
    assert.match(error.message, message);
  }
  assert.equal(backend.children.length, 0);
});

test("every call checks its options", async () => {
  assert.throws(() => lines("true", { source: "both" }), /source/);
  assert.throws(() => lines("true", { encoding: "bytes" }), /gives text/);
  assert.throws(() => runSync("true", { nope: 1 }), /nope/);
  assert.throws(() => createRunner({ concurrency: 0 }), RangeError);
  assert.throws(() => createRunner({ timeout: "soon" }), /timeout/);
  await assert.rejects(start("true", { nope: 1 }), /nope/);
});

test("spellings of encodings, signals and modes work like the clean form", async () => {
  const { stdout } = await run("echo hi", {
    encoding: " UTF8 ",
    killSignal: "int",
    overflow: "Tail",
    timeout: Infinity,
  });
  assert.equal(stdout, "hi\n");
});
