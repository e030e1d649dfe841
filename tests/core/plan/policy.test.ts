import assert from "node:assert/strict";
import fs from "node:fs";
import { CommandBlockedError, createRunner, run, text, which } from "../../../mod.ts";
import { exists, folder, newPath } from "../../support/files.ts";
import { assertHas, collect, failure } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

const tool = "#!/bin/sh\necho ran\n";

/** The fault's code, or "ran". */
async function verdict(command, policy, options = {}, runner = { run }) {
  const { status, fault, pid } = await runner.run(command, { policy, check: false, ...options });
  if (status === "blocked") assert.equal(pid, null);
  return fault?.code ?? "ran";
}

test("an allowed name admits only what the host's PATH gives for it", async () => {
  const cwd = folder({ "echo": tool, "echo2": tool, "ECHO": tool });
  const policy = { allow: ["echo"] };
  assert.equal(await verdict("echo", policy), "ran");
  assert.equal(await verdict([which("echo")], policy), "ran");
  for (const lookAlike of ["./echo", "./echo2", "./ECHO", "ech\u043e", "true", "no-such-program"]) {
    assert.equal(await verdict([lookAlike], policy, { cwd }), "executable-rejected", lookAlike);
  }
  assert.equal(await verdict("echo", policy, { env: { PATH: cwd } }), "executable-rejected");
  const local = folder({ "node_modules/.bin/echo": tool });
  assert.equal(await verdict("echo", policy, { cwd: local, preferLocal: true }), "executable-rejected");
  assert.equal(await verdict("./echo", { allow: [`${cwd}/echo`] }, { cwd }), "ran");
  assert.equal(await verdict("echo", { allow: [] }), "executable-rejected");
});

test("another name for an allowed program is not allowed, since a program may act by its name", async () => {
  const cwd = folder();
  fs.symlinkSync(which("echo"), `${cwd}/rm`);
  assert.equal(await verdict("./rm", { allow: ["echo"] }, { cwd }), "executable-rejected");
});

test("block wins, by the given and the real file name", async () => {
  const cwd = folder();
  fs.symlinkSync(which("true"), `${cwd}/harmless`);
  assert.equal(await verdict("true", { allow: ["true"], block: ["true"] }), "executable-rejected");
  assert.equal(await verdict([which("true")], { block: ["true"] }), "executable-rejected");
  assert.equal(await verdict("./harmless", { block: ["true"] }, { cwd }), "executable-rejected");
  assert.equal(await verdict("./harmless", { block: ["harmless"] }, { cwd }), "executable-rejected");
  assert.equal(await verdict("./harmless", { block: [which("true")] }, { cwd }), "executable-rejected");
  assert.equal(await verdict("echo", { block: ["true"] }), "ran");
});

test("roots compare real paths by whole segments", async () => {
  const base = folder({ "app/tool": tool, "app/..odd/x": "", "app-secret/tool": tool });
  const root = `${base}/app`;
  fs.symlinkSync(`${base}/app-secret`, `${root}/out`);
  fs.symlinkSync(`${base}/app-secret/tool`, `${root}/linked`);
  fs.symlinkSync(root, `${base}/alias`);
  const executable = (file, roots = [root]) => verdict([file], { executableRoots: roots });
  assert.equal(await executable(`${root}/tool`), "ran");
  assert.equal(await executable(`${root}/tool`, [`${base}/alias/`]), "ran");
  for (
    const file of [
      "app-secret/tool",
      "app/linked",
      "app/out/tool",
      "app/../app-secret/tool",
      "app/out/../app-secret/tool",
    ]
  ) {
    assert.equal(await executable(`${base}/${file}`), "executable-rejected", file);
  }
  assert.equal(await executable(`${root}/tool`, []), "executable-rejected");

  const inside = (cwd, roots = [root]) => verdict("true", { cwdRoots: roots }, { cwd });
  for (const cwd of [root, `${root}/..odd`, `${base}/alias`]) assert.equal(await inside(cwd), "ran", cwd);
  for (const cwd of [base, `${root}/..`, `${root}/out`, `${base}/app-secret`, `${base}/missing`, undefined]) {
    assert.equal(await inside(cwd), "cwd-rejected", cwd);
  }
  assert.equal(await inside(root, []), "cwd-rejected");
});

test("a shell is refused unless allow names it", async () => {
  const line = "echo a | wc -l";
  for (const policy of [{ allow: ["echo"] }, { block: ["rm"] }, {}, () => true]) {
    assert.equal(await verdict(line, policy, { shell: true }), "shell-rejected");
  }
  assert.equal(await verdict(line, { allow: ["sh"] }, { shell: "bash" }), "shell-rejected");
  assert.equal(await text(line, { shell: true, policy: { allow: ["/bin/sh"] } }), "1");
});

test("a function sees the resolved request, and admits only with true", async () => {
  let seen;
  await run("echo a", { cwd: "/", env: { A: "1" }, policy: (request) => Boolean(seen = request) });
  assertHas(seen, { command: ["echo", "a"], cwd: "/", executable: fs.realpathSync(which("echo")) });
  assert.equal(seen.env.A, "1");
  const throws = () => assert.fail("private");
  for (
    const policy of [() => false, () => 1, () => "true", () => Promise.resolve(true), () => Promise.reject(1), throws]
  ) {
    assert.equal(await verdict("true", policy), "policy-rejected");
  }
  const meddler = ({ command }) => Boolean(command[1] = "changed");
  assert.equal(await text("echo same", { policy: meddler }), "same");
});

test("a call can tighten its runner's policy, and never loosen it", async () => {
  const runner = createRunner({ policy: { allow: ["echo", "true"] } });
  assert.equal(await verdict("pwd", { allow: ["pwd"] }, {}, runner), "executable-rejected");
  assert.equal(await verdict("pwd", () => true, {}, runner), "executable-rejected");
  assert.equal(await verdict("pwd", undefined, {}, runner), "executable-rejected");
  assert.equal(await verdict("echo", { block: ["echo"] }, {}, runner), "executable-rejected");
  const noRm = createRunner({ policy: { block: ["rm"] } });
  assert.equal(await verdict("true", { allow: ["/bin/sh"] }, { shell: true }, noRm), "shell-rejected");
});

test("every entry point refuses alike: nothing starts, no file is made, and no input is repeated", async () => {
  const [made, log] = [newPath(), newPath()];
  const traces = [];
  const policy = ({ command }) => command[0] !== "touch" || assert.fail("the policy's own words");
  const runner = createRunner({ policy, stderr: { file: log }, tracer: (trace) => traces.push(trace) });
  const command = ["touch", made];
  const calls = [
    () => runner.run(command),
    () => runner.text(command),
    () => collect(runner.lines(command)),
    () => runner.start(command),
    () => runner.pipeline([["mkdir", made], command]),
    () => runner.runSync(command),
    () => runner.textSync(command),
    () => [...runner.linesSync(command)],
  ];
  for (const call of calls) {
    const error = await failure(call);
    assert.ok(error instanceof CommandBlockedError, String(error));
    assert.deepEqual([error.message, error.cause, error.result.status], [
      "The policy refused this command",
      undefined,
      "blocked",
    ]);
  }
  assert.deepEqual([exists(made), exists(log), traces], [false, false, []]);
});
