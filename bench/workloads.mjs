import { PEERS } from "./contenders.mjs";
import { amount } from "./report.mjs";

const ALL = ["runleash", ...PEERS];
const time = (name, target, of = ({ runleash }) => runleash.ms) => ({ name, target, show: amount("ms", of) });
const lines = (file, label, loopTarget, batchTarget) => ({
  name: `Lines, ${label}`,
  job: "lines",
  options: { file },
  // These two take several times as long as the others on short lines already.
  who: [
    ...ALL.filter((who) => file === "short" || (who !== "zx" && who !== "execa")),
    "batches",
    "callback",
    "linesSync",
    "bare loop",
  ],
  rows: [
    { name: `\`for await\`, ${label}`, target: loopTarget },
    { name: `\`batches()\`, ${label}`, ours: "batches", target: batchTarget },
    { name: `A callback, ${label}`, ours: "callback" },
    { name: `\`linesSync\`, ${label}`, ours: "linesSync" },
    { name: `a bare \`for await\` reader, ${label}`, ours: "bare loop", isFloor: true },
  ],
});
const growth = (kind, name) => ({
  name: `Ten times the ${name}, over once`,
  job: "growth",
  options: { kind },
  who: ["1x", "10x"],
  rows: [{ ours: "1x", against: ["10x"], target: "at most 10x" }],
});
const group = (name, job, options, target) => ({
  name: `A group: ${name}`,
  job,
  options,
  who: ["runleash", "source", "createGroup", "concurrently"],
  rows: [
    { name: `\`runleash group\`, against concurrently: ${name}`, against: ["concurrently"], target },
    { name: "The same, from the source", ours: "source", against: ["concurrently"], target },
    { name: `\`createGroup\`: ${name}`, ours: "createGroup", against: ["concurrently"], target },
  ],
});

/**
 * A row is the time of the best of `against` (by default, the peers) over the time of `ours`. In a floor, `ours` is
 * the least code that does the job, to show how much of a target the platform leaves within reach.
 */
