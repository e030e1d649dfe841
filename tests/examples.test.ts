import assert from "node:assert/strict";
import { ROOT } from "./support/files.ts";
import { exec, on } from "./support/hosts.ts";
import { test } from "./support/test.ts";

const EXAMPLES = [
  ["deno", "deno-script.ts", /^Linux: \d+ TypeScript files in src\n\d+\tsrc\n/],
  ["bun", "bun-tasks.ts", /\[lint\] no problems[^]*hang: timeout/],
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
