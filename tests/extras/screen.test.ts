import assert from "node:assert/strict";
import { start } from "../../mod.ts";
import { screenOf } from "../../screen.ts";
import { folder, newPath, read, ROOT } from "../support/files.ts";
import { binary } from "../support/hosts.ts";
import { assertHas, failure, nap, sh } from "../support/processes.ts";
import { test } from "../support/test.ts";

const env = { HISTFILE: "", LESSHISTFILE: "-", HOME: folder(), PS1: "prompt> ", LANG: "C.UTF-8" };

async function open(command, options = {}) {
  const child = await start(command, { terminal: true, env, timeout: "60s", ...options });
  return [child, screenOf(child)];
}

test("the python3 REPL is driven by what is on the screen", async () => {
  const [python, screen] = await open("python3 -q");
  await screen.waitFor(">>> ");
  await python.write("6 * 7\r");
  await screen.waitFor("42\n>>> ");
  assert.equal(await screen.text(), ">>> 6 * 7\n42\n>>>");
  assert.deepEqual([screen.cursor, screen.isFullScreen], [{ column: 4, row: 2 }, false]);
  await python.write("\x04");
  assertHas(await python.wait(), { ok: true });
});

test("in bash -i, Ctrl-C ends sleep and not the shell", async () => {
  const sleeper = nap();
  const [bash, screen] = await open("bash --norc -i", { check: false });
  await screen.waitFor("prompt>");
  await bash.write(`${sleeper}\r`);
  await sleeper.started();
  await bash.write("\x03");
  await screen.waitFor(/\^C\s+prompt>/);
  sleeper.assertGone();
  await bash.write("echo status $?; exit 7\r");
  await screen.waitFor("status 130");
  assertHas(await bash.wait(), { exitCode: 7 });
});

test("less pages, searches and follows a resize", async () => {
  const cwd = folder({ long: Array.from({ length: 500 }, (_, index) => `line ${index + 1}\n`).join("") });
  const [less, screen] = await open("less long", { cwd, terminal: { rows: 5 } });
  await screen.waitFor(/line 4\nlong/);
  assert.deepEqual([await screen.text(), screen.isFullScreen], ["line 1\nline 2\nline 3\nline 4\nlong", true]);
  await less.write("/line 300\r");
  await screen.waitFor(/^line 300\n(.*\n){3}:$/);
  await less.resize({ columns: 40, rows: 10 });
  await screen.waitFor(/^line 300\n(.*\n){8}:$/);
  await less.write("q");
  await less.wait();
  assert.deepEqual([await screen.text(), screen.isFullScreen], ["", false]);
});

test("vi edits and saves a file", async () => {
  const cwd = folder({ notes: "first\nsecond\n" });
  const [vi, screen] = await open("vi -u NONE -N -n -i NONE notes", { cwd });
  await screen.waitFor(/^first\nsecond\n~/);
  await vi.write("jcwzweite 語");
  await screen.waitFor("zweite 語");
  assert.deepEqual(screen.cursor, { column: 9, row: 1 });
  await vi.write("\x1b:wq\r");
  await vi.wait();
  assert.equal(read(`${cwd}/notes`), "first\nzweite 語\n");
});

test("an inquirer menu is walked with the arrow keys", async () => {
  const menu = `const { default: inquirer } = await import("inquirer");
    const { pet } = await inquirer.prompt({ type: "select", name: "pet", message: "Which pet?", choices: ["cat", "dog", "eel"] });
    console.log("took " + pet);`;
  const [child, screen] = await open([binary("node"), "--input-type=module", "-e", menu], { cwd: ROOT });
  await screen.waitFor(/❯ cat\n {2}dog\n {2}eel/);
  await child.write("\x1b[B");
  await screen.waitFor(/ {2}cat\n❯ dog/);
  assert.equal(child.detectPrompt().type, "choice");
  await child.write("\r");
  await screen.waitFor("took dog");
  await child.wait();
});

test("the screen answers a program's queries once, however many ask for it", async () => {
  const answers = newPath();
  const script =
    `stty raw -echo; printf 'ab\\033[6n\\033]11;?\\007'; head -c 31 >${answers}; echo asked; head -c 1 >>${answers}`;
  const [child, screen] = await open(sh(script));
  assert.equal(screenOf(child), screen);
  await screen.waitFor("asked");
  await child.write("!");
  await child.wait();
  assert.equal(read(answers), "\x1b[1;3R\x1b]11;rgb:0000/0000/0000\x1b\\!");
});

test("a screen that comes late has what was shown, and answers only a query that is still open", async () => {
  const answers = newPath();
  const script = `stty raw -echo; printf '\\033[6n%70s\\r\\nask\\033[6n' old; head -c 6 >${answers}`;
  const child = await start(sh(script), { terminal: true });
  await child.waitForOutput("ask");
  const screen = screenOf(child);
  assert.match((await child.wait()).stdout, /old/);
  assert.equal(read(answers), "\x1b[2;4R");
  assert.match(await screen.text(), /old\nask$/);

  const ended = await start("echo gone", { terminal: true });
  await ended.wait();
  assert.equal((await screenOf(ended).waitFor("gone"))[0], "gone");
});

test("a wait that fails shows the screen, and stops nothing", async () => {
  const [child, screen] = await open(sh("echo one hunter2; printf 'hunt\\033[C\\033[Der2'; read x"), {
    secrets: ["hunter2"],
  });
  await screen.waitFor(/one.*\n\S{3}$|\n\[/);
  const error = await failure(screen.waitFor("absent", { timeout: 20 }));
  assert.equal(error.name, "TimeoutError");
  assert.match(error.message, /^The screen did not show "absent" within 20 ms\nscreen:\n {2}\| one /);
  assert.doesNotMatch(error.message, /hunter2/);
  assert.equal(await failure(screen.waitFor("absent", { signal: AbortSignal.abort("enough") })), "enough");
  assert.equal(child.running, true);
  await child.write("\n");
  await assert.rejects(screen.waitFor("absent"), /The output ended.*\nscreen:\n {2}\| one/);
  await assert.rejects(screen.waitFor(""), /pattern must be/);
  await using piped = await start("cat");
  assert.throws(() => screenOf(piped), /terminal: true/);
  assert.throws(() => screenOf(Promise.resolve(piped)), /what start gives; got a promise/);
});

test("a phrase is found across a wrapped row, and the scrollback is bounded", async () => {
  const [child, screen] = await open(sh("seq 200000; echo a phrase that wraps"), { terminal: { columns: 9, rows: 4 } });
  await screen.waitFor("a phrase that wraps");
  await child.wait();
  assert.equal(await screen.text(), "a phrase\nthat wrap\ns");
  const rows = (await screen.text({ scrollback: true })).split("\n");
  assert.deepEqual([rows.length, rows[0]], [1003, "199001"]);
});

test("huge counts and endless combining marks are cut down to what a screen can show", async () => {
  const script = String
    .raw`print("gone\033[2000000000S\033[Hx\033[999999999Z", end=""); print("a" + "\u0301" * 300000, "\033[2000000000L\nend")`;
  const [child, screen] = await open(["python3", "-c", script]);
  await child.wait();
  assert.equal(await screen.text(), "\nend");
  const [marks, marked] = await open(["python3", "-c", String.raw`print("a" + "\u0301" * 300000, "b\033[3b")`]);
  await marks.wait();
  assert.equal(await marked.text(), `a${"\u0301".repeat(32)} bbbb`);
});
