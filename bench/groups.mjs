// Jobs for a group, for us and for concurrently. Each is timed as a whole process whose output goes to a file:
// into a pipe, concurrently exits before most of its output is written.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { LAUNCHERS } from "./machine.mjs";
import { pathOf, RUNTIME, SUBJECT } from "./runtimes.mjs";

const LINES_EACH = 250_000;

function argvOf(who, lines) {
  const names = lines.map((_, index) => `m${index}`);
  if (who === "concurrently") {
    const { bin } = JSON.parse(fs.readFileSync(pathOf("node_modules/concurrently/package.json")));
    const colours = process.env.FORCE_COLOR ? ["--prefix-colors", "auto"] : [];
    return [pathOf(`node_modules/concurrently/${bin.concurrently}`), "--names", names.join(), ...colours, ...lines];
  }
  if (who !== "createGroup") {
    return [
      pathOf(who === "source" ? "../src/cli/main.ts" : "../dist/cli.cjs"),
      "group",
      "--names",
      names.join(),
      ...lines,
    ];
  }
  fs.writeFileSync(
    pathOf("results/group.mjs"),
    `const group = (await import(${JSON.stringify(SUBJECT)})).createGroup({ shell: true });
    await Promise.all(process.argv.slice(2).map((line, index) => group.run("m" + index, line)));`,
  );
  return [pathOf("results/group.mjs"), ...lines];
}

async function outputOf(who, lines, timed) {
  const [[binary, ...flags], args] = [LAUNCHERS[RUNTIME], argvOf(who, lines)];
  const file = pathOf("results/group.txt");
  const argv = ["-c", `exec "$@" >${file}`, "bash", binary, ...flags, ...args];
  // To truncate the last round's output would wait for the disk.
  fs.rmSync(file, { force: true });
  await timed(() => assert.equal(spawnSync("bash", argv, { env: process.env }).status, 0));
  // deno-lint-ignore no-control-regex -- colours are escape sequences.
  return fs.readFileSync(file, "utf8").replace(/\x1b\[[\d;]*m/g, "");
}

export const GROUP_JOBS = {
  async groupLines(who, { isColoured }, timed) {
    if (isColoured) process.env.FORCE_COLOR = "1";
    const [on, off] = isColoured ? ["\x1b[32m", "\x1b[39m"] : ["", ""];
    const lines = [0, 1, 2, 3].map((index) => {
      const file = pathOf(`results/member-${index}${isColoured ? "-coloured" : ""}.txt`);
      const line = (_, n) => `${on}GET${off} /items/${n} for member ${index} took ${n % 97} ms ✓\n`;
      if (!fs.existsSync(file)) fs.writeFileSync(file, Array.from({ length: LINES_EACH }, line).join(""));
      return `cat ${file}`;
    });
    const output = await outputOf(who, lines, timed);
    const whole = output.match(/^\[?m(\d)(?:\]| +\|) GET \/items\/\d+ for member \1 took \d+ ms ✓$/gm).length;
    assert.ok(whole === 4 * LINES_EACH || who === "concurrently");
    return { torn: 4 * LINES_EACH - whole };
  },

  async groupShort(who, _options, timed) {
    assert.equal((await outputOf(who, Array(10).fill("uname"), timed)).match(/Linux/g).length, 10);
  },
};
