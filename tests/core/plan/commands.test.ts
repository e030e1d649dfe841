import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { cmd, run, shellQuote, shellSplit, text } from "../../../mod.ts";
import { fillTemplate, splitCommand } from "../../../src/core/plan/command.ts";
import { forAll, HOSTILE } from "../../support/random.ts";
import { test } from "../../support/test.ts";

test("a string is split by POSIX quoting", () => {
  const cases = {
    "git  log\t-1": ["git", "log", "-1"],
    [`a 'b c' "d e" f\\ g`]: ["a", "b c", "d e", "f g"],
    [`a '' ""`]: ["a", "", ""],
    [`a "x\\"y\\\\z\\n\\$" '\\'`]: ["a", 'x"y\\z\\n$', "\\"],
    "a b=c d#e f~ {} HEAD@{1}..HEAD@{0} !": ["a", "b=c", "d#e", "f~", "{}", "HEAD@{1}..HEAD@{0}", "!"],
    "a '$x|*' \\* \"{a,b}\" '~'": ["a", "$x|*", "*", "{a,b}", "~"],
    "a \\\n b \\\r\n c": ["a", "b", "c"],
    "\n  a b\r\n": ["a", "b"],
    "a b\\ ": ["a", "b "],
    "a 'line\nbreak'": ["a", "line\nbreak"],
  };
  for (const [line, argv] of Object.entries(cases)) assert.deepEqual(shellSplit(line), argv, line);
});

test("whatever a shell would act on is refused, with a way out", () => {
  const lines = [
    "a | b",
    "a && b",
    "a; b",
    "a > f",
    "a <f",
    "a &",
    "(a)",
    "a\nb",
    "a $x",
    'a "$x"',
    "a `b`",
    "a *.ts",
    "a ?",
  ];
  for (const line of [...lines, "a [ab]", "a {b,c}", "a x{1..3}", "a ~/x", "a #b", "A=1 b"]) {
    assert.throws(() => shellSplit(line), { name: "TypeError", message: /shell: true/ }, line);
  }
  assert.throws(() => shellSplit("a 'b"), /open quote/);
  assert.throws(() => shellSplit("a b\\"), /backslash/);
});

test("on Windows a backslash is literal", () => {
  assert.deepEqual(splitCommand('C:\\bin\\a.exe "C:\\My Files\\" b\\', true), [
    "C:\\bin\\a.exe",
    "C:\\My Files\\",
    "b\\",
  ]);
});

test("cmd makes a value one argument, a part of one, or several", () => {
  assert.deepEqual(cmd`a ${"b c"} --n=${3} ${["d", "e f"]} ${[]} ${""}`, ["a", "b c", "--n=3", "d", "e f", ""]);
  assert.deepEqual(cmd`a "x ${"$y"}" ${pathToFileURL("/tmp/a b")}`, ["a", "x $y", "/tmp/a b"]);
  assert.deepEqual(
    cmd`
    a
      b\ c`,
    ["a", "b c"],
  );
  assert.deepEqual(cmd`${["a", "b"]}`, ["a", "b"]);
});

test("a backslash that would vanish before a letter or digit is refused, with what to write", () => {
  assert.throws(() => cmd`git log --format=%h\t%s`, {
    name: "TypeError",
    message: /has \\t outside.*write '\\t'.*\$\{"\\t"\}/,
  });
  assert.throws(() => cmd`echo caf\u00e9`, /has \\u outside quotes/);
  assert.throws(() => shellSplit("sed s/a/\\1/"), /has \\1 outside quotes/);
  assert.deepEqual(cmd`grep '\d+' "\d" \\d a\ b ${"\t"}`, ["grep", "\\d+", "\\d", "\\d", "a b", "\t"]);
});

test("in a template, an escaped backquote and ${ are those characters, in any quotes and on Windows too", () => {
  for (const windows of [false, true]) {
    const tag = (parts, ...values) => fillTemplate(parts, values, windows);
    assert.deepEqual(tag`a \` '\`' "\`" \${b,c} '\${x}' "\${y}"`, ["a", "`", "`", "`", "${b,c}", "${x}", "${y}"]);
    assert.deepEqual(tag`a '\\\`' '\$'`, ["a", "\\\\`", "\\$"]);
    if (windows) assert.deepEqual(tag`C:\tools\new\1.exe`, ["C:\\tools\\new\\1.exe"]);
  }
});

test("an argv takes numbers and file URLs, and env numbers", async () => {
  const argv = ["sh", "-c", 'echo "$0 $1 $N"', 1.5, pathToFileURL("/tmp/a b")];
  assert.equal(await text(argv, { env: { N: 0 } }), "1.5 /tmp/a b 0");
  assert.equal(shellQuote(argv.slice(3)), "1.5 '/tmp/a b'");
  assert.equal(await text([pathToFileURL("/bin/echo"), "a"]), "a");
});

test("cmd refuses a value that has no one meaning as text", () => {
  for (const value of [false, undefined, null, NaN, {}, Promise.resolve("a"), new URL("http://localhost/"), [["a"]]]) {
    assert.throws(() => cmd`a ${value}`, { name: "TypeError", message: /Value 1 of cmd/ });
  }
  assert.throws(() => cmd`a -${["b"]}`, /stand alone/);
  assert.throws(() => cmd`a ${["b"]}${"c"}`, /stand alone/);
  assert.throws(() => cmd`a "${["b"]} "`, /stand alone/);
  assert.throws(() => cmd`a | ${"b"}`, /shell: true/);
  assert.throws(() => cmd("a b"), /template tag/);
});

test("property: values pass through cmd untouched, and shellSplit undoes shellQuote", () =>
  forAll(500, (random) => {
    const [one, two] = [random.text(8, HOSTILE), random.text(8, HOSTILE)];
    const many = random.list(3, () => random.text(8, HOSTILE));
    assert.deepEqual(cmd`${one} -x${two}'y' ${many}`, [one, `-x${two}y`, ...many]);
    assert.deepEqual(shellSplit(shellQuote([one, two, ...many])), [one, two, ...many]);
  }));

test("property: a line that we accept is split as a real sh splits it", async () => {
  const accepted = [];
  await forAll(3000, (random) => {
    const line = `x ${random.text(10, [...HOSTILE, "a", "b", " ", "'", '"'].filter((piece) => piece !== "\r"))} y`;
    try {
      accepted.push({ line, argv: shellSplit(line) });
    } catch (error) {
      assert.equal(error.name, "TypeError");
    }
  });
  assert.ok(accepted.length > 300);
  const script = accepted.map(({ line }) => `printf '%s\\0' ${line}; printf '\\1'`).join("\n");
  const answers = (await text("sh", { input: script })).split("\0\x01");
  accepted.forEach(({ line, argv }, index) => assert.deepEqual(answers[index].split("\0"), argv, JSON.stringify(line)));
});

test("property: a real sh reads shellQuote's output as the same words", () =>
  forAll(20, async (random) => {
    const words = Array.from({ length: 30 }, () => random.text(10, HOSTILE));
    const { stdout } = await run(`${shellQuote(["printf", "%s\\0", ...words])} ${shellQuote(words[0])}`, {
      shell: true,
    });
    assert.deepEqual(stdout.split("\0").slice(0, -1), [...words, words[0]]);
  }));
