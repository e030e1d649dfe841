// The shims come from the packages that make them for npm, pnpm and corepack.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { run, text } from "../../../../mod.ts";
import { folder, ROOT } from "../../../support/files.ts";
import { binary } from "../../../support/hosts.ts";
import { assertHas } from "../../../support/processes.ts";
import { launchOf } from "../../../support/windows.ts";
import { test } from "../../../support/test.ts";

const NODE = "C:\\node\\node.exe";
const ARGS = ["add", "react@^19", '"a&b" %PATH%'];
const latin1 = (file) => fs.readFileSync(file, "latin1");

/** What `C:\work\node_modules\.bin\tool` launches, for a package whose bin is that file. */
async function throughShim(maker, name, content, makerOptions = {}, options = {}) {
  const dir = folder({ [`pkg/${name}`]: content });
  const call = JSON.stringify([`${dir}/pkg/${name}`, `${dir}/.bin/tool`, { createCmdFile: true, ...makerOptions }]);
  await run([binary("node"), "-e", `require("${maker}")(...${call})`], { cwd: ROOT });
  return await launchOf(["tool", ...ARGS], { preferLocal: true, ...options }, {
    "c:\\work\\node_modules\\.bin\\tool.cmd": latin1(`${dir}/.bin/tool.cmd`),
    [`c:\\work\\node_modules\\pkg\\${name}`]: "",
  });
}

for (const [manager, maker] of Object.entries({ npm: "cmd-shim", pnpm: "@zkochan/cmd-shim" })) {
  test(`${manager}'s shims for a script, for env -S with flags, and for an .exe`, async () => {
    const script = "C:\\work\\node_modules\\pkg\\é 1.js";
    assertHas(await throughShim(maker, "é 1.js", "#!/usr/bin/env node\n"), {
      file: NODE,
      args: [script, ...ARGS],
      verbatimArguments: false,
    });
    assertHas(await throughShim(maker, "é 1.js", "#!/usr/bin/env -S node --no-warnings --stack-size=900\n"), {
      file: NODE,
      args: ["--no-warnings", "--stack-size=900", script, ...ARGS],
    });
    assertHas(await throughShim(maker, "tool.exe", "MZ"), {
      file: "C:\\work\\node_modules\\pkg\\tool.exe",
      args: ARGS,
    });
    assert.equal(await throughShim(maker, "a.py", "#!/usr/bin/env python3\n"), "not-found");
  });
}

test("the variables that a shim sets reach the program, and its own do not", async () => {
  const envOf = async (...args) => (await throughShim(...args)).env;
  const pnpm = ["@zkochan/cmd-shim", "tsc", "#!/usr/bin/env node\n", { nodePath: ["/Program Files (x86)/é"] }];
  assert.equal((await envOf(...pnpm)).NODE_PATH, "\\Program Files (x86)\\é");
  assert.equal((await envOf(...pnpm, { env: { node_path: "D:\\x" } })).node_path, "\\Program Files (x86)\\é;D:\\x");
  const env = await envOf("cmd-shim", "a.js", "#!/usr/bin/env -S MODE=fast node\n");
  assert.deepEqual(Object.keys(env).sort(), ["Foo", "MODE", "PATHEXT", "Path", "SystemRoot"]);
});

test("corepack's pnpm and yarn, with the node that lies beside them", async () => {
  for (const name of ["pnpm", "yarn"]) {
    const shim = latin1(`${ROOT}/node_modules/corepack/shims/nodewin/${name}.cmd`);
    assertHas(await launchOf([name, ...ARGS], {}, { [`c:\\bin\\${name}.cmd`]: shim, "c:\\bin\\node.exe": "" }), {
      file: "C:\\bin\\node.exe",
      args: [`C:\\bin\\node_modules\\corepack\\dist\\${name}.js`, ...ARGS],
    });
  }
});

test("a shim that leads to another, as yarn's and pnpm's own do", async () => {
  const files = {
    "c:\\bin\\pnpx.cmd": '@"%~dp0pnpm.cmd" dlx %*\r\n',
    "c:\\bin\\pnpm.cmd": [
      "@REM A comment",
      "@SETLOCAL EnableDelayedExpansion",
      '@SET "_PNPM_RESTORE_TITLE="',
      '@GOTO #_undefined_# 2>NUL || (IF "%_PNPM_RESTORE_TITLE%"=="1" TITLE %COMSPEC%) & node "%~dp0bin\\pnpm.mjs" %*',
    ].join("\r\n"),
    "c:\\bin\\loop.cmd": "@loop %*",
  };
  assertHas(await launchOf(["pnpx", ...ARGS], {}, files), {
    file: NODE,
    args: ["C:\\bin\\bin\\pnpm.mjs", "dlx", ...ARGS],
  });
  assert.equal(await launchOf("loop", {}, files), "batch-file");
});

test("a batch file that does anything more is no shim", async () => {
  const texts = [
    "del a\r\ngit %*",
    "git %*\r\ndel a",
    "git %1 %*",
    "git %* >log",
    "git a & git %*",
    "git %FLAGS% %*",
    "echo %*",
    "C:\\Windows\\System32\\cmd.exe /c %*",
    "cd /d %~dp0\r\ngit %*",
    'IF EXIST "local" (\r\ngit %*\r\n)',
    "exit /b\r\ngit %*",
    "git status",
    "",
  ];
  for (const content of texts) {
    assert.equal(await launchOf("a b", {}, { "c:\\bin\\a.cmd": content }), "batch-file", content);
  }
});

test("npm and npx prefer an upgraded npm, as their shims do", async () => {
  const npm = path.dirname(path.dirname(fs.realpathSync(await text("which npm"))));
  for (const name of ["npm", "npx"]) {
    const { file, args } = await launchOf([name, ...ARGS], {}, {
      [`c:\\node\\${name}.cmd`]: latin1(`${npm}/bin/${name}.cmd`),
    });
    const cli = `node_modules\\npm\\bin\\${name}-cli.js`;
    assert.deepEqual([file, JSON.parse(args[2]).slice(0, 2), args.slice(3)], [NODE, [`C:\\node\\${cli}`, cli], ARGS]);

    // The same arguments, with this machine's paths.
    const saying = (word) =>
      `console.log(JSON.stringify(["${word}", require.main === module, ...process.execArgv, ...process.argv.slice(2)]))`;
    const dir = folder({
      "bundled.js": saying("bundled"),
      "prefix/cli.js": saying("upgraded"),
      "ask.js": "console.log(process.env.P)",
    });
    for (const [P, expected] of [[`${dir}/prefix`, "upgraded"], [dir, "bundled"], ["", "bundled"]]) {
      const local = args.with(2, JSON.stringify([`${dir}/bundled.js`, "cli.js", `${dir}/ask.js`]));
      const seen = await text([binary("node"), ...local, "--version"], { env: { P } });
      assert.deepEqual(JSON.parse(seen), [expected, true, ...ARGS, "--version"]);
    }
  }
});
