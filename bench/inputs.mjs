import fs from "node:fs";
import { pathOf } from "./runtimes.mjs";

const ASCII = ["build", "passed", "src/index.ts", "0.42s", "warning:", "ok", "GET", "/api/items"];
const MIXED = ["größe", "passed", "日本語", "€42", "проверка", "ok", "✔", "😀"];

/** Lines of words, so that no input is one byte repeated. As in a real log, a `mixedEvery`th line has a word of MIXED. */
const INPUTS = {
  "ascii": { words: ASCII, wordsPerLine: 10, bytes: 60 * 2 ** 20 },
  "non-ascii": { words: MIXED, wordsPerLine: 10, bytes: 60 * 2 ** 20 },
  "short": { words: ASCII, wordsPerLine: 2, lines: 1e6, mixedEvery: 50 },
  "long": { words: ASCII, wordsPerLine: 30, lines: 5e5, mixedEvery: 20 },
  "dense": { words: MIXED, wordsPerLine: 8, lines: 1e6 },
};

/** The file of that name, with the lines and characters that a contender must find in it. It is made on first use. */
export function input(name) {
  const path = pathOf(`results/${name}.txt`);
  if (!fs.existsSync(`${path}.json`)) make(path, INPUTS[name]);
  return { argv: ["/bin/cat", path], ...JSON.parse(fs.readFileSync(`${path}.json`, "utf8")) };
}

export function makeInputs() {
  fs.mkdirSync(pathOf("results"), { recursive: true });
  Object.keys(INPUTS).forEach(input);
}

function make(path, { words, wordsPerLine, mixedEvery = Infinity, bytes = Infinity, lines = Infinity }) {
  let seed = 1;
  const below = (count) => (seed = seed * 48271 % 2147483647) % count;
  const line = () => {
    const picked = Array.from({ length: 1 + below(2 * wordsPerLine - 1) }, () => words[below(words.length)]);
    if (below(mixedEvery) === 0) picked[below(picked.length)] = MIXED[below(MIXED.length)];
    return `${picked.join(" ")}\n`;
  };
  const block = Array.from({ length: 1000 }, line).join("");
  const blocks = Math.floor(Math.min(lines / 1000, bytes / new TextEncoder().encode(block).length));
  fs.writeFileSync(path, block.repeat(blocks));
  fs.writeFileSync(`${path}.json`, JSON.stringify({ lines: blocks * 1000, characters: blocks * block.length }));
}
