import { Buffer } from "node:buffer";
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { folder, ROOT } from "./files.ts";
import { until } from "./processes.ts";

export const RUNTIME = process.versions.deno ? "deno" : process.versions.bun ? "bun" : "node";

/** Wine's taskkill cannot end a tree, and its cmd.exe expands an escaped variable. */
export const isWine = process.platform === "win32" && "WINEPREFIX" in process.env;

export const isRoot = process.getuid?.() === 0;
export const canUnshare = isRoot && spawnSync("unshare", ["--mount", "true"]).status === 0;

const BINARIES = {
  node: process.env.RUNLEASH_TEST_NODE ?? "node",
  deno: path.join(ROOT, "node_modules/deno", process.platform === "win32" ? "deno.exe" : "deno"),
  bun: path.join(ROOT, "node_modules/bun/bin/bun.exe"),
  [RUNTIME]: process.execPath,
};

/** The argv that runs a script on a runtime. */
export function on(runtime, script, denoFlags = ["--allow-all"]) {
  return [
    BINARIES[runtime],
    ...runtime === "deno" ? ["run", "--no-prompt", "--no-config", "-q", ...denoFlags] : [],
    script,
  ];
}

export const binary = (runtime) => BINARIES[runtime];

/** Node's users get the build; Deno's and Bun's get the source. */
export const entryOf = (runtime) =>
  pathToFileURL(path.join(ROOT, runtime === "node" ? "dist/index.js" : "mod.ts")).href;
export const cliOf = (runtime = RUNTIME) =>
  on(runtime, path.join(ROOT, runtime === "node" ? "dist/cli.cjs" : "src/cli/main.ts"));

/** The argv of a host program that has the library as `rl`, `sh` for a shell's argv and `say` to print JSON. */
export function hostProgram(body, { runtime = RUNTIME, denoFlags = undefined } = {}) {
  const source = `import * as rl from ${JSON.stringify(entryOf(runtime))};
    import fs from "node:fs";
    const sh = (script) => ["/bin/sh", "-c", script];
    const say = (value) => console.log(JSON.stringify(value));
    ${body}`;
  return on(runtime, path.join(folder({ "host.mjs": source }), "host.mjs"), denoFlags);
}

/** Starts a program without the library under test. */
export function launch([file, ...args], { input = "", ...options } = {}) {
  const child = spawn(file, args, { stdio: "pipe", ...options });
  const chunks = { stdout: [], stderr: [] };
  const textOf = (stream) => Buffer.concat(chunks[stream]).toString();
  for (const stream of ["stdout", "stderr"]) child[stream].on("data", (chunk) => chunks[stream].push(chunk));
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);
  const guard = setTimeout(() => child.kill("SIGKILL"), 100_000);
  const done = new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => {
      clearTimeout(guard);
      resolve({
        code,
        signal,
        stdout: textOf("stdout"),
        stderr: textOf("stderr"),
        bytes: Buffer.concat(chunks.stdout),
      });
    });
  });
  const sees = (pattern) =>
    until(() => pattern.exec(textOf("stdout") + textOf("stderr")), String(pattern)).catch((error) => {
      throw new Error(`${error.message} in: ${textOf("stdout")}${textOf("stderr")}`);
    });
  return { pid: child.pid, child, done, sees };
}

export const exec = (argv, options) => launch(argv, options).done;

/** What a host program said. It must end well, and without a warning. */
export async function said(argv, options) {
  const { code, stdout, stderr } = await exec(argv, options);
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  return JSON.parse(stdout);
}

export const inHost = (body, options) => said(hostProgram(body), options);

/** Starts a program on a real terminal. What is written to its stdin is typed, and its stdout is the screen. */
export function onTerminal(argv, options = {}) {
  return launch(["python3", path.join(ROOT, "tests/fixtures/terminal.py"), ...argv], { input: null, ...options });
}

/** An interactive bash on a terminal of its own, which leaves when told to or after a minute. */
export async function interactiveShell() {
  const terminal = onTerminal(["bash", "--norc", "--noediting", "-i"], {
    env: { ...process.env, PS1: "", TMOUT: "60", HISTFILE: "" },
  });
  const type = (keys) => terminal.child.stdin.write(keys);
  type("stty -echo; echo ready$?\n");
  await terminal.sees(/ready0/);
  return {
    type,
    sees: terminal.sees,
    async [Symbol.asyncDispose]() {
      type("\nexit\nexit\n");
      await terminal.done;
    },
  };
}
