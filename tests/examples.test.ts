import assert from "node:assert/strict";
import fs from "node:fs";
import { start } from "../mod.ts";
import { folder, ROOT } from "./support/files.ts";
import { exec, launch, on, RUNTIME } from "./support/hosts.ts";
import { allPids, commandOf, isAlive, until } from "./support/processes.ts";
import { freePort } from "./support/servers.ts";
import { hasProc, isOldDeno, test } from "./support/test.ts";

const EXAMPLES = [
  ["deno", "deno-script.ts", /^Linux: \d+ TypeScript files in src\n\d+\tsrc\n/],
  ["bun", "bun-tasks.ts", /lint +\| no problems[^]*hang +\* stopped \(timeout\)\n1 of 3 failed: hang\n$/],
  ["node", "node-consumer.cjs", /^git version .*\ngit failed with exit code 1\n$/],
  ["node", "full-screen-test.mjs", /^buy milk\ncall home(\n~){4}[^]*saved\n$/],
];

for (const [runtime, file, expected] of EXAMPLES) {
  test(`the example ${file} runs`, async () => {
    const { code, stdout, stderr } = await exec(on(runtime, `examples/${file}`), { cwd: ROOT });
    assert.deepEqual([code, stderr], [0, ""]);
    assert.match(stdout, expected);
  });
}

test("the grader gives every submission its verdict though a worker is killed, and leaves no process", {
  skip: !hasProc || isOldDeno,
}, async () => {
  const [port, scratch] = [await freePort(), folder()];
  await using redis = await start(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], {
    timeout: "90s",
  });
  await redis.waitForOutput("Ready to accept");
  const env = { ...process.env, REDIS_PORT: `${port}`, TMPDIR: scratch };
  const script = (runtime, name) =>
    launch(on(runtime, `examples/grader/${name}.mjs`).filter((arg) => arg !== "--no-config"), { cwd: ROOT, env });
  const workingHere = () =>
    allPids().filter((pid) => {
      try {
        return fs.readlinkSync(`/proc/${pid}/cwd`).startsWith(`${scratch}/`) && isAlive(pid);
      } catch {
        return false;
      }
    });

  const doomed = script(RUNTIME, "worker");
  await doomed.sees(/ready/);
  const submitter = script("node", "submit");
  const looping = await until(() => workingHere().find((pid) => commandOf(pid).endsWith("/main")));
  // It is held in the middle of its first submission until the other worker is up.
  process.kill(doomed.pid, "SIGSTOP");
  const survivor = script(RUNTIME, "worker");
  await survivor.sees(/ready/).finally(() => process.kill(doomed.pid, "SIGKILL"));
  await until(() => !isAlive(looping));

  const { code, stdout } = await submitter.done;
  survivor.child.kill("SIGTERM");
  assert.match((await survivor.done).stdout, /judging loop\.c/);
  const expected = {
    loop: "time limit",
    sum: "accepted",
    guess: "wrong answer",
    hog: "memory limit",
    flood: "output limit",
  };
  assert.deepEqual(
    Object.fromEntries([...stdout.matchAll(/^(\S+): ([a-z ]*[a-z])/gm)].map((match) => match.slice(1))),
    {
      ...Object.fromEntries(
        Object.entries(expected).flatMap(([name, verdict]) => [[`${name}.c`, verdict], [`${name}.py`, verdict]]),
      ),
      "null.c": "crash",
      "raise.py": "crash",
      "typo.c": "compile error",
    },
  );
  assert.deepEqual([code, workingHere(), fs.readdirSync(scratch).filter((name) => name.startsWith("submission"))], [
    0,
    [],
    [],
  ]);
});
