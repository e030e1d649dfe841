import assert from "node:assert/strict";
import fs from "node:fs";
import { CommandStartError, run, start } from "../../../mod.ts";
import { folder, newPath } from "../../support/files.ts";
import { assertHas, failure, sh } from "../../support/processes.ts";
import { isDenoWithoutProc, test, withProc } from "../../support/test.ts";

for (const [kind, options] of Object.entries({ "a plain run": {}, "a run with a deadline": { timeout: "20s" } })) {
  test(
    `${kind}: a program that ran before and is now open for writing fails to start`,
    { skip: isDenoWithoutProc },
    async () => {
      const program = newPath("true");
      await run(["cp", "/bin/true", program]);
      await run([program], options);
      const fd = fs.openSync(program, "a");
      const result = await run([program], { ...options, check: false });
      assertHas(result, { status: "start-failed", pid: null, exitCode: null, stderr: "" });
      assert.equal(result.fault.code, "spawn-failed");
      assert.ok(await failure(start([program], options)) instanceof CommandStartError);
      fs.closeSync(fd);
      await run([program], options);
    },
  );

  test(`${kind}: a program's own 126 and 127 are its exit codes, and a missing loader is not`, {
    skip: isDenoWithoutProc,
  }, async () => {
    for (const exitCode of [1, 126, 127]) {
      assertHas(await run(sh(`exit ${exitCode}`), { ...options, check: false }), { status: "exited", exitCode });
    }
    const binary = fs.readFileSync("/bin/true", "latin1").replace("/ld-", "/no-");
    const program = `${folder()}/program`;
    await run(sh('cat >"$1"; chmod +x "$1"', program), {
      input: Uint8Array.from(binary, (each) => each.charCodeAt(0)),
    });
    assert.equal((await run([program], { ...options, check: false })).fault.code, "bad-interpreter");
  });
}

test("the mark changes no argument and no variable, whichever program sets it", withProc, async () => {
  const odd = String.fromCodePoint(...Array.from({ length: 600 }, (_, index) => index + 1));
  const names = [
    "PWD",
    "OLDPWD",
    "_",
    "PS1",
    "PS4",
    "ENV",
    "MAIL",
    "SHLVL",
    "IFS",
    "OPTIND",
    "PPID",
    "LINENO",
    "a.b",
    "1",
  ];
  for (const env of [{}, ...names.map((name) => ({ [name]: odd }))]) {
    const options = { env, inheritEnv: false, timeout: "20s" };
    const expected = Object.entries(env).map(([name, value]) => `${name}=${value}\0`).join("");
    assert.equal((await run("/usr/bin/env -0", options)).stdout, expected, Object.keys(env)[0]);
    const { stdout } = await run(["/bin/cat", "/proc/self/cmdline", "/proc/self/limits", "--", odd, ""], {
      ...options,
      check: false,
    });
    assert.deepEqual(stdout.split("\0").slice(3, 6), ["--", odd, ""]);
    assert.match(stdout, /^Max file locks +\d{18} /m);
  }
});

test("the loader's variables reach the program through any wrapper", async () => {
  const env = { DYLD_LIBRARY_PATH: "/a=b:é", LD_LIBRARY_PATH: "" };
  const { stdout } = await run("env", { env, inheritEnv: ["PATH"], argv0: "env" });
  assert.deepEqual(stdout.split("\n").filter((line) => /LD_|_RAW/.test(line)).sort(), [
    "DYLD_LIBRARY_PATH=/a=b:é",
    "LD_LIBRARY_PATH=",
  ]);
});
