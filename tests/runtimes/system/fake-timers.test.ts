import assert from "node:assert/strict";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { folder, ROOT } from "../../support/files.ts";
import { binary, entryOf, exec, inHost, RUNTIME } from "../../support/hosts.ts";
import { test } from "../../support/test.ts";

const json = JSON.stringify;
/** It needs timers, immediates and the clock. */
const CHECK = `async function check(rl) {
  const child = await rl.start(["sh", "-c", "trap '' TERM; echo up; sleep 40"], { killDelay: 50 });
  await child.waitForOutput("up");
  const [stopped, timedOut] = [await child.stop(), await rl.run("sleep 40", { timeout: 100, check: false })];
  const blocking = rl.runSync("sleep 40", { timeout: 50, check: false });
  const seen = [stopped.termination, timedOut.status, timedOut.durationMs >= 100, blocking.status].join();
  if (seen !== "kill,timeout,true,timeout") throw new Error(seen);
}`;

/** A test file in which the library is loaded before the timers are faked, or after. */
const suite = (prelude, fake, load, isFakedFirst) =>
  `${prelude} ${CHECK}
  test("supervision runs on real time", async () => {
    ${isFakedFirst ? `${fake}.useFakeTimers(); const rl = ${load};` : `const rl = ${load}; ${fake}.useFakeTimers();`}
    await check(rl);
    ${fake}.useRealTimers();
    await check(rl);
  }, 30_000);`;

const RUNNERS = {
  jest: {
    runtime: "node",
    argv: [path.join(ROOT, "node_modules/jest/bin/jest.js"), "--config", '{"transform":{}}', "--runInBand"],
    file: (first) => suite("", "jest", `require(${json(path.join(ROOT, "dist/index.cjs"))})`, first),
  },
  vitest: {
    runtime: "node",
    argv: [path.join(ROOT, "node_modules/vitest/vitest.mjs"), "run", "--globals", "--no-cache"],
    file: (first) => suite("", "vi", `await import(${json(entryOf("node"))})`, first),
  },
  "bun test": {
    runtime: "bun",
    argv: ["test"],
    file: (first) =>
      suite('import { jest, test } from "bun:test";', "jest", `await import(${json(entryOf("bun"))})`, first),
  },
};

for (const [name, { runtime, argv, file }] of Object.entries(RUNNERS)) {
  test(
    `under the fake timers of ${name}, and after them, supervision runs on real time`,
    { skip: runtime !== RUNTIME },
    async () => {
      const cwd = folder({ "package.json": "{}", "before.test.js": file(false), "after.test.js": file(true) });
      const { code, stdout, stderr } = await exec([binary(runtime), ...argv], { cwd });
      assert.deepEqual([code, /2 pass/.test(stdout + stderr)], [0, true], stdout + stderr);
    },
  );
}

const cannotLoadFakes = /^2\.[4-8]\./.test(process.versions.deno);

test("so it does under the fakes that jest is built on, on every runtime", { skip: cannotLoadFakes }, async () => {
  const fakes = pathToFileURL(path.join(ROOT, "node_modules/@sinonjs/fake-timers/src/fake-timers-src.js")).href;
  const answer = await inHost(`${CHECK}
    const { createRequire } = await import("node:module");
    const clock = createRequire(${
    json(fakes)
  })("./fake-timers-src.js").install({ toNotFake: ["nextTick", "queueMicrotask"] });
    await check(rl);
    clock.uninstall();
    await check(rl);
    say("done");`);
  assert.equal(answer, "done");
});
