// How near usage comes to what programs know of themselves, how far limits are passed, and the cost: node usage.mjs
import { execFileSync } from "node:child_process";
import { LAUNCHERS } from "./machine.mjs";
import { markdown } from "./report.mjs";
import { pathOf } from "./runtimes.mjs";

const program = pathOf("results/load");
execFileSync("mkdir", ["-p", pathOf("results")]);
execFileSync("cc", ["-O1", "-pthread", "-o", program, pathOf("../tests/fixtures/load.c")]);

const columns = Object.values(LAUNCHERS).map(([binary, ...flags]) =>
  JSON.parse(
    execFileSync(binary, [...flags, pathOf("usage-host.mjs"), program], { stdio: ["ignore", "pipe", "inherit"] }),
  )
);
const rows = columns[0].map((
  { name, target, time = "" },
  row,
) => [name, target, ...columns.map((cells) => cells[row].ours), time]);
console.log(markdown(["Case", "Target", "Node", "Bun", "Deno", "GNU `time`"], ...rows));
