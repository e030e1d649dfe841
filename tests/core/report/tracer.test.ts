import assert from "node:assert/strict";
import fs from "node:fs";
import { commandTracer, run, runSync } from "../../../mod.ts";
import { exists, folder, newPath } from "../../support/files.ts";
import { exec, hostProgram, RUNTIME, said } from "../../support/hosts.ts";
import { sh } from "../../support/processes.ts";
import { forAll, HOSTILE } from "../../support/random.ts";
import { test } from "../../support/test.ts";

const TRACE = {
  command: ["git", "it's"],
  cwd: "/a b",
  env: { SAME: "1", NEW: "x y" },
  hostEnv: { SAME: "1", GONE: "2" },
};

function traced(options) {
  let line;
  commandTracer((logged) => line = logged, options)(TRACE);
  return line;
}

test("each mode for a POSIX shell, and by default no value at all", () => {
  const line = (env) => `(cd '/a b' && exec ${env}git 'it'\\''s')`;
  assert.equal(traced(), line(""));
  assert.equal(traced({ env: "changed" }), line("env -u GONE -- 'NEW=x y' "));
  assert.equal(traced({ env: "recreated" }), line("env -i -- SAME=1 'NEW=x y' "));
  assert.equal(traced({ env: ["SAME", "GONE", "a\nb"] }), `${line("env -- SAME=1 ")} # missing: GONE, a?b`);
  assert.equal(
    traced({ env: (env, hostEnv) => ({ set: { N: env.SAME + hostEnv.GONE }, clear: true }) }),
    line("env -i -- N=12 "),
  );
  assert.throws(() => traced({ env: "all" }), /env must be one of/);
});

test("each mode for PowerShell", () => {
  const line = (env) => `Set-Location -LiteralPath '/a b' -ErrorAction Stop; ${env}& 'git' 'it''s'`;
  const setNew = "Set-Item -LiteralPath 'Env:NEW' -Value 'x y'; ";
  const shell = "powershell";
  assert.equal(traced({ shell }), line(""));
  assert.equal(
    traced({ shell, env: "changed" }),
    line(`Remove-Item -LiteralPath 'Env:GONE' -ErrorAction Ignore; ${setNew}`),
  );
  assert.equal(
    traced({ shell, env: "recreated" }),
    line(`Remove-Item Env:*; Set-Item -LiteralPath 'Env:SAME' -Value '1'; ${setNew}`),
  );
  assert.equal(traced({ shell, env: ["NEW", "GONE"] }), `${line(setNew)} # missing: GONE`);
});

test("property: a traced line, pasted into a real sh, gives the same argv, directory and environment", () =>
  forAll(40, async (random) => {
    const name = () => `n${random.text(6, HOSTILE)}`;
    const cwd = `${folder()}/${name()}`;
    fs.mkdirSync(cwd);
    const program = `${cwd}/${name()}`;
    fs.writeFileSync(program, `#!/bin/sh\nprintf '%s\\0' "$@"; pwd -P; tr '\\0' '\\1' </proc/$$/environ`, {
      mode: 0o755,
    });
    const env = Object.fromEntries(random.list(3, () => [name().replaceAll("=", ""), random.text(8, HOSTILE)]));
    let line;
    const tracer = commandTracer((logged) => line = logged, { env: random.pick(["changed", "recreated"]) });
    const direct = await run([program, ...random.list(4, () => random.text(8, HOSTILE))], {
      cwd,
      env: { ...env, HOME: undefined },
      tracer,
    });
    const pasted = await exec(sh(line));
    const parts = ({ stdout }) => {
      const [argv, rest] = stdout.split(`${cwd}\n`);
      return [argv, rest.split("\x01").filter((entry) => !/^(RUNLEASH_RUN|PWD|OLDPWD|_|SHLVL)=/.test(entry)).sort()];
    };
    assert.deepEqual(parts(pasted), parts(direct), line);
  }));

test("a tracer that throws keeps the command from starting", async () => {
  const file = newPath();
  const tracer = () => {
    throw Object.assign(new Error("no log"), { uncloneable() {} });
  };
  for (const call of [run, runSync]) {
    assert.equal((await call(["touch", file], { tracer, check: false })).fault.code, "tracer-failed");
  }
  assert.equal(exists(file), false);
});

test("a variable that the host cannot read does not fail a trace", { skip: RUNTIME !== "node" }, async () => {
  const host = hostProgram(`say(await rl.text("/bin/echo ok", { tracer() {}, secrets: ["hidden"] }))`);
  assert.equal(await said(sh(`exec env 123=x "$(printf 'caf\\351')=y" "$@"`, ...host)), "ok");
});
