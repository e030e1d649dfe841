// Enforces the architecture: imports flow one way, there is no cycle, and the core names no runtime.
import fs from "node:fs";
import path from "node:path";
import ts from "typescript";

/** A file may import from its own layer and from those before it. */
const LAYERS = [
  /^src\/core\/[^/]+$/,
  /^src\/core\/plan\//,
  /^src\/core\/output\//,
  /^src\/core\/stdio\//,
  /^src\/core\/supervise\//,
  /^src\/core\/report\//,
  /^src\/core\/calls\//,
  /^src\/runtimes\//,
  /^src\/extras\/health\//,
  /^mod\.ts$/,
  /^src\/extras\//,
  /^(tool\.ts$|src\/cli\/)/,
];
/** Built-in modules that only compute, and that every runtime has. */
const PURE_MODULES = ["node:buffer", "node:path", "node:url"];
const RUNTIME_GLOBALS = [
  "Deno",
  "Bun",
  "process",
  "globalThis",
  "require",
  "setTimeout",
  "setInterval",
  "setImmediate",
  "performance",
  "fetch",
  "console",
];

const posix = (file) => file.replaceAll(path.sep, "/");
const files = ["mod.ts", "tool.ts", ...fs.readdirSync("src", { recursive: true }).map((file) => posix(`src/${file}`))]
  .filter((file) => file.endsWith(".ts"));
const layerOf = (file) => LAYERS.findIndex((layer) => layer.test(file));
const problems = [];
const graph = new Map();

for (const file of files) {
  const text = fs.readFileSync(file, "utf8");
  const specifiers = ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName);
  const imports = specifiers.filter((name) => name.startsWith(".")).map((name) =>
    posix(path.join(path.dirname(file), name))
  );
  graph.set(file, imports);
  if (layerOf(file) < 0) problems.push(`${file} is in no layer`);
  for (const other of imports) {
    if (layerOf(other) > layerOf(file)) problems.push(`${file} imports ${other}, from a later layer`);
  }
  const isCore = file.startsWith("src/core/");
  for (const name of specifiers.filter((each) => !each.startsWith("."))) {
    if (isCore ? !PURE_MODULES.includes(name) : !name.startsWith("node:")) problems.push(`${file} imports ${name}`);
  }
  if (isCore) findGlobals(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true), file);
}

function findGlobals(node, file) {
  const isMemberName = node.parent?.name === node && !ts.isShorthandPropertyAssignment(node.parent);
  if (ts.isIdentifier(node) && RUNTIME_GLOBALS.includes(node.text) && !isMemberName) {
    problems.push(`${file} names ${node.text}`);
  }
  ts.forEachChild(node, (child) => findGlobals(child, file));
}

const finished = new Set();
function findCycles(file, trail) {
  if (trail.includes(file)) return problems.push(`cycle: ${[...trail.slice(trail.indexOf(file)), file].join(" -> ")}`);
  if (finished.has(file)) return;
  for (const other of graph.get(file) ?? []) findCycles(other, [...trail, file]);
  finished.add(file);
}
for (const file of files) findCycles(file, []);

console.log(problems.length > 0 ? [...new Set(problems)].join("\n") : `Imports flow one way in ${files.length} files.`);
process.exitCode = problems.length > 0 ? 1 : 0;
