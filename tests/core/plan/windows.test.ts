import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { joinCmd, quoteWindowsArgument } from "../../../src/core/plan/quoting.ts";
import { fakeBackend, runnerOn } from "../../support/fakes.ts";
import { assertHas, until } from "../../support/processes.ts";
import { forAll, HOSTILE } from "../../support/random.ts";

const PACKAGE_SHIM = [
  "@ECHO off",
  'IF EXIST "%dp0%\\node.exe" (',
  '  SET "_prog=%dp0%\\node.exe"',
  ") ELSE (",
  '  SET "_prog=node"',
  ")",
  'endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%"  "%dp0%\\..\\typescript\\bin\\tsc" %*',
  "",
].join("\r\n");
const FILES = {
  "c:\\bin\\git.exe": "",
  "c:\\bin\\both.com": "",
  "c:\\bin\\both.exe": "",
  "c:\\bin\\build.cmd": "@echo %1",
  "c:\\bin\\old.bat": "@echo %1",
  "c:\\bin\\a&b.cmd": "",
  "c:\\a;b\\odd.exe": "",
  "c:\\node\\node.exe": "",
  "c:\\node\\npm": "#!/bin/sh",
  "c:\\node\\npm.cmd": '@ECHO OFF\r\nSET "NPM_CLI_JS=%~dp0\\node_modules\\npm\\bin\\npm-cli.js"\r\n',
  "c:\\work\\here.exe": "",
  "c:\\work\\node_modules\\.bin\\tsc.cmd": PACKAGE_SHIM,
  "c:\\windows\\system32\\cmd.exe": "",
};
const ENV = {
  Path: 'C:\\bin;;"C:\\a;b";C:\\node',
  PATHEXT: ".COM;.EXE;.BAT;.CMD",
  SystemRoot: "C:\\Windows",
  Foo: "1",
};

function windows(overrides = {}) {
  const backend = fakeBackend({ local: true });
  const runner = runnerOn(
    {
      platform: "win32",
      hasProc: () => false,
      cwd: () => "C:\\work",
      environment: () => ({ ...ENV }),
      variable: (name) => ENV[name],
      realPath: (file) => path.win32.resolve(file),
      readText: (file) => FILES[file.toLowerCase()] ?? null,
      inspect(file) {
        const isFile = file.toLowerCase() in FILES;
        return isFile || file === "C:\\work" ? { isFile, isDirectory: !isFile, isExecutable: isFile } : null;
      },
      kill: () => assert.fail("Windows has no signals"),
      startHelper: () => assert.fail("Windows has no guardian"),
      ...overrides,
    },
    backend,
    { check: false },
  );
  return { runner, backend };
}

/** What the backend was asked to start, or the fault's code. */
async function launchOf(command, options) {
  const { runner, backend } = windows();
  const running = runner.run(command, options);
  const [child] = backend.children;
  child?.exit(0);
  return (await running).fault?.code ?? child.request;
}

test("Windows: PATHEXT is searched in order, and the current folder only when named", async () => {
  assertHas(await launchOf("git status"), {
    file: "C:\\bin\\git.exe",
    args: ["status"],
    verbatimArguments: true,
    detached: false,
  });
  assert.equal((await launchOf("GIT.EXE")).file, "C:\\bin\\GIT.EXE");
  assert.equal((await launchOf("both")).file, "C:\\bin\\both.com");
  assert.equal((await launchOf("both", { env: { pathext: ".EXE" } })).file, "C:\\bin\\both.exe");
  assert.equal((await launchOf("odd")).file, "C:\\a;b\\odd.exe");
  assert.equal(await launchOf("here"), "not-found");
  assert.equal((await launchOf(".\\here")).file, "C:\\work\\here.exe");
});

test("Windows: variable names have no case", async () => {
  const { env } = await launchOf("git", { env: { FOO: undefined, PATH: "C:\\bin", systemroot: "X" } });
  assert.deepEqual(env, { PATHEXT: ENV.PATHEXT, PATH: "C:\\bin", systemroot: "X" });
});

test("Windows: batch files are refused however they are spelled", async () => {
  for (const name of ["build", "build.cmd", "BUILD.CMD", "build.cmd.", "build.cmd . ", "old", "C:\\bin\\OLD.BAT "]) {
    assert.equal(await launchOf([name]), "batch-file", name);
  }
});

