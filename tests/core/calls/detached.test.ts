import assert from "node:assert/strict";
import { CommandBlockedError, CommandNotFoundError, createRunner, startDetached } from "../../../mod.ts";
import { exists, folder, read } from "../../support/files.ts";
import { hostProgram, launch } from "../../support/hosts.ts";
import { childrenOf, failure, isAlive, nap, sh, statOf, until } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

test("a detached program outlives its runner, the host and the guardian, and goes on writing", async () => {
  for (const ending of ["", "throw new Error('crash')"]) {
    const dir = folder({ in: "input\n" });
    const script = "cat; for i in $(seq 900); do [ -e gate ] && break; sleep 0.05; done; echo late >&2";
    const host = launch(
      hostProgram(`
      const runner = rl.createRunner({ timeout: 1, stdout: "tee" });
      await rl.run("true");
      say(await runner.startDetached(sh(${
        JSON.stringify(script)
      }), { stdin: { file: "in" }, stdout: { file: "log" }, stderr: "stdout" }));
      await runner.close();
      await new Promise((resolve) => process.stdin.on("end", resolve).resume());
      ${ending}`),
      { cwd: dir, input: null },
    );
    const pid = Number((await host.sees(/\{"pid":(\d+)\}/))[1]);
    const [guardian] = childrenOf(host.pid, "runleash-guardian");
    host.child.stdin.end();
    await host.done;
    await until(() => !isAlive(guardian));
    assert.equal(statOf(pid).session, pid);
    await startDetached("touch gate", { cwd: dir });
    await until(() => !isAlive(pid));
    assert.equal(read(`${dir}/log`), "input\nlate\n");
  }
});

test("lookup and policy hold, and no file is emptied for a program that cannot start", async () => {
  const file = `${folder()}/log`;
  assert.ok(await failure(startDetached("no-such-program", { stdout: { file } })) instanceof CommandNotFoundError);
  const runner = createRunner({ policy: { allow: ["git"] } });
  assert.ok(await failure(runner.startDetached(nap().argv, { stdout: { file } })) instanceof CommandBlockedError);
  assert.equal(exists(file), false);
  assert.equal((await failure(startDetached(["true", "x".repeat(3e6)]))).result.fault.code, "arguments-too-long");
});

test("whatever would need a supervisor is refused, with the reason", async () => {
  const file = `${folder()}/log`;
  for (
    const [options, message] of [
      [{ timeout: 5 }, /cannot serve timeout/],
      [{ input: "a" }, /cannot serve input/],
      [{ interactive: true }, /cannot serve interactive/],
      [{ stdout: "inherit" }, /stdout must be "ignore" or a \{ file \}/],
      [{ stderr: { file, limit: 5 } }, /stderr must be/],
      [{ stdout: { file }, secrets: ["hunter2"] }, /cannot mask/],
    ]
  ) await assert.rejects(startDetached(sh("true"), options), { name: "TypeError", message });
});