export const WORKLOADS = [
  lines("short", "short lines", "1.3x (Node 2x)", "2x"),
  lines("long", "long lines", "1.3x", "1.7x"),
  lines("dense", "non-ASCII lines", "1.3x", "2x"),
  {
    name: "`write`, then `waitForOutput`, against execa",
    job: "roundTrips",
    options: { times: 2000 },
    moreRounds: 3,
    who: ["runleash", "execa", "bare"],
    rows: [{ target: "1x" }, { name: "a bare write and read, against execa", ours: "bare", isFloor: true }],
  },
  { name: "60 MiB of input", job: "input", options: { file: "ascii" }, who: ALL, rows: [{ target: "1x" }] },
  {
    name: "Abort, until all is gone",
    job: "abortOne",
    options: {},
    who: ["runleash", "execa"],
    rows: [
      time("Abort, until all is gone: time behind execa", "1.5 ms", ({ runleash, execa }) => runleash.ms - execa.ms),
    ],
  },
  {
    name: "Short command",
    job: "short",
    options: {},
    who: [...ALL, "native, own session", "runSync", "timeout", "merged"],
    rows: [
      { target: "0.85x (Deno 0.6x)" },
      time("Its time"),
      { name: "Short command, against execa, zx and dax", against: ["execa", "zx", "dax"], target: "1x" },
      { name: "`runSync`, against our `run`", ours: "runSync", against: ["runleash"], target: "0.77x" },
      time("What a `timeout` adds, for the second mark", "", ({ timeout, runleash }) => timeout.ms - runleash.ms),
      time("What a merged stderr adds", "", ({ merged, runleash }) => merged.ms - runleash.ms),
      { name: "the native call, in a session of its own", ours: "native, own session", isFloor: true },
    ],
  },
  {
    name: "Short command, 24 at once",
    job: "short",
    options: { atOnce: 24, runs: 600 },
    who: [...ALL, "native, own session"],
    rows: [
      { target: "0.85x (Deno 0.6x)" },
      { name: "The same, against execa, zx and dax", against: ["execa", "zx", "dax"], target: "1x" },
      { name: "the native call, in a session of its own, 24 at once", ours: "native, own session", isFloor: true },
    ],
  },
  {
    name: "Short command, host of 1 GiB",
    job: "short",
    options: { ballast: 1, runs: 100 },
    who: ALL,
    rows: [{ target: "10x on Node" }],
  },
  {
    name: "60 MiB as text, ASCII",
    job: "capture",
    options: { file: "ascii" },
    who: [...ALL, "native", "text monitor", "binary monitor", "masked", "many secrets"],
    rows: [
      { target: "1.2x (Deno 1x)" },
      { name: "Its peak memory, against that peer's", figure: "peakMiB", target: "0.87x" },
      {
        name: "With `textMonitor`, against our plain capture",
        ours: "text monitor",
        against: ["runleash"],
        target: "0.5x",
      },
      { name: "With `binaryMonitor`, against the same", ours: "binary monitor", against: ["runleash"], target: "0.5x" },
      { name: "With three secrets, against the same", ours: "masked", against: ["runleash"], target: "0.5x" },
      { name: "With 1,000 secrets, against the same", ours: "many secrets", against: ["runleash"] },
    ],
  },
  {
    name: "60 MiB as text, non-ASCII",
    job: "capture",
    options: { file: "non-ascii" },
    who: [...ALL, "native"],
    rows: [
      { target: "1.2x (Deno 1x)" },
      { name: "Its peak memory, against that peer's", figure: "peakMiB", target: "0.87x" },
    ],
  },
  {
    name: "3 GB flood, against the native drain",
    job: "flood",
    options: {},
    who: ["runleash", "native"],
    rows: [
      { against: ["native"], target: "0.8x" },
      {
        name: "Growth of memory, keeping 8 MiB",
        target: "64 MiB",
        show: amount("MiB", ({ runleash }) => runleash.growthMiB),
      },
    ],
  },
  {
    name: "1 GB through three stages, against `sh`",
    job: "pipeline",
    moreRounds: 3,
    options: {},
    who: ["runleash", "sh", "sh with setsid"],
    rows: [{ against: ["sh"], target: "0.91x" }, {
      name: "`sh` with a session for each stage, against plain `sh`",
      ours: "sh with setsid",
      against: ["sh"],
      isFloor: true,
    }],
  },
  {
    name: "Import and the first command",
    script: "import.mjs",
    moreRounds: 5,
    who: ALL,
    rows: [
      { target: "0.8x" },
      { name: "The same, against execa, zx and dax", against: ["execa", "zx", "dax"], target: "1x" },
    ],
  },
  {
    name: "CLI start to exit",
    isWholeProcess: true,
    moreRounds: 5,
    who: ["empty script", "built-ins", "npm build", "source"],
    rows: ["npm build", "source", "built-ins"].map((who) => ({
      ...time(
        who === "built-ins" ? "loading the built-in modules that a run needs" : `CLI, over an empty script: the ${who}`,
        "",
        (figures) => figures[who].ms - figures["empty script"].ms,
      ),
      isFloor: who === "built-ins",
    })),
  },
  {
    name: "Stopping a tree of 100, over stopping one process",
    job: "stop",
    options: {},
    who: ["one process", "tree of 100"],
    rows: [{ ours: "one process", against: ["tree of 100"], target: "under 10x" }],
  },
  {
    name: "500 runs aborted at once",
    job: "abort",
    options: { runs: 500 },
    who: ["runleash"],
    rows: [time("500 runs aborted at once")],
  },
  {
    name: "Noticing that a server is ready",
    job: "health",
    options: {},
    who: ["runleash"],
    rows: [time("Noticing that a server is ready", "25 ms")],
  },
  {
    name: "On a terminal: a short command, against node-pty",
    job: "terminalStart",
    options: {},
    moreRounds: 3,
    who: ["runleash", "runSync", "node-pty", "native, through perl"],
    rows: [{ against: ["node-pty"], target: "0.5x" }, {
      name: "the native call through an idle `perl`, against node-pty",
      ours: "native, through perl",
      against: ["node-pty"],
      isFloor: true,
    }],
  },
  {
    name: "On a terminal: 60 MiB of output, against node-pty",
    job: "terminalOutput",
    moreRounds: 5,
    options: { file: "ascii" },
    who: ["runleash", "runSync", "node-pty"],
    rows: [
      { against: ["node-pty"], target: "1x (Deno 0.7x)" },
      { name: "The same by `runSync`", ours: "runSync", against: ["node-pty"] },
    ],
  },
  {
    name: "On a terminal: the echo of a key",
    job: "terminalEcho",
    options: {},
    who: ["runleash", "node-pty"],
    rows: [time("On a terminal: the echo of a key", "5 ms")],
  },
  {
    name: "On a terminal: CPU for 100 idle ones",
    job: "terminalIdle",
    options: { count: 100 },
    who: ["runleash"],
    rows: [time("CPU time in a second, for 100 idle terminals")],
  },
  {
    name: "Shell tools: what `run_shell` adds to `run`",
    job: "shellTool",
    options: {},
    who: ["runleash"],
    rows: [time("What `run_shell` adds to `run`", "5 ms")],
  },
  { ...group("1M lines from four members", "groupLines", {}, "1.5x"), moreRounds: 2 },
  group("1M coloured lines", "groupLines", { isColoured: true }, "1.5x"),
  { ...group("ten short commands", "groupShort", {}, "1.5x"), moreRounds: 3 },
  growth("output", "output"),
  growth("lines", "lines"),
  growth("writes", "tiny writes"),
  growth("reads", "`read()` calls"),
  growth("runs", "concurrent runs"),
];
