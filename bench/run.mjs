// node run.mjs [--rounds 5] [--runtime node] [--who runleash] [part of a workload's name]
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { parseArgs } from "node:util";
import { PEERS } from "./contenders.mjs";
import { makeInputs } from "./inputs.mjs";
import { describeMachine, LAUNCHERS } from "./machine.mjs";
import { chart, details, table } from "./report.mjs";
import { pathOf } from "./runtimes.mjs";
import { WORKLOADS } from "./workloads.mjs";

const list = { type: "string", multiple: true };
const { values, positionals } = parseArgs({
  options: { rounds: { type: "string", default: "5" }, runtime: list, who: list },
  allowPositionals: true,
});
const runtimes = values.runtime ?? Object.keys(LAUNCHERS);
const workloads = WORKLOADS.filter(({ name }) =>
  positionals.length === 0 || positionals.some((part) => name.includes(part))
);

const WHOLE_PROCESSES = {
  "empty script": ["empty.mjs"],
  "built-ins": ["built-ins.mjs"],
  "npm build": ["../dist/cli.cjs", "true"],
  "source": ["../src/cli/main.ts", "true"],
};

function measure({ job, options, script, isWholeProcess }, runtime, who) {
  // node-pty does not work on Bun, so every runtime is held to its time on Node.
  const [binary, ...flags] = LAUNCHERS[who === "node-pty" ? "node" : runtime];
  const args = isWholeProcess
    ? WHOLE_PROCESSES[who]
    : script
    ? [script, who]
    : ["host.mjs", job, who, JSON.stringify(options)];
  const startedAt = performance.now();
  const { status, stdout, stderr } = spawnSync(binary, [...flags, ...args], {
    cwd: pathOf("."),
    encoding: "utf8",
    timeout: 60_000,
  });
  if (status === 0) return isWholeProcess ? { ms: performance.now() - startedAt } : JSON.parse(stdout);
  if (!PEERS.includes(who)) throw new Error(`${who} failed on ${runtime}: ${stderr}`);
  console.error(`${who} gave no right answer on ${runtime}: ${/.*Error.*/.exec(stderr) ?? "it took over a minute"}`);
  return null;
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

makeInputs();
const results = [];
for (const workload of workloads) {
  const byRuntime = {};
  for (const runtime of runtimes) {
    const entrants = workload.who.filter((who) =>
      (values.who?.includes(who) ?? true) && !(who === "source" && runtime === "node")
    );
    const samples = new Map(entrants.map((who) => [who, []]));
    const rounds = Number(values.rounds) * (workload.moreRounds ?? 1);
    for (let round = 0; round < rounds; round++) {
      // Each round starts with another contender, so that none always follows the same one.
      for (const who of entrants.map((_, index) => entrants[(index + round) % entrants.length])) {
        if (!samples.get(who).includes(null)) samples.get(who).push(measure(workload, runtime, who));
      }
    }
    byRuntime[runtime] = Object.fromEntries(
      [...samples].filter(([, taken]) => !taken.includes(null)).map(([who, taken]) => [
        who,
        Object.fromEntries(
          Object.keys(taken[0]).map((figure) => [
            figure,
            median(taken.map((sample) => sample[figure])),
          ]),
        ),
      ]),
    );
  }
  results.push({ workload, byRuntime });
  console.log(details(results.at(-1)));
}

const summary = table(results, runtimes);
console.log(summary);
fs.writeFileSync(
  pathOf("results/report.md"),
  [summary, describeMachine([...PEERS, "@lydell/node-pty", "concurrently"]), ...results.map(details)].join("\n\n"),
);
fs.writeFileSync(pathOf("results/chart.svg"), chart(results, runtimes));
