import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { exists, folder, newPath, read, ROOT } from "../support/files.ts";
import { cliOf, exec, launch, onTerminal } from "../support/hosts.ts";
import { assertHas, nap, sh, until } from "../support/processes.ts";
import { test } from "../support/test.ts";

const cli = (args, options) => exec([...cliOf(), ...args], options);

test("--help and --version", async () => {
  const { version } = JSON.parse(read(`${ROOT}/package.json`));
  assert.equal(JSON.parse(read(`${ROOT}/deno.json`)).version, version);
  assertHas(await cli(["--version"]), { code: 0, stdout: `${version}\n` });
  assert.match((await cli(["-h"])).stdout, /Usage: runleash/);
  assert.match((await cli(["server", "--help"])).stdout, /--wait-healthy/);
});

test("stdin and output pass through byte-exact: 8 MiB through gzip and back", async () => {
  const input = randomBytes(8 * 2 ** 20);
  const packed = await cli(["--", "gzip", "-1"], { input });
  const unpacked = await cli(["--idle-timeout", "60", "--output-limit", "8 mib", "gzip", "-d"], {
    input: packed.bytes,
  });
  assert.deepEqual([unpacked.code, unpacked.stderr, unpacked.bytes.equals(input)], [0, "", true]);
});

test("the exit code is the child's, or says why we stopped it", async () => {
  const cases = [
    [sh("exit 7"), 7, /^$/],
    [sh("kill -KILL $$"), 137, /^$/],
    [["--timeout", "0.05", ...nap().argv], 124, /^runleash: Command timed out after 50 ms/],
    [["--idle-timeout=50MS", ...nap().argv], 124, /wrote nothing for 50 ms/],
    [["no-such-program"], 126, /"no-such-program" was not found/],
    [["--allow", "echo, ls", "--", "true"], 126, /policy does not allow/],
    [["--block", "x", "--block", "true", "true"], 126, /policy does not allow/],
    [["--allow", "echo", "--shell", "echo a | wc -l"], 126, /does not allow a shell/],
    [[], 2, /No command[^]*--help/],
    [["--nope", "true"], 2, /Unknown option "--nope"/],
    [["--timeout", "soon", "true"], 2, /--timeout must be/],
    [["--timeout", "-1", "true"], 2, /--timeout must not be negative/],
    [["--timeout", "--json", "true"], 2, /--timeout needs a value/],
    [["--json", "server", "true"], 2, /server comes before/],
    [["--env", "A", "true"], 2, /NAME=VALUE/],
    [["--encoding", "utf-9", "true"], 2, /--encoding/],
  ];
  for (const [args, code, notice] of cases) {
    const result = await cli(args);
    assertHas(result, { code, stdout: "" }, args.join(" "));
    assert.match(result.stderr, notice);
  }
});

test("a child that ignores SIGTERM is killed", async () => {
  const sleeper = nap();
  const host = launch([
    ...cliOf(),
    "--kill-delay",
    "0.1",
    "--json",
    ...sh(`trap '' TERM; (setsid ${sleeper} &); ${sleeper}`),
  ]);
  await sleeper.started(2);
  process.kill(host.pid, "SIGINT");
  const { code, stdout } = await host.done;
  sleeper.assertGone();
  assertHas({ code, ...JSON.parse(stdout) }, { code: 130, status: "aborted", termination: "kill" });
});

test("--output-limit caps yes, and --overflow chooses what is shown", async () => {
  assertHas(await cli(["--output-limit", "5", "yes"]), { code: 125, stdout: "y\ny\ny" });
  assertHas(await cli(["--output-limit", "4", "printf", "0123456789"]), { code: 125, stdout: "0123" });
  for (const [overflow, stdout] of Object.entries({ head: "0123", tail: "6789", ends: "0189" })) {
    const result = await cli(["--output-limit", "4", "--overflow", overflow, "printf", "0123456789"]);
    assertHas(result, { code: 0, stdout });
    assert.match(result.stderr, /6 bytes were dropped/);
  }
  assertHas(await cli(["--output-limit", "12", "--overflow", "ends", "printf", "0123456789"]), {
    stdout: "0123456789",
    stderr: "",
  });
});

