// Runs the portable tests and those for Windows on Windows Node under Wine, which is not Windows.
// It needs Debian's wine and wine64, and micromamba.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { build } from "esbuild";
import { runtimePath } from "./runtimes.mjs";

const node = runtimePath("node-windows");
const inWine = (file) => `Z:${path.resolve(file).replaceAll("/", "\\")}`;
const env = {
  ...process.env,
  WINEPREFIX: fs.mkdtempSync(path.join(os.tmpdir(), "runleash-wine-")),
  WINEDEBUG: "-all",
  WINEDLLOVERRIDES: "mscoree,mshtml=",
  WINEPATH: inWine(path.dirname(node)),
  RUNLEASH_TEST_NODE: inWine(node),
};

/** Wine gives Node a usable stdout only on a terminal, where it also gives it a console. */
const wine = (...argv) =>
  spawnSync("python3", ["tests/fixtures/terminal.py", "wine", ...argv], { env, stdio: ["pipe", "inherit", "inherit"] })
    .status;

// The loader that reads TypeScript needs a program of this machine, so the tests are built, against the npm build.
const files = ["portable", "windows"];
await build({
  entryPoints: files.map((name) => `tests/${name}.test.ts`),
  outdir: ".cache/wine",
  outExtension: { ".js": ".mjs" },
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node22",
  plugins: [{
    name: "npm-build",
    setup: (builder) =>
      builder.onResolve({ filter: /\/mod\.ts$/ }, () => ({ path: "../../dist/index.js", external: true })),
  }],
});

wine("winecfg", "-v", "win10");
const failed = files.filter((name) => wine(node, "--test-reporter=tap", `.cache/wine/${name}.test.mjs`) !== 0);
spawnSync("wineserver", ["--wait"], { env });
fs.rmSync(env.WINEPREFIX, { recursive: true });
console.log(failed.length > 0 ? `\nFailed under Wine: ${failed.join(", ")}` : "\nPassed under Wine.");
process.exitCode = failed.length > 0 ? 1 : 0;
