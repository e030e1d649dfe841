// Draws docs/session.svg: real commands, typed into a real shell on one of our own terminals. Build first.
import xterm from "@xterm/headless";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { start } from "../dist/index.js";

const COMMANDS = [
  `runleash --timeout 1s --terminal -- ssh-keygen -q -t ed25519 -f key </dev/null`,
  `runleash --memory-limit 200MiB -- python3 hog.py`,
  `runleash -- sh -c "sleep 50 & echo built"`,
  `runleash group --then ./test ./api`,
];
const FILES = {
  "hog.py": "hog = b'x' * 2**31",
  "api": `#!/usr/bin/env node
    const server = require("node:http").createServer((_, answer) => answer.end("ok"));
    server.listen(0, "127.0.0.1", () => console.log("listening on port " + server.address().port));`,
  "test": `#!/usr/bin/env node
    fetch(process.env.API_URL).then((answer) => console.log("GET /", answer.status));`,
};
const SIZE = { columns: 104, rows: 40 };
const [CELL, ROW, MARGIN] = [7.8, 18, 14];
const COLOURS = ["#000", "#f47067", "#6bc46d", "#daaa3f", "#6cb6ff", "#dcbdfb", "#56d4dd", "#fff"];

const cwd = fs.mkdtempSync(path.join(os.tmpdir(), "runleash-picture-"));
for (const [name, text] of Object.entries(FILES)) fs.writeFileSync(`${cwd}/${name}`, text, { mode: 0o755 });
fs.symlinkSync(path.resolve("dist/cli.cjs"), `${cwd}/runleash`);
const env = { PS1: "\n\x1b[32m$\x1b[0m ", PATH: `${cwd}:/usr/bin:${process.env.PATH}`, NO_COLOR: null };
const shell = await start("sh -i", { cwd, env, terminal: SIZE, timeout: "50s" });
for (const command of COMMANDS) {
  await shell.waitForOutput(/^\$ $/m);
  await shell.write(`${command}\r`);
}
await shell.waitForOutput(/^\$ $/m);
const terminal = new xterm.Terminal({ cols: SIZE.columns, rows: SIZE.rows, allowProposedApi: true });
await new Promise((resolve) => terminal.write(shell.read().stdout, resolve));
await shell.stop();
fs.rmSync(cwd, { recursive: true });

/** A row as stretches of one colour. */
function spansOf(row) {
  const spans = [];
  for (let column = 0; column < row.translateToString(true).length; column++) {
    const cell = row.getCell(column);
    const fill = cell.isDim() ? "#8b949e" : cell.isFgDefault() ? "#e6edf3" : COLOURS[cell.getFgColor() % 8];
    if (spans.at(-1)?.fill !== fill) spans.push({ fill, text: "" });
    spans.at(-1).text += (cell.getChars() || " ").replace("&", "&amp;").replace("<", "&lt;");
  }
  return spans.map(({ fill, text }) => `<tspan fill="${fill}">${text}</tspan>`).join("");
}

// The empty row before the first prompt is left out, and so is the last prompt.
const { active } = terminal.buffer;
const rows = Array.from(
  { length: active.cursorY - 2 },
  (_, index) =>
    `<text x="${MARGIN}" y="${MARGIN + 13 + index * ROW}" xml:space="preserve">${
      spansOf(active.getLine(index + 1))
    }</text>`,
);
const [width, height] = [Math.ceil(SIZE.columns * CELL + 2 * MARGIN), rows.length * ROW + 2 * MARGIN];
fs.writeFileSync(
  "docs/session.svg",
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="monospace" font-size="13">
<rect width="${width}" height="${height}" rx="6" fill="#161b22"/>
${rows.join("\n")}
</svg>
`,
);
