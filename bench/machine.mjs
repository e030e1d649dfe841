import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import { runtimePath } from "../scripts/runtimes.mjs";
import { pathOf } from "./runtimes.mjs";

/** The peers need Node 24 or newer. On an older one, a current Node comes from conda-forge. */
function currentNode() {
  if (process.env.BENCH_NODE) return process.env.BENCH_NODE;
  if (parseInt(process.versions.node) >= 24) return process.execPath;
  return runtimePath("node-current");
}

/** The argv that runs a script, for each runtime. */
export const LAUNCHERS = {
  node: [currentNode()],
  bun: [pathOf("../node_modules/bun/bin/bun.exe")],
  deno: [pathOf("../node_modules/deno/deno"), "run", "--allow-all", "--no-config", "--node-modules-dir=manual"],
};

export function describeMachine(peers) {
  const runtimes = Object.entries(LAUNCHERS).map(([name, [binary]]) =>
    `${name} ${/\d[\d.]+/.exec(execFileSync(binary, ["--version"], { encoding: "utf8" }))}`
  );
  const libraries = peers.map((name) =>
    `${name} ${JSON.parse(fs.readFileSync(pathOf(`node_modules/${name}/package.json`))).version}`
  );
  const hardware = `${os.availableParallelism()} cores of ${os.cpus()[0].model.trim()}, ${
    Math.round(os.totalmem() / 2 ** 30)
  } GiB, ${os.type()} ${os.arch()}`;
  return `${hardware}. Versions: ${[...runtimes, ...libraries].join(", ")}.`;
}
