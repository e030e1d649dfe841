import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import * as rl from "../mod.ts";
import { folder, read, ROOT, TYPESCRIPT } from "./support/files.ts";
import { on, RUNTIME } from "./support/hosts.ts";
import { serverProgram } from "./support/servers.ts";
import { test } from "./support/test.ts";

const filesIn = (dir, ending) =>
  fs.readdirSync(`${ROOT}/${dir}`, { recursive: true }).filter((file) => file.endsWith(ending)).map((file) =>
    `${dir}/${file}`
  );
const PAGES = ["README.md", "SECURITY.md", "CONTRIBUTING.md", ...filesIn("docs", ".md")];
const source = (file) => read(`${ROOT}/${file}`);

const EXAMPLES = [...PAGES, "mod.ts", "tool.ts", "screen.ts", ...filesIn("src", ".ts")].flatMap((file) => {
  const text = file.endsWith(".ts") ? source(file).replace(/^ *\* ?/gm, "") : source(file);
  return [...text.matchAll(/^```ts\n(.*?)^```/gms)].map((
    [, code],
    index,
  ) => [`${file.replace(/\W/g, "-")}-${index}.mts`, code]);
});

/** A small project with runleash installed, and each example in a file of its own. */
async function project() {
  const scripts = {
    dev: rl.shellQuote(serverProgram("await serve(answering())")),
    build: "echo built",
    test: "echo tested",
  };
  const cwd = folder({ ...Object.fromEntries(EXAMPLES), "package.json": JSON.stringify({ scripts }) });
  for (const file of ["package.json", "dist"]) {
    fs.cpSync(`${ROOT}/${file}`, `${cwd}/node_modules/runleash/${file}`, { recursive: true });
  }
  fs.cpSync(`${ROOT}/node_modules/@xterm`, `${cwd}/node_modules/@xterm`, { recursive: true });
  await rl.run("git init -q && git add package.json && git -c user.name=t -c user.email=t@localhost commit -qm t", {
    cwd,
    shell: true,
  });
  return cwd;
}

const tool = (name, ...args) => [`${ROOT}/node_modules/.bin/${name}`, ...args];
const names = EXAMPLES.map(([name]) => name);

test("every example in the docs type-checks", { skip: RUNTIME !== "node" }, async () => {
  const flags = [
    "--noEmit",
    "--strict",
    "--skipLibCheck",
    "--module",
    "nodenext",
    "--target",
    "esnext",
    "--typeRoots",
    `${ROOT}/node_modules/@types`,
    "--types",
    "node",
  ];
  for (const tsc of TYPESCRIPT) await rl.run([tsc, ...flags, ...names], { cwd: await project() });
});

test("every example in the docs runs", async () => {
  assert.ok(EXAMPLES.length > 30);
  const runner = rl.createRunner({ cwd: await project(), concurrency: 3, timeout: "90s" });
  await runner.run(tool("esbuild", ...names, "--target=node20", "--outdir=.", "--out-extension:.js=.mjs"));
  await Promise.all(
    names.map((name) => runner.run(on(RUNTIME, name.replace(/mts$/, "mjs")).filter((arg) => arg !== "--no-config"))),
  );
});

test("the reference names every export, option, status, fault code and flag", () => {
  const quoted = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name);
  const options = source("src/core/plan/options.ts").split("export interface Options")[1];
  const expected = {
    "docs/reference.md": [
      ...Object.keys(rl),
      ...quoted(options, /^ {2}readonly (\w+)\?/gm),
      ...quoted(source("src/core/fault.ts"), /^ {2}\| "([\w-]+)"/gm),
    ],
    "docs/cli.md": quoted(source("src/cli/help.ts"), /(--[a-z][\w-]+)/g),
    "docs/prompts.md": quoted(source("src/core/report/prompts/stalls.ts"), /^ {2}"([\w-]+)":/gm),
  };
  for (const [page, words] of Object.entries(expected)) {
    assert.ok(words.length >= 5, page);
    assert.deepEqual(words.filter((word) => !new RegExp(`\`${word}[\`(]`).test(source(page))), [], page);
  }
});

test("every link in the docs leads somewhere", () => {
  for (const page of PAGES) {
    for (const [link, file, anchor] of source(page).matchAll(/\]\(([\w./-]*)(?:#([\w-]+))?\)/g)) {
      const target = file ? path.join(path.dirname(page), file) : page;
      assert.ok(fs.existsSync(`${ROOT}/${target}`), `${page}: ${link}`);
      const anchors = anchor &&
        [...source(target).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
          title.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-")
        );
      assert.ok(!anchor || anchors.includes(anchor), `${page}: ${link}`);
    }
  }
});
