import assert from "node:assert/strict";
import http from "node:http";
import { createRunner, detectPrompt, nonInteractiveEnv, plainText, run, start } from "../../../mod.ts";
import { gatedClock } from "../../support/clocks.ts";
import { timedOutWhen } from "../../support/fakes.ts";
import { exists, folder, read } from "../../support/files.ts";
import { assertHas, failure, isAlive, nap, sh, until } from "../../support/processes.ts";
import { test } from "../../support/test.ts";

/** Each with its type, and whether it is safe to answer. */
const PROMPTS = {
  "Password: ": ["password", false],
  "[sudo] password for sam: ": ["password", false],
  "sam@example.test's password: ": ["password", false],
  "Enter passphrase for key '/home/sam/.ssh/id_ed25519': ": ["password", false],
  "Enter same passphrase again: ": ["password", false],
  "Enter PEM pass phrase:": ["password", false],
  "Password for 'https://sam@example.test': ": ["password", false],
  "Username for 'https://example.test': ": ["password", false],
  "\x1b[32m?\x1b[39m \x1b[1mVault password:\x1b[22m ": ["password", false],
  "password: (hunter2) ": ["password", false],
  "Do you want to continue? [Y/n] ": ["confirm", true],
  "log line\nProceed (y/n)? ": ["confirm", true],
  "Need to install the following packages:\n  x@1.0.0\nOk to proceed? (y) ": ["confirm", true],
  "Is this OK? (yes) ": ["confirm", true],
  "license: (ISC) ": ["confirm", true],
  "\x1b[1mContinue?\x1b[0m [y/N] ": ["confirm", false],
  "Reset your password? [y/N]\r\n": ["confirm", false],
  "rm: remove regular file 'a'? ": ["confirm", false],
  "Are you sure you want to continue connecting (yes/no/[fingerprint])? ": ["confirm", false],
  "Overwrite (y/n)? ": ["overwrite", false],
  "cp: overwrite 'b'? ": ["overwrite", false],
  "gzip: a.gz already exists; do you wish to overwrite (y or n)? ": ["overwrite", false],
  "replace a.txt? [y]es, [n]o, [A]ll, [N]one, [r]ename: ": ["overwrite", false],
  "Do you accept the license terms? [yes|no]\n>>> ": ["license", false],
  "End of the Licence Agreement\nAccept? (Y/n): ": ["license", false],
  "Stage this hunk [y/n/a/d/K/j/J/?]? ": ["choice", false],
  "Continue [Y/n]\n": ["confirm", false],
  "Press <enter> to keep the current choice[*], or type selection number: ": ["choice", false],
  "Proceed ([y]/n)? ": ["confirm", true],
  "Remove all (y/[n])? ": ["confirm", false],
  "AWS Access Key ID [None]: ": ["password", false],
  "Token: ": ["password", false],
  "Username (leave blank to use 'root'): ": ["text", false],
  "What now> ": ["text", false],
  "Enter a value: ": ["text", false],
  "? Vault [input is masked]": ["password", false],
  "? Name\n> Please give one": ["text", false],
  "version: (1.0.0)": ["confirm", true],
  "Press any key to continue . . . ": ["press-key", true],
  "Press ENTER to continue\n": ["press-key", true],
};
const LOGS = [
  "",
  "Password changed successfully\n",
  "password:\n",
  "Checking password:",
  "Invalid password:",
  "Error: wrong password for user sam",
  "db.password: ****",
  "Password: \nLogged in\n",
  "Continue? [y/N] y\nDone\n",
  "Continue? [y/N] y",
  "  ➜  press h + enter to show help\n",
  "Press CTRL+C to quit\n",
  "Downloading (45%): ",
  "What is new in this release?",
  "error: (null)",
  "error: (no such file) ",
  "owner: (unset)",
  "Usage: tool [y/n]\n",
  "  --force   Ask before writing? [y/n]\n",
  "1 .M N... 100644 a.ts\n? untracked.ts\n",
  "? Colour\n❯ Red\n  Blue\n✔ Colour Red\n",
  "◆  Done\n│\n└  Thanks\nbuilding\n",
  "│\n◆  Installed\n│\n└  You are all set\n\n",
];

test("prompts are told from logs, through colour codes and on an unfinished line", () => {
  for (const [text, expected] of Object.entries(PROMPTS)) {
    const prompt = detectPrompt(text);
    assert.deepEqual([prompt?.type, prompt?.safeToRespond], expected, text);
    assert.ok(plainText(text).includes(prompt.text));
  }
  for (const text of LOGS) assert.equal(detectPrompt(text), null, text);
});

test("looking is bounded on any output", () => {
  for (const piece of ["password ", "(", "[y/", " ", "\x1b[", "\x1b]", "\r", "enter ", "a"]) {
    assert.equal(detectPrompt(piece.repeat(2e6)), null);
    assert.equal(detectPrompt(`${piece.repeat(2e6)}\n\nContinue? [y/n]`).type, "confirm");
  }
});

const asked = (child) => until(() => child.detectPrompt());

