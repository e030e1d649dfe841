import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { LineSplitter } from "../../../mod.ts";
import { decode } from "../../../src/core/output/characters.ts";
import { LineDecoder } from "../../../src/core/output/lines/line-decoder.ts";
import { Masker } from "../../../src/core/output/secrets/masker.ts";
import { OutputStore } from "../../../src/core/output/store.ts";
import { encode, ENCODED, forAll } from "../../support/random.ts";
import { isOldBun, test } from "../../support/test.ts";

// The TextDecoder of Bun 1.3 breaks a double-byte character, or a byte order mark, that is split between chunks.
const ENCODINGS = Object.keys(ENCODED).filter((name) => !isOldBun || !/gb|jis/.test(name));

function sample(random, most, encodings = ENCODINGS) {
  const encoding = random.pick(encodings);
  const text = random.text(most, Object.keys(ENCODED[encoding]));
  return { encoding, text, bytes: encode(text, encoding) };
}

function all(batch) {
  const lines = [];
  while (!batch.isEmpty) lines.push(batch.take());
  return lines;
}

function linesOf(text, splitOnCR) {
  const lines = text.split(splitOnCR ? /\r\n|\r|\n/ : /\r?\n/);
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines;
}

test("property: lines are the same for any chunking, in any encoding, up to the same too-long line", () =>
  forAll(4000, (random) => {
    const { encoding, text, bytes } = sample(random, 30);
    const rules = { encoding, splitOnCR: random.int(2) === 0, lineLimit: random.pick([Infinity, random.int(16)]) };
    const decoder = new LineDecoder(rules);
    const lines = [
      ...random.chunks(bytes, random.pick([1, 5, 50])).flatMap((chunk) => all(decoder.write(chunk))),
      ...all(decoder.end()),
    ];
    const expected = linesOf(text, rules.splitOnCR);
    const tooLong = expected.findIndex((line) => Buffer.byteLength(line) > rules.lineLimit);
    assert.deepEqual([lines, decoder.overflowed], tooLong < 0 ? [expected, false] : [expected.slice(0, tooLong), true]);
  }));

test("property: broken bytes give the same lines for any chunking", () =>
  forAll(2000, (random) => {
    const bytes = Uint8Array.from(
      random.list(20, () => random.pick([10, 97, 0x80, 0xbf, 0xc3, 0xe2, 0xed, 0xef, 0xbb, 0xf0, 0xff])),
    );
    const decoder = new LineDecoder({ encoding: "utf-8", splitOnCR: false, lineLimit: Infinity });
    const lines = [...random.chunks(bytes).flatMap((chunk) => all(decoder.write(chunk))), ...all(decoder.end())];
    assert.deepEqual(lines, linesOf(new TextDecoder().decode(bytes), false));
  }));

test("property: a store keeps the right bytes, within its limit, from any offset", () =>
  forAll(3000, (random) => {
    const bytes = Uint8Array.from(random.list(80, (index) => index));
    const [limit, overflow] = [random.int(40), random.pick(["head", "tail", "ends"])];
    const store = new OutputStore(limit, overflow, "bytes");
    for (const chunk of random.chunks(bytes, random.pick([3, 60]))) store.add(chunk);
    const tailSize = { head: 0, tail: limit, ends: limit >> 1 }[overflow];
    const offset = random.pick([0, random.int(bytes.length + 1)]);
    const expected = [...bytes].filter((index) =>
      index >= offset && (index < limit - tailSize || index >= bytes.length - tailSize)
    );
    const { head, tail, dropped } = store.since(offset);
    assert.deepEqual([[...head, ...tail], dropped], [expected, bytes.length - offset - expected.length]);
  }));

test("property: a store cuts between characters", () =>
  forAll(3000, (random) => {
    const { encoding, text, bytes } = sample(random, 40);
    // A double-byte encoding's tail can be aligned only at a line break or the like, so the sample ends in one.
    const ending = encode("\n", encoding);
    const store = new OutputStore(4 + random.int(30), random.pick(["head", "tail", "ends"]), encoding);
    for (const chunk of [...random.chunks(bytes), ending]) store.add(chunk);
    const { head, tail, dropped } = store.since(0);
    assert.ok(`${text}\n`.startsWith(decode(head, encoding, true)));
    assert.ok(`${text}\n`.endsWith(decode(tail, encoding, false)));
    assert.equal(head.length + dropped + tail.length, bytes.length + ending.length);
  }));

test("property: LineSplitter's fragments fit, join up, and do not depend on the chunking", () =>
  forAll(2000, (random) => {
    const { encoding, text, bytes } = sample(random, 40);
    const options = { encoding, limit: 4 + random.int(8), splitOnCR: random.int(2) === 0 };
    const split = (chunks) => {
      const splitter = new LineSplitter(options);
      return [...chunks.flatMap((chunk) => splitter.push(chunk)), ...splitter.end()];
    };
    const records = split(random.chunks(bytes));
    assert.deepEqual(records, split([bytes]));
    assert.ok(records.every((record) => Buffer.byteLength(record.text) <= options.limit));
    const joined = records.map((record) => record.text + (record.complete ? "\0" : "")).join("");
    assert.deepEqual(joined.split("\0").slice(0, -1), linesOf(text, options.splitOnCR));
  }));

test("LineSplitter dates a line by the chunk in which it began", () => {
  const splitter = new LineSplitter();
  const records = [["a", 1], ["b\nc\n", 2], ["d", 3]].flatMap(([text, timeMs]) =>
    splitter.push(Buffer.from(text), timeMs)
  );
  assert.deepEqual([...records, ...splitter.end()].map(({ text, timeMs }) => text + timeMs), ["ab1", "c2", "d3"]);
});

test("property: secrets are masked for any chunking, overlapping ones too, and nothing else is held back", () =>
  forAll(4000, (random) => {
    const letters = ["a", "b", "c"];
    const secrets = [
      random.pick(letters) + random.text(4, letters),
      ...random.list(2, () => `a${random.text(3, letters)}`),
    ];
    const text = random.text(30, [...letters, "-"]);
    const masked = (whole) => {
      const isCovered = (at) =>
        secrets.some((secret) => [...secret].some((_, back) => at >= back && whole.startsWith(secret, at - back)));
      return [...whole].map((letter, at) => !isCovered(at) ? letter : at > 0 && isCovered(at - 1) ? "" : "***").join(
        "",
      );
    };
    const masker = new Masker(secrets, "utf-8");
    let [seen, output] = ["", ""];
    for (const chunk of random.chunks(text)) {
      seen += chunk;
      output += Buffer.from(masker.write(Buffer.from(chunk)));
      const mayBegin = secrets.some((secret) =>
        [...secret].some((_, size) => size > 0 && seen.endsWith(secret.slice(0, size)))
      );
      if (!mayBegin) assert.equal(output, masked(seen));
    }
    assert.equal(output + Buffer.from(masker.end()), masked(text));
  }));

test("secrets are masked in the child's encoding", () => {
  for (const [encoding, characters] of Object.entries(ENCODED)) {
    const secret = `a${Object.keys(characters)[1]}a`;
    const masker = new Masker([secret], encoding);
    const output = Buffer.concat([masker.write(encode(`\n${secret}\n`, encoding)), masker.end()]);
    assert.equal(decode(output, encoding, true), "\n***\n", encoding);
  }
});
