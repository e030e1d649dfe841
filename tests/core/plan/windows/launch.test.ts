import assert from "node:assert/strict";
import { joinCmd, quoteWindowsArgument } from "../../../../src/core/plan/quoting.ts";
import { assertHas, until } from "../../../support/processes.ts";
import { forAll, HOSTILE } from "../../../support/random.ts";
import { ENV, launchOf, windows } from "../../../support/windows.ts";
import { test } from "../../../support/test.ts";

test("Windows: PATHEXT is searched in order, and the current folder only when named", async () => {
  assertHas(await launchOf("git status"), {
    file: "C:\\bin\\git.exe",
    args: ["status"],
    // Deno would leave the program's own name unquoted.
    verbatimArguments: false,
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
  // taskkill exits 255 after its work, if a process in the tree has ended by itself.
  for (const [works, answer] of [[true, "SUCCESS"], [true, null], [false, null]]) {
    const asked = [];
    const { runner, backend } = windows({
      runTool(argv) {
        asked.push(argv);
        if (works) backend.children[0].exit(1);
        return Promise.resolve(answer);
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

test("Windows: at the host's exit, taskkill is run on the trees that are live", async () => {
  const hooks = new Set();
  const { runner, backend } = windows({ runAtExit: (argvOf) => hooks.add(argvOf) && (() => hooks.delete(argvOf)) });
  const child = await runner.start("git");
  assert.deepEqual([...hooks].map((argvOf) => argvOf().slice(1)), [["/pid", "4242", "/T", "/F"]]);
  backend.children[0].exit(0);
  await child.wait();
  assert.equal(hooks.size, 0);
});

test("Windows: without the host's variables, a child has SystemRoot alone", async () => {
  assert.deepEqual((await launchOf("C:\\bin\\git.exe", { inheritEnv: false })).env, { SystemRoot: "C:\\Windows" });
});
