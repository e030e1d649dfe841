// What only Windows can show. scripts/wine.mjs runs it under Wine.
import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { run, text } from "../mod.ts";
import { isGuiProgram, windowsOptions } from "../src/runtimes/system/windows.ts";
import { exists, folder, ROOT } from "./support/files.ts";
import { binary, entryOf, isWine } from "./support/hosts.ts";
import { test } from "./support/test.ts";

const onWindows = { skip: process.platform !== "win32" };
const require = createRequire(path.join(ROOT, "package.json"));
const ARGS = ["add", "react@^19", 'a "b" & %PATH%', "é"];
const PRINTS_ARGS = "console.log(JSON.stringify([...process.execArgv, ...process.argv.slice(2)]))";
const node = binary("node");
const system32 = (name) => path.join(process.env.SystemRoot ?? "", "System32", name);

// It is the console's title. Node crashes on reading an empty one, which is what Wine starts with.
if (!onWindows.skip) process.title = `runleash ${process.pid}`;

test("a program in a folder with spaces gets its arguments", onWindows, async () => {
  const program = path.join(folder({ "Program Files/a": "" }), "Program Files", "node.exe");
  fs.copyFileSync(node, program);
  assert.equal(await text("node -p 1", { env: { PATH: path.dirname(program) } }), "1");
});

for (const maker of ["cmd-shim", "@zkochan/cmd-shim"]) {
  test(`the shims of ${maker} run with no cmd.exe`, onWindows, async () => {
    const cwd = folder({
      "é (1)/plain.js": `#!/usr/bin/env node\n${PRINTS_ARGS}`,
      "é (1)/flags.js": `#!/usr/bin/env -S node --no-warnings\n${PRINTS_ARGS}`,
    });
    fs.copyFileSync(node, path.join(cwd, "é (1)/native.exe"));
    for (const name of ["plain.js", "flags.js", "native.exe"]) {
      await require(maker)(path.join(cwd, "é (1)", name), path.join(cwd, "node_modules/.bin", path.parse(name).name));
    }
    const outputOf = async (argv) => JSON.parse(await text(argv, { cwd, preferLocal: true }));
    assert.deepEqual(await outputOf(["plain", ...ARGS]), ARGS);
    assert.deepEqual(await outputOf(["flags", ...ARGS]), ["--no-warnings", ...ARGS]);
    assert.deepEqual(await outputOf(["native", "é (1)/plain.js", ...ARGS]), ARGS);
  });
}

test("corepack runs through its own shim", onWindows, async () => {
  assert.match(await text([path.join(ROOT, "node_modules/corepack/shims/corepack"), "--version"]), /^\d+\./);
});

test("npm is the upgraded one, where there is one", onWindows, async () => {
  const prefix = folder({ "node_modules/npm/bin/npm-cli.js": PRINTS_ARGS });
  assert.deepEqual(JSON.parse(await text(["npm", ...ARGS], { env: { npm_config_prefix: prefix } })), ARGS);
});

test("without the host's variables, a child has no value but SystemRoot", onWindows, async () => {
  const env = JSON.parse(await text([node, "-p", "JSON.stringify(process.env)"], { inheritEnv: false }));
  const leaked = ["PATH", "USERPROFILE", "USERNAME", "TEMP", "HOMEPATH", "WINDIR"];
  assert.deepEqual(Object.keys(env).filter((name) => env[name] && leaked.includes(name.toUpperCase())), []);
  assert.ok(Object.keys(env).some((name) => /^SystemRoot$/i.test(name) && env[name]));
});

test("a GUI program is never hidden", onWindows, () => {
  const isGui = (file) => isGuiProgram(fs.readFileSync(file, "latin1").slice(0, 4096));
  assert.deepEqual([isGui(system32("notepad.exe")), isGui(system32("cmd.exe"))], [true, false]);
  assert.equal(windowsOptions({ file: system32("notepad.exe"), env: {} }).windowsHide, false);
});

test("a child shares the host's console, which Ctrl-C needs", onWindows, async (context) => {
  if (windowsOptions({ file: node, env: {} }).windowsHide) return context.skip("The host has no console");
  assert.equal(await text([node, "-p", "process.title"]), process.title);
});

test("a batch file that is no shim runs only if it is allowed", onWindows, async () => {
  const cwd = folder({ "make.cmd": "@echo off\r\necho %1> made\r\n" });
  assert.equal((await run(".\\make a", { cwd, check: false })).fault.code, "batch-file");
  await run(".\\make a", { cwd, allowBatchFiles: true });
  assert.ok(exists(path.join(cwd, "made")));
});

test(
  "a grandchild does not outlive a host that exits",
  { skip: onWindows.skip || isWine },
  async () => {
    const child = JSON.stringify([node, path.join(ROOT, "tests/fixtures/child.mjs"), "tree"]);
    const pid = await text([
      node,
      "--input-type=module",
      "-e",
      `const { start } = await import("${entryOf("node")}");
    console.log((await (await start(${child})).waitForOutput(/grandchild (\\d+)\\./))[1]); process.exit();`,
    ]);
    assert.throws(() => process.kill(Number(pid), 0), { code: "ESRCH" });
  },
);
