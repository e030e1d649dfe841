import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import fs from "node:fs";
import { plainText } from "../../../mod.ts";
import { addCleanLines } from "../../../src/extras/group/output/clean-lines.ts";
import { LineComposer } from "../../../src/extras/group/output/line-composer.ts";
import { SGR, Style } from "../../../src/extras/group/output/style.ts";
import { WriteBuffer } from "../../../src/extras/group/output/write-buffer.ts";
import { exists } from "../../support/files.ts";
import { awaiting, newGroup } from "../../support/groups.ts";
import { failure, nap, until } from "../../support/processes.ts";
import { forAll } from "../../support/random.ts";
import { test } from "../../support/test.ts";

const composed = (chunks, keepsColours = true) => {
  const composer = new LineComposer(keepsColours, ["s3cret"]);
  return chunks.map((chunk) => composer.write(chunk)).join("") + composer.end();
};
const escaped = (text) => text.replaceAll("^", "\x1b[");

/** Each character with its colours, however the sequences spell them. */
const looks = (text) => {
  const style = new Style();
  return text.split(SGR).flatMap((piece, index) =>
    index % 2 ? (style.follow(escaped(`^${piece}m`)), []) : [...piece].map((character) => style.opening + character)
  );
};

test("each line sets its own colours and ends them, moves no cursor, and has only its last drawing", () => {
  const cases = {
    "^31mred\nstill red^0m\nplain\n": "^31mred^0m\n^31mstill red^0m\nplain\n",
    "^1;38;5;208ma^22m\nb^39m\nc": "^1;38;5;208ma^22m^0m\n^38;5;208mb^39m\nc\n",
    "^44m^32m^48;2;1;2;3m\nx\n": "\n^48;2;1;2;3;32mx^0m\n",
    "^32m10%\r50%\rdone\r\n": "^32mdone^0m\n",
    "^2J^H^?25lcleared\x1b]0;title\x07\n": "cleared\n",
    "a^2K^1Gb^1000Dc\n": "c\n",
    "s\bs3\b3cret\n": "***\n",
    "a 1\nb 1\n^2Aa 2\nb 2\n^2Aa 3\nb 3\ndone\n": "a 1\nb 1\na 3\nb 3\ndone\n",
    "bar\n^1A^2Klog\nbar\n^1A^2Kend\n": "bar\nlog\nbar\nend\n",
  };
  for (const [input, expected] of Object.entries(cases)) assert.equal(composed([escaped(input)]), escaped(expected));
});

test("the lines are the same however the stream is chunked, and without colours they are the plain text", () =>
  forAll(300, (random) => {
    const pieces = ["a", "bc", " ", "é", "\n", "\n", "\r\n", "\r", "^31m", "^1m", "^0m", "^39m", "^?25l", "^1G"];
    const text = escaped(`${random.text(30, pieces)}\n`);
    const chunks = text.match(new RegExp(`[^]{1,${1 + random.int(5)}}`, "g"));
    assert.deepEqual(looks(composed(chunks)), looks(composed([text])));
    assert.deepEqual([composed(chunks, false), plainText(composed(chunks))], [plainText(text), plainText(text)]);
  }));

test("lines that skip the composer are ones that it would leave as they are", async () => {
  const usual = ["a", "some words ", "\t", "é✓°", "\n", "\n", "^32mgreen^39m", "^1;38;5;208mx^0m"];
  const odd = ["^31m", "^m", "^2K", "\x1b", "\r", "\b", "\x7f", "\x85", "\x9b1m", "\x07", "?"];
  let skipped = 0;
  await forAll(2000, (random) => {
    const text = escaped(random.text(40, [...usual, ...usual, ...usual, odd[random.int(odd.length)]]));
    const bytes = Buffer.from(text).map((byte) => byte === 63 ? 0xff : byte);
    for (const keepsColours of [true, false]) {
      const [composer, copied] = [new LineComposer(keepsColours, []), new WriteBuffer()];
      const clean = bytes.subarray(0, addCleanLines(bytes, Buffer.from("> "), keepsColours, copied));
      const expected = composer.write(clean.toString()).replace(/[^\n]*\n/g, "> $&");
      assert.deepEqual([Buffer.from(copied.take()), composer.isAtRest], [Buffer.from(expected), true]);
      skipped += clean.length;
    }
  });
  assert.ok(skipped > 50_000);
});

test("four floods give whole lines, each behind its name, in order and aligned", async () => {
  await using group = newGroup();
  const names = ["a", "db", "$&", "worker"];
  await Promise.all(names.map((name, n) => group.run(name, `seq -f 'é${n} %.0f' 50000 ${n % 2 ? ">&2" : ""}`)));
  const counts = [0, 0, 0, 0];
  for (const line of group.shown().split("\n").slice(0, -1).filter((each) => each[7] !== "*")) {
    const n = Number(line[10]);
    assert.equal(line, `${names[n].padEnd(6)} | é${n} ${++counts[n]}`);
  }
  assert.deepEqual(counts, [50_000, 50_000, 50_000, 50_000]);
});

test("an unfinished line shows, and a progress bar does not flood the log", async () => {
  await using group = newGroup({ secrets: ["s3cret"] });
  const bar = "for n in $(seq 60); do printf '\\r%s%%' $n; sleep 0.01; done; echo";
  const script = `printf 'Key s3cret? '; ${awaiting("a")}; echo; printf Building; ${
    awaiting("b")
  }; echo ' done'; ${bar}; printf last`;
  const running = group.run("ask", script);
  for (const [pattern, file] of [[/Key/, "a"], [/Building/, "b"]]) {
    await group.sees(pattern);
    fs.writeFileSync(`${group.cwd}/${file}`, "");
  }
  await running;
  const lines = group.linesOf("ask");
  assert.deepEqual([lines.slice(0, 3), lines.slice(-2)], [["Key ***? ", "Building", "Building done"], ["60%", "last"]]);
  assert.ok(lines.length < 12, lines.join());
});

test("a flood is held up by a stalled sink, another member is not, and a stop does not wait for it", async () => {
  let offered = 0;
  const group = newGroup({ output: (text) => new Promise(() => offered += text.length) });
  const flood = await group.start("flood", "head -c 50000000 /dev/zero | tr '\\0' '\\n'; touch flooded");
  await group.start("quiet", `seq 20000; touch said; ${nap()}`);
  await until(() => exists(`${group.cwd}/said`) && flood.process.read().cursor.stdout > 0);
  assert.ok(flood.process.read().cursor.stdout < 2 ** 20 && offered < 100);
  await group.stop();
  assert.equal(exists(`${group.cwd}/flooded`), false);
});

test("a sink that fails stops the group with its error, and output: false shows nothing", async () => {
  const [broken, sleeper] = [new Error("disk full"), nap()];
  const group = newGroup({ output: (text) => text.includes("boom") ? Promise.reject(broken) : undefined });
  assert.equal(await failure(group.run("a", `echo boom; ${sleeper}`)), broken);
  sleeper.assertGone();
  await using silent = newGroup({ output: false });
  assert.equal((await silent.run("a", "echo kept")).stdout, "kept\n");
});

test("a stream that goes elsewhere is not shown, and a web stream is a sink too", async () => {
  let shown = "";
  await using group = newGroup({
    output: new WritableStream({ write: (bytes) => void (shown += new TextDecoder().decode(bytes)) }),
  });
  await group.run("a", "echo out; echo err >&2", { stdout: "ignore" });
  assert.deepEqual(shown.match(/\| .*/g), ["| err"]);
});