test("Windows: an allowed batch file takes only arguments that cmd.exe would not act on", async () => {
  const options = { allowBatchFiles: true };
  assertHas(await launchOf(["build", "a b", "c=d", ""], options), {
    file: "C:\\Windows\\System32\\cmd.exe",
    args: ["/d", "/v:off", "/s", "/c", '""C:\\bin\\build.cmd" "a b" "c=d" """'],
  });
  for (const character of '%!^&|<>"()\r\n') {
    assert.equal(await launchOf(["build", `a${character}`], options), "batch-argument");
  }
  assert.equal(await launchOf(["a&b"], options), "batch-argument");
});

test("Windows: npm's shims run as node and a script", async () => {
  assertHas(await launchOf(["npm", "run", "a&b"]), {
    file: "C:\\node\\node.exe",
    args: ["C:\\node\\node_modules\\npm\\bin\\npm-cli.js", "run", "a&b"],
  });
  assertHas(await launchOf("tsc", { preferLocal: true }), {
    file: "C:\\node\\node.exe",
    args: ["C:\\work\\node_modules\\typescript\\bin\\tsc"],
  });
});

test("Windows: shell is cmd.exe, and gets the line as it is", async () => {
  assertHas(await launchOf('echo "a b" & dir', { shell: true }), {
    file: "C:\\Windows\\System32\\cmd.exe",
    args: ["/d", "/v:off", "/s", "/c", '"echo "a b" & dir"'],
  });
  assert.equal(joinCmd(["C:\\My Tools\\a.exe", "b", 'c "&" %d%']), '"C:\\My Tools\\a.exe" b ^"c \\^"^&\\^" ^%d^%^"');
  assert.throws(() => joinCmd(["a", "b\nc"]), /line break/);
});

test("Windows: a policy's names have no case and need no extension", async () => {
  assert.equal(await launchOf("GIT.exe", { policy: { block: ["git"] } }), "executable-rejected");
  assert.equal((await launchOf("GIT.EXE", { policy: { allow: ["git"] } })).file, "C:\\bin\\GIT.EXE");
  assert.equal(await launchOf("git", { policy: { executableRoots: ["D:\\bin"] } }), "executable-rejected");
});

/** The Microsoft C runtime's rules for reading a command line. */
function readCommandLine(line) {
  const words = [];
  let [word, isQuoted] = [null, false];
  for (const [piece, slashes, quote] of line.matchAll(/(\\*)(")|[^]/g)) {
    if (quote) {
      word = (word ?? "") + slashes.slice(0, slashes.length >> 1) + (slashes.length % 2 ? '"' : "");
      if (slashes.length % 2 === 0) isQuoted = !isQuoted;
    } else if (isQuoted || !" \t".includes(piece)) word = (word ?? "") + piece;
    else if (word !== null) [word] = [null, words.push(word)];
  }
  return word === null ? words : [...words, word];
}

test("property: Windows: a quoted argument is read back as it was", () =>
  forAll(2000, (random) => {
    const words = random.list(4, () => random.text(6, [...HOSTILE, "\\", "\\", '"', " "]));
    assert.deepEqual(readCommandLine(words.map((word) => quoteWindowsArgument(word)).join(" ")), words);
  }));

test("Windows: a stop runs taskkill on the tree, and falls back on the child alone", async () => {
  for (const works of [true, false]) {
    const asked = [];
    const { runner, backend } = windows({
      runTool(argv) {
        asked.push(argv);
        if (works) backend.children[0].exit(1);
        return Promise.resolve(works ? "SUCCESS" : null);
      },
    });
    const child = await runner.start("git");
    assertHas(await child.stop(), { status: "stopped", termination: "kill", containment: works ? "group" : "process" });
    assert.deepEqual(asked, [["C:\\Windows\\System32\\taskkill.exe", "/pid", "4242", "/T", "/F"]]);
    assert.deepEqual(backend.children[0].signals, works ? [] : ["SIGKILL"]);
  }
});

test("Windows: a pid is never given to taskkill once its process has exited", async () => {
  const { runner, backend } = windows({ runTool: () => assert.fail("the pid may be another process's") });
  const child = await runner.start("git");
  backend.children[0].exitOnly(0);
  await until(() => !child.running);
  assertHas(await child.stop(), { status: "exited", termination: "none" });
});
