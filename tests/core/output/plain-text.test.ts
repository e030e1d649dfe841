import assert from "node:assert/strict";
import { plainText, text } from "../../../mod.ts";
import { TextRenderer } from "../../../src/core/output/plain-text.ts";
import { folder } from "../../support/files.ts";
import { forAll } from "../../support/random.ts";
import { test } from "../../support/test.ts";

test("plainText removes escapes and collapses redraws", () => {
  const cases = {
    "\x1b[1;31mred\x1b[0m \x1b[38:5:1mtoo\x1b(B": "red too",
    "\x1b]8;;http://localhost/a b\x1b\\link\x1b]8;;\x07": "link",
    "10%\r50%\r100%\r\ndone\r\n": "100%\ndone\n",
    "one\x1b[2K\x1b[1Gtwo\r": "two",
    "bell\x07\ttab\x1b": "bell\ttab",
    "a\0b\x1fc": "a\0b\x1fc",
    "N\bNA\bAM\bME\bE _\bx 😀\b😀": "NAME x 😀",
    "wait |\b/\b-\bdone\b\b": "wait done",
    "top\na 1%\nb 1%\n\x1b[2Aa 50%\nb 9%\n\x1b[2Fa ok\x1b[1Eb ok\n": "top\na ok\nb ok\n",
    "one\ntwo\nthree\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gdone\n": "one\ndone\n",
    "a\nb\nc\n\x1b[3A\x1b[2K\rA\r\x1b[3B": "A\nb\nc\n",
    "a\nb\nc\n\x1b[2A\x1b[J": "a\n",
    "a\nb\n\x1b[2Ax": "x\nb\n",
    "spinning\r\x1b[K": "",
    "abcdef\x1b[3D\x1b[K!": "abc!",
    "kept\n\x1b[2J\x1b[Hnew\x1b[99999999999A": "kept\nnew",
  };
  for (const [text, plain] of Object.entries(cases)) assert.equal(plainText(text), plain);
});

test("a real man page reads as it does with no formatting", async () => {
  const cwd = folder({ "a.1": ".TH A 1\n.SH NAME\n.B bold\nand\n.I underlined\n" });
  const overstruck = await text("man -l a.1", { cwd, env: { MAN_KEEP_FORMATTING: 1, GROFF_NO_SGR: 1 } });
  assert.ok(overstruck.includes("N\bNA\bA"));
  assert.equal(plainText(overstruck), await text("man -l a.1", { cwd }));
});

test("property: a stream gives the same text for any chunking", () =>
  forAll(3000, (random) => {
    const moves = ["A", "2A", "B", "2C", "D", "F", "G", "3G", "J", "K", "2K", "31m"].map((code) => `\x1b[${code}`);
    const output = random.text(40, ["a", "bc", "\n", "\n", "\r", "\b", ...moves]);
    const renderer = new TextRenderer();
    assert.equal(
      random.chunks(output).map((part) => renderer.write(part)).join("") + renderer.end(),
      plainText(output),
    );
  }));

test("a stream holds back a bounded amount", () => {
  for (const piece of ["line\n", "x", "N\bN"]) {
    const renderer = new TextRenderer();
    const given = Array.from({ length: 100 }, () => renderer.write(piece.repeat(10_000))).join("");
    const rest = renderer.end();
    assert.ok(rest.length < 100_000 && given + rest === plainText(piece.repeat(1e6)));
  }
});
