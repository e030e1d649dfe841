import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import fs from "node:fs";
import { run, runSync, start } from "../../../mod.ts";
import { ioctlsOf, printState, takeTerminal } from "../../../src/runtimes/terminal/ioctls.ts";
import { folder, newPath, read } from "../../support/files.ts";
import { assertHas, nap, sh } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

const terminal = true;
const env = { HISTFILE: "", PYTHON_HISTORY: "/dev/null", HOME: folder() };
const MIB = 2 ** 20;

test("input is typed and echoed, and its end is the EOF key, also after an unfinished line or none", async () => {
  for (const call of [run, runSync]) {
    assert.equal((await call("wc -c", { terminal, input: "ab\n" })).stdout, "ab\r\n3\r\n");
    assert.equal((await call("wc -c", { terminal, input: "ab\ncd" })).stdout, "ab\r\ncd5\r\n");
    assert.equal((await call("wc -c", { terminal })).stdout, "0\r\n");
  }
  const child = await start("wc -c", { terminal });
  await child.write("é\x7fa\n");
  await child.closeStdin();
  assert.match((await child.wait()).stdout, /\n2\r\n$/);
  await assert.rejects(child.write("late"), /closed/);
});

test("backspace erases a whole character, however many bytes it has", async () => {
  assert.match((await run("wc -c", { terminal, input: "a€\x7f\n" })).stdout, /\r\n2\r\n$/);
});

test("a line editor that starts late, or is busy, still gets the end of its input", async () => {
  assert.match((await run("python3 -q", { terminal, env, input: "6 * 7\n" })).stdout, /42/);
  assert.match((await run("bash --norc -i", { terminal, env, input: "sleep 0.2\necho $((6 * 7))\n" })).stdout, /42/);
  assertHas(await run("bash --norc -i", { terminal, env }), { ok: true });
});

test("each later prompt gets the end of the input too, but for a password's", async () => {
  assert.match((await run("dash", { terminal, env, input: "echo $((6 * 7))" })).stdout, /42/);
  assert.match((await run("python3 -q", { terminal, env, input: "for i in [7]:\n  print(6 * i)\n" })).stdout, /42/);
  assertHas(await run(sh("for n in 1 2 3 4; do read -p 'value: ' x; done; :"), { terminal }), { ok: true });
  const asking = await start(["python3", "-c", "import getpass; getpass.getpass()"], { terminal, stdin: "ignore" });
  await asking.waitForOutput("Password: ");
  await assert.rejects(asking.wait({ timeout: 300 }), { name: "TimeoutError" });
  assert.equal((await asking.stop()).prompt.type, "password");
});

test("a long line that is typed before the program sets raw mode gains no byte", async () => {
  const [file, input] = [newPath(), "0123456789".repeat(1500)];
  await run(sh(`sleep 0.4; stty raw; head -c ${input.length} >${file}`), { terminal, input });
  assert.ok(read(file) === input);
});

for (
  const [name, input] of Object.entries({
    "short lines": "0123456789abcde\n".repeat(MIB / 16),
    "NUL bytes and tabs": `${"\0".repeat(9000)}${"\t".repeat(9000)}\n${"x".repeat(4000)}`,
    "one line": "é123".repeat(MIB / 5),
    "lines around the terminal's limit": [3999, 4000, 4001, 4094, 4095, 4096, 8000].map((n) => "x".repeat(n)).join(
      "\n",
    ),
  })
) {
  test(`a large input of ${name} arrives whole`, async () => {
    const file = newPath();
    await run(sh(`cat >${file}`), { terminal, input });
    assert.ok(read(file) === input, `${read(file).length} of ${input.length}`);
  });
}

test("1 MiB of any bytes arrives whole at a program in raw mode that reads late, and the host runs meanwhile", async () => {
  const [file, gate] = [newPath(), newPath()];
  const input = Buffer.from(Array.from({ length: MIB }, (_, at) => at < 20_000 ? 120 : (at * 7 + (at >> 9)) % 256));
  const wait = `for i in $(seq 900); do [ -e ${gate} ] && break; sleep 0.02; done`;
  const child = await start(sh(`stty raw -echo; echo up; ${wait}; head -c ${MIB} >${file}`), { terminal });
  await child.waitForOutput("up");
  const writing = child.write(input);
  await run(sh(`sleep 0.1; touch ${gate}`));
  await writing;
  await child.wait();
  assert.ok(input.equals(fs.readFileSync(file)));
});

test("a write that nobody reads is rejected when the run ends", async () => {
  for (const line of ["x", "x\n"]) {
    const child = await start(sh(`stty raw; echo up; exec ${nap()}`), { terminal });
    await child.waitForOutput("up");
    const writing = child.write(line.repeat(MIB));
    assertHas(await child.stop(), { status: "stopped" });
    await assert.rejects(writing, /closed/);
  }
});

test("the passphrase of ssh-keygen and Python's getpass are seen as passwords, and are not echoed", async () => {
  const key = newPath("key");
  await using keygen = await start(["ssh-keygen", "-q", "-t", "ed25519", "-f", key], { terminal });
  for (const question of [/Enter passphrase.*: $/, /again: $/]) {
    await keygen.waitForOutput(question);
    assert.equal(keygen.detectPrompt().type, "password");
    await keygen.write("open sesame\n");
  }
  assert.doesNotMatch((await keygen.wait()).stdout, /sesame/);
  await run(["ssh-keygen", "-y", "-P", "open sesame", "-f", key]);

  const python = await start(["python3", "-c", "import getpass; getpass.getpass()"], { terminal });
  await python.waitForOutput("Password: ");
  assert.equal(python.detectPrompt().type, "password");
  const { prompt, stall } = await python.stop();
  assert.deepEqual([prompt.type, stall.code], ["password", "needs-password"]);
});

test("a confirmation on a terminal is answered once", async () => {
  const child = await start(sh("printf 'Proceed? [Y/n] '; read answer; echo \"got $answer\"; read rest"), { terminal });
  await child.waitForOutput("Proceed?");
  assert.equal((await child.respondToPrompt({ allow: true })).type, "confirm");
  await child.waitForOutput("got y");
  assert.equal(child.detectPrompt(), null);
  await child.stop();
});

test("the code for macOS compiles, and a system with unknown numbers has none", async () => {
  const darwin = ioctlsOf("darwin", "arm64");
  for (const code of [takeTerminal({ columns: 80, rows: 24 }, darwin), printState(darwin, false)]) {
    // Even a check would run a BEGIN block.
    assert.match((await run(["perl", "-c", "-e", code.replace("BEGIN", "")])).stderr, /syntax OK/);
  }
  assert.deepEqual([ioctlsOf("linux", "ppc64"), ioctlsOf("freebsd", "x64")], [null, null]);
});
