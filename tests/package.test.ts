// The package as users get it, installed outside the checkout.
import assert from "node:assert/strict";
import fs from "node:fs";
import { run, text } from "../mod.ts";
import { folder, read, ROOT, TYPESCRIPT } from "./support/files.ts";
import { binary, on, RUNTIME } from "./support/hosts.ts";
import { assertHas } from "./support/processes.ts";
import { isOldDeno, test } from "./support/test.ts";

const onNode = { skip: RUNTIME !== "node" };
const tool = (name, ...args) => [`${ROOT}/node_modules/.bin/${name}`, ...args];

/** It counts its own starts, and uses each part that a bundler could break. */
const USE = `
  fs.appendFileSync("starts", "x");
  let failure;
  try { rl.runSync("false"); } catch (error) { failure = error instanceof rl.CommandFailedError && error.name; }
  Promise.all([rl.text("echo async"), subprocessTool().execute({ command: "echo tool" })]).then(([output, { stdout }]) =>
    console.log(output, rl.textSync("echo blocking"), failure, stdout.trim()));`;
const PROGRAMS = {
  "package.json": "{}",
  "esm.mjs":
    `import fs from "node:fs"; import * as rl from "runleash"; import { subprocessTool } from "runleash/tool"; ${USE}`,
  "cjs.cjs":
    `const fs = require("node:fs"), rl = require("runleash"), { subprocessTool } = require("runleash/tool"); ${USE}`,
};

async function assertWorks(argv, cwd, env = {}) {
  fs.rmSync(`${cwd}/starts`, { force: true });
  assertHas(await run(argv, { cwd, env }), { stdout: "async blocking CommandFailedError tool\n", stderr: "" });
  assert.equal(read(`${cwd}/starts`), "x");
}

async function install(source) {
  const cwd = folder(PROGRAMS);
  await run(["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", source], { cwd });
  return cwd;
}

async function assertInstalled(cwd, runtime) {
  for (const program of ["esm.mjs", "cjs.cjs"]) {
    await assertWorks(on(runtime, program).filter((arg) => arg !== "--no-config"), cwd);
  }
  assert.equal(await text([...on(runtime, "node_modules/.bin/runleash"), "echo", "bin"], { cwd }), "bin");
}

/** The files that a commit would hold, so that packing them never rebuilds what other tests are using. */
async function copyOfCheckout(...more) {
  const copy = folder();
  const listed = (await text("git ls-files -z --cached --others --exclude-standard", { cwd: ROOT })).split("\0");
  for (const file of [...listed, ...more].filter((each) => each && fs.existsSync(`${ROOT}/${each}`))) {
    fs.cpSync(`${ROOT}/${file}`, `${copy}/${file}`, { recursive: true });
  }
  return copy;
}

let packed;
const tarball = () =>
  packed ??= copyOfCheckout("dist").then(async (cwd) => {
    await run("npm pkg delete scripts.prepare", { cwd });
    return `${cwd}/${await text("npm pack --silent", { cwd })}`;
  });
let installed;
const project = () => installed ??= tarball().then(install);

test("the tarball runs by import, require and the bin", async () => {
  const cwd = await project();
  await assertInstalled(cwd, RUNTIME);
  assert.equal(await text("runleash echo shebang", { cwd, preferLocal: true }), "shebang");
});

test("the screen works by import and require, and the main entry point does not load its dependency", async () => {
  const cwd = await project();
  const use =
    `rl.start("echo drawn", { terminal: true }).then((child) => screenOf(child).waitFor(/dr.*/)).then(([text]) => console.log(text));`;
  fs.writeFileSync(
    `${cwd}/screen.mjs`,
    `import * as rl from "runleash"; import { screenOf } from "runleash/screen"; ${use}`,
  );
  fs.writeFileSync(
    `${cwd}/screen.cjs`,
    `const rl = require("runleash"), { screenOf } = require("runleash/screen"); ${use}`,
  );
  for (const program of ["screen.mjs", "screen.cjs"]) {
    assert.equal(await text(on(RUNTIME, program).filter((arg) => arg !== "--no-config"), { cwd }), "drawn");
  }
  for (const file of ["index.js", "index.cjs", "cli-run.cjs"]) {
    assert.equal(read(`${cwd}/node_modules/runleash/dist/${file}`).includes("@xterm"), false);
  }
});

test("a minified single-file bundle works, blocking calls too, and runs the user's code once", async () => {
  const cwd = await project();
  for (const [entry, format] of [["esm.mjs", "esm"], ["esm.mjs", "cjs"], ["cjs.cjs", "cjs"]]) {
    const bundle = `${folder()}/bundle.${format === "esm" ? "mjs" : "cjs"}`;
    await run(
      tool("esbuild", entry, "--bundle", "--minify", "--platform=node", `--format=${format}`, `--outfile=${bundle}`),
      { cwd },
    );
    await assertWorks(on(RUNTIME, bundle), folder());
  }
});

test("a preloaded module is not run again for the worker", onNode, async () => {
  const cwd = await project();
  fs.writeFileSync(`${cwd}/preload.cjs`, 'require("node:fs").appendFileSync("preloads", "x");');
  await assertWorks([binary("node"), "--require", "./preload.cjs", "esm.mjs"], cwd, {
    NODE_OPTIONS: "--require ./preload.cjs",
  });
  assert.equal(read(`${cwd}/preloads`), "x");
});

test("bun build --compile works", { skip: RUNTIME !== "bun" }, async () => {
  const program = `${folder()}/compiled`;
  await run([binary("bun"), "build", "--compile", "--minify", "esm.mjs", "--outfile", program], {
    cwd: await project(),
  });
  await assertWorks([program], folder());
});

test("Deno, from npm and with --allow-run alone, can make blocking calls", { skip: RUNTIME !== "deno" }, async () => {
  const cwd = await project();
  fs.writeFileSync(`${cwd}/scoped.mjs`, 'import { textSync } from "runleash"; console.log(textSync("echo scoped"));');
  assert.equal(
    await text([binary("deno"), "run", "--no-prompt", "--allow-run=echo", "scoped.mjs"], {
      cwd,
      inheritEnv: ["PATH", "HOME"],
    }),
    "scoped",
  );
});

test("a git URL installs, builds, and runs on all three runtimes", onNode, async () => {
  const cwd = await copyOfCheckout();
  await run("git init -q && git add -A && git -c user.name=t -c user.email=t@localhost commit -qm t", {
    cwd,
    shell: true,
  });
  const user = await install(`git+file://${cwd}`);
  for (const runtime of ["node", "bun", "deno"]) await assertInstalled(user, runtime);
});

test("types resolve in both module systems, and follow the options", onNode, async () => {
  await run(tool("publint", "run", "--strict", await tarball()));
  await run(tool("attw", await tarball()), { stderr: "stdout" });
  const cwd = await project();
  for (const name of ["types.mts", "types.cts"]) fs.copyFileSync(`${ROOT}/tests/fixtures/types.ts`, `${cwd}/${name}`);
  const flags = [
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "--target",
    "es2022",
  ];
  for (const tsc of TYPESCRIPT) await run([tsc, ...flags, "types.mts", "types.cts"], { cwd });
});

test("the source is fit for JSR", { skip: RUNTIME !== "deno" || isOldDeno }, async () => {
  await run([binary("deno"), "publish", "--dry-run", "--allow-dirty"], { cwd: ROOT });
  await run([binary("deno"), "doc", "--lint", "mod.ts", "tool.ts", "screen.ts", "src/cli/main.ts"], { cwd: ROOT });
});