test("--json prints the result alone, with the other flags applied", async () => {
  const cwd = folder();
  const flags = [
    "--json",
    "--cwd",
    cwd,
    "--clean-env",
    "--env",
    "A=b=c",
    "--stdin",
    "x\\ty\\\\n\\n",
    "--encoding",
    "latin1",
    "--shell",
  ];
  const { code, stdout, stderr } = await cli([...flags, "/bin/cat; pwd; echo $A$HOME; printf '\\351' >&2; exit 3"]);
  assert.deepEqual([code, stderr], [3, ""]);
  assertHas(JSON.parse(stdout), { stdout: `x\ty\\n\n${cwd}\nb=c\n`, stderr: "é", exitCode: 3 });
  assert.equal(JSON.parse((await cli(["--json", "seq", "1000000"])).stdout).stdout.length, 6_888_896);
});

test("flags after the command's name are the command's, and --trace prints it", async () => {
  const result = await cli(["--trace", "--cwd", "/", "echo", "--json", "a %s"]);
  assertHas(result, { stdout: "--json a %s\n", stderr: "(cd / && exec echo --json 'a %s')\n" });
});

test("leftovers are stopped with a notice, or kept", async () => {
  const [stopped, kept] = [nap(), nap()];
  const [one, two] = await Promise.all([
    cli(sh(`${stopped} &`)),
    cli(["--keep-leftovers", ...sh(`${kept} >/dev/null 2>&1 &`)]),
  ]);
  assert.match(one.stderr, /left background jobs/);
  stopped.assertGone();
  await kept.started();
  kept.dismiss();
  assert.deepEqual([one.code, two.code], [0, 0]);
});

test("a closed stdout ends it quietly", async () => {
  for (const flags of [[], ["--idle-timeout", "60"], ["--output-limit", "1GB"]]) {
    const result = await exec(sh('{ "$@" -- yes; echo $? >&2; } | head -n 1', ...cliOf(), ...flags));
    assertHas(result, { stdout: "y\n", stderr: "141\n" }, flags.join(" "));
  }
});

test("on a terminal the command is interactive, and Ctrl-C exits 130 once the tree is gone", async () => {
  const [sleeper, typed] = [nap(), newPath()];
  const host = onTerminal([...cliOf(), ...sh(`(setsid ${sleeper} &); read x </dev/tty; touch ${typed}; ${sleeper}`)]);
  await sleeper.started();
  host.child.stdin.write("\n");
  await until(() => exists(typed));
  await sleeper.started(2);
  host.child.stdin.write("\x03");
  assert.equal((await host.done).code, 130);
  sleeper.assertGone();
});

test("a timeout ends the command line while its reader has stalled", async () => {
  for (const flags of [["--idle-timeout", "40"], ["--output-limit", "1GB"]]) {
    const [reader, code] = [nap(), newPath()];
    const script = `{ "$@" 2>&1; echo $? >${code}; } | ${reader}`;
    const shell = launch(sh(script, ...cliOf(), "--timeout", "300ms", ...flags, "yes"));
    await until(() => exists(code) && read(code) !== "");
    assert.deepEqual([read(code), reader.sleepers().length], ["124\n", 1]);
    reader.dismiss();
    await shell.done;
  }
});

test("the command can read the arguments that a shell made with <(…), whatever their numbers", async () => {
  for (const flags of [[], ["--timeout", "20"], ["server"]]) {
    const script = `"$@" -- cat <(echo a) <(echo b) /dev/fd/12 12< <(echo c)`;
    assertHas(await exec(["bash", "-c", script, "bash", ...cliOf(), ...flags]), { code: 0, stdout: "a\nb\nc\n" });
  }
});