test("nothing is answered without allow, a prompt is answered once, and a default of No needs an answer", async () => {
  await using child = await start(
    sh("printf 'Go on? [Y/n] '; read a; printf 'Continue? [y/N] ' >&2; read b; read c; echo $a$b$c"),
  );
  await asked(child);
  for (const options of [undefined, {}, { allow: false }]) {
    await assert.rejects(child.respondToPrompt(options), /allow: true/);
  }
  const answers = await Promise.all([child.respondToPrompt({ allow: true }), child.respondToPrompt({ allow: true })]);
  assert.deepEqual(answers.map((prompt) => prompt?.text ?? null), ["Go on? [Y/n]", null]);
  assert.equal((await asked(child)).text, "Continue? [y/N]");
  await assert.rejects(child.respondToPrompt({ allow: true }), /explicit answer/);
  await assert.rejects(child.respondToPrompt({ allow: true, answer: "y\ny" }), /one line/);
  await child.respondToPrompt({ allow: true, answer: "n" });
  assert.equal(await child.respondToPrompt({ allow: true }), null);
  await child.write("!\n");
  assert.match((await child.wait()).stdout, /yn!\n$/);
});

test("rm -i", async () => {
  const cwd = folder({ doomed: "x" });
  await using child = await start("rm -i doomed", { cwd, env: { LC_ALL: "C" } });
  assertHas(await asked(child), { type: "confirm", safeToRespond: false });
  await child.respondToPrompt({ allow: true, answer: "y" });
  await child.wait();
  assert.equal(exists(`${cwd}/doomed`), false);
});

test("npm init", async () => {
  const cwd = folder();
  await using child = await start("npm init", { cwd, env: { npm_config_yes: "false" } });
  let cursor = child.read().cursor;
  const seen = [];
  while (!seen.at(-1)?.startsWith("Is this OK?")) {
    const reading = await until(() => /(: |\) )$/.test(child.read(cursor).stdout) && child.read(cursor));
    cursor = reading.cursor;
    const prompt = await child.respondToPrompt({ allow: true });
    if (prompt) seen.push(prompt.text);
    else await child.write("\n");
  }
  await child.closeStdin();
  await child.wait();
  assert.match(seen[0], /^package name: \(/);
  assert.equal(JSON.parse(read(`${cwd}/package.json`)).version, "1.0.0");
});

test("ssh-keygen: its overwrite question needs an answer, and its passphrase gets none", async () => {
  const cwd = folder({ key: "old" });
  const child = await start("ssh-keygen -t ed25519 -f key", { cwd, env: { SSH_ASKPASS_REQUIRE: "never" } });
  assert.equal((await asked(child)).type, "overwrite");
  await assert.rejects(child.respondToPrompt({ allow: true }), /explicit answer/);
  await child.respondToPrompt({ allow: true, answer: "y" });
  assert.equal((await asked(child)).type, "password");
  await assert.rejects(child.respondToPrompt({ allow: true, answer: "x" }), /never answers a password/);
  assert.equal((await child.stop()).stall.code, "needs-password");
  assert.deepEqual([isAlive(child.pid), read(`${cwd}/key`)], [false, "old"]);
});

test("git, asked for credentials by a loopback server", async () => {
  const server = http.createServer((_, response) =>
    response.writeHead(401, { "WWW-Authenticate": 'Basic realm="x"' }).end()
  );
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const git = ["git", "ls-remote", `http://127.0.0.1:${server.address().port}/repo.git`];
  const options = { inheritEnv: ["PATH"], env: { GIT_CONFIG_NOSYSTEM: "1" }, cwd: folder() };
  try {
    for (const env of [{}, nonInteractiveEnv]) {
      const error = await failure(run(git, { ...options, env: { ...options.env, ...env } }));
      assert.equal(error.result.stall.code, "needs-password");
      assert.match(error.message, /waiting for a password or other credentials/);
    }
    // Given a terminal of its own, git really asks.
    await using child = await start(["python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])", ...git], options);
    assert.match((await asked(child)).text, /^Username for/);
    await child.write("sam\n");
    assert.match((await asked(child)).text, /^Password for/);
  } finally {
    server.close();
  }
});

test("a timeout's error says what the command was waiting for, whatever it says on being stopped", async () => {
  const clock = gatedClock();
  const script = `trap 'echo; echo Cancelled; exit 1' TERM; printf 'Continue? [y/N] '; ${nap()} & wait`;
  const child = await createRunner({ clock }).start(sh(script), { timeout: 10, killDelay: 200 });
  await asked(child);
  clock.open();
  const { message, result } = await failure(child.wait());
  assert.deepEqual([result.prompt.type, result.stall.code], ["confirm", "needs-confirmation"]);
  assert.match(message, /waiting for a confirmation.*\nprompt: Continue\? \[y\/N\]/);
});

test("stalls without a prompt are named, but only for a run that did not end well", async () => {
  const stalls = {
    "Waiting for cache lock: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7": "package-lock",
    "    Blocking waiting for file lock on package cache": "package-lock",
    "Vim: Warning: Output is not to a terminal": "editor-or-pager",
    "hint: Waiting for your editor to close the file... ": "editor-or-pager",
    "sudo: a terminal is required to read the password": "needs-password",
    "the input device is not a TTY": "needs-terminal",
    "Could not get lock\n1\n2\n3\n4\n5\n6": undefined,
    "compiling": undefined,
  };
  for (const [text, code] of Object.entries(stalls)) {
    let wasRead = false;
    const options = { onStderr: () => wasRead = true };
    const result = await timedOutWhen(() => until(() => wasRead), sh(`echo "$1" >&2; ${nap()}`, text), options);
    assert.equal(result.stall?.code, code, text);
  }
  assertHas(await run(["printf", "Password: "]), { prompt: null, stall: null });
});
