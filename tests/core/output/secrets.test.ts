import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { commandTracer, pipeline, run, start } from "../../../mod.ts";
import { folder, newPath, read } from "../../support/files.ts";
import { exec, hostProgram } from "../../support/hosts.ts";
import { collect, failure, sh } from "../../support/processes.ts";

const secrets = ["FAKE123", "", undefined];
const SPLIT = "printf FAKE; sleep 0.1; echo 123";
const everythingIn = (error) =>
  [error.message, error.stack, inspect(error, { depth: 9 }), JSON.stringify(error.result)].join("\n");

test("a secret is in no message, stack, JSON or output", async () => {
  const error = await failure(run(sh(`${SPLIT}; echo "x$1" >&2; exit 1`, "FAKE123"), { secrets }));
  assert.doesNotMatch(everythingIn(error), /FAKE123/);
  assert.deepEqual([error.result.stdout, error.result.stderr, error.result.command.at(-1)], ["***\n", "x***\n", "***"]);
});

test("a secret stays out of start failures, their causes, and monitors' messages", async () => {
  const cwd = folder({ "lost": "#!/no/such/sh\n" });
  const secret = 'FAKE"\\123';
  const errors = [
    await failure(run([secret], { secrets: [secret] })),
    await failure(run(["./lost", secret], { cwd, secrets: [secret] })),
    await failure(run("true", { cwd: `/no/${secret}`, secrets: [secret] })),
  ];
  for (const error of errors) assert.doesNotMatch(everythingIn(error), /FAKE/);
  const { monitorFailures } = await run("echo", { secrets, onStdout: () => assert.fail("FAKE123"), check: false });
  assert.equal(monitorFailures[0].message, "***");
});

test("a secret that colour codes split is not joined again in a message", async () => {
  const error = await failure(run(sh("printf 'FAKE\\033[1m%s' 123 >&2; exit 1"), { secrets }));
  assert.match(error.message, /stderr:\n {2}\*\*\*$/);
});

test("files, tee and readers see masked data", async () => {
  const file = newPath();
  await run(sh(SPLIT), { secrets, stdout: { file }, leftovers: "keep" });
  assert.equal(read(file), "***\n");
  const teed = await exec(
    hostProgram(`await rl.run(sh(${JSON.stringify(SPLIT)}), { secrets: ["FAKE123"], stdout: "tee" })`),
  );
  assert.equal(teed.stdout, "***\n");
  const child = await start(sh(SPLIT), { secrets });
  const [streamed, lines] = await Promise.all([new Response(child.stdout).text(), collect(child.lines())]);
  assert.deepEqual([streamed, lines, child.read().stdout], ["***\n", ["***"], "***\n"]);
});

test("output that cannot begin a secret is not held back, and what only began like one is not lost", async () => {
  await using child = await start(sh("printf 'Continue? '; read a; printf FAKE"), { secrets });
  await child.waitForOutput("Continue? ");
  await child.write("\n");
  assert.equal((await child.wait()).stdout, "Continue? FAKE");
});

test("bytes between the stages of a pipeline are not masked", async () => {
  assert.equal((await pipeline(["echo FAKE123", "wc -c"], { secrets })).stdout.trim(), "8");
});

test("a trace is masked before it is quoted", async () => {
  const lines = [];
  const tracer = commandTracer((line) => lines.push(line), { env: ["TOKEN"] });
  await run(["true", "it's"], { cwd: "/", env: { TOKEN: "a it's b" }, secrets: ["it's"], tracer });
  assert.deepEqual(lines, ["(cd / && exec env -- 'TOKEN=a *** b' true '***')"]);
});

test("a long secret is masked before a message is shortened", async () => {
  const secret = "FAKE".repeat(300);
  assert.doesNotMatch(everythingIn(await failure(run([`curl ${secret}`], { secrets: [secret] }))), /FAKE/);
  const child = await start("true", { secrets: [secret] });
  assert.doesNotMatch((await failure(child.waitForOutput(secret))).message, /FAKE/);
});

test("a secret that was read with its line ending is masked without it", async () => {
  assert.equal((await run("echo a FAKE123 b", { secrets: ["FAKE123\r\n"] })).stdout, "a *** b\n");
});
