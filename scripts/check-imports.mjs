// Enforces the architecture: imports flow one way, there is no cycle, and the core names no runtime or system.
import fs from "node:fs";
import path from "node:path";
import ts from "typescript";

/** Each part of the source, and the other parts that it may import. The first pattern that matches names a file's part. */
const CORE = ["base", "plan", "output", "stdio", "supervise", "report", "calls"];
const before = (part) => CORE.slice(0, CORE.indexOf(part));
const PARTS = {
  base: [/^src\/core\/[^/]+$/, []],
  ...Object.fromEntries(CORE.slice(1).map((part) => [part, [new RegExp(`^src/core/${part}/`), before(part)]])),
  containment: [/^src\/containment\//, ["base", "plan"]],
  runtimes: [/^src\/runtimes\/(host|detect)\.ts$|^src\/runtimes\/worker\//, [
    ...CORE,
    "containment",
    "shared",
    "node",
    "bun",
    "deno",
  ]],
  ...Object.fromEntries(
    ["node", "bun", "deno"].map((
      name,
    ) => [name, [new RegExp(`^src/runtimes/${name}/`), [...CORE, "containment", "shared"]]]),
  ),
  shared: [/^src\/runtimes\//, [...CORE, "containment"]],
  extras: [/^src\/extras\//, CORE],
  entry: [/^(mod|tool|screen)\.ts$/, [...CORE, "runtimes", "shared", "extras"]],
  cli: [/^src\/cli\//, [...CORE, "runtimes", "extras", "entry"]],
};
/** What only containment and the runtimes may name, outside comments. */
const SYSTEM_WORDS = /\/proc\b|\/bin\/ps\b|taskkill|setsid/;
/** Built-in modules that only compute, and that every runtime has. */
const PURE_MODULES = ["node:buffer", "node:path", "node:url"];
/** Each dependency, and the one file that loads it. */
const DEPENDENCIES = { "@xterm/headless": "src/extras/screen/emulator.ts" };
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
const files = [
  "mod.ts",
  "tool.ts",
  "screen.ts",
  ...fs.readdirSync("src", { recursive: true }).map((file) => posix(`src/${file}`)),
]
  .filter((file) => file.endsWith(".ts"));
const partOf = (file) => Object.keys(PARTS).find((part) => PARTS[part][0].test(file));
const problems = [];
const graph = new Map();

for (const file of files) {
  const text = fs.readFileSync(file, "utf8");
  const specifiers = ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName);
  const imports = specifiers.filter((name) => name.startsWith(".")).map((name) =>
    posix(path.join(path.dirname(file), name))
  );
  graph.set(file, imports);
  const part = partOf(file);
  if (!part) problems.push(`${file} is in no part of the architecture`);
  for (const other of imports) {
    if (![part, ...PARTS[part]?.[1] ?? []].includes(partOf(other))) problems.push(`${file} may not import ${other}`);
  }
  const isPure = CORE.includes(part) || part === "containment";
  for (const name of specifiers.filter((each) => !each.startsWith("."))) {
    const isAllowed = isPure ? PURE_MODULES.includes(name) : name.startsWith("node:") || DEPENDENCIES[name] === file;
    if (!isAllowed) problems.push(`${file} imports ${name}`);
  }
  const isPortable = CORE.includes(part) || part === "extras" || part === "cli";
  visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true), (node) => {
    const isMemberName = node.parent?.name === node && !ts.isShorthandPropertyAssignment(node.parent);
    const isGlobal = ts.isIdentifier(node) && RUNTIME_GLOBALS.includes(node.text) && !isMemberName;
    const isSystem = (ts.isStringLiteral(node) || ts.isTemplateLiteralToken(node)) && SYSTEM_WORDS.test(node.text);
    if ((isPure && isGlobal) || (isPortable && isSystem)) problems.push(`${file} names ${node.text}`);
  });
}

// Tests mirror the source, apart from those of the whole package.
for (const file of fs.readdirSync("tests", { recursive: true }).filter((name) => name.endsWith(".test.ts"))) {
  if (!fs.existsSync(path.join("src", path.dirname(file)))) {
    problems.push(`tests/${posix(file)} mirrors no folder of src`);
  }
}

function visit(node, check) {
  check(node);
  ts.forEachChild(node, (child) => visit(child, check));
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
