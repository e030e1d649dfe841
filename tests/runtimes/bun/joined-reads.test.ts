import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { joinReads } from "../../../src/runtimes/bun/joined-reads.ts";
import { test } from "../../support/test.ts";

const KIB = 1024;
const bytes = (count, value) => new Uint8Array(count).fill(value);

/** Gives each outcome in turn, and spoils the last chunk as Bun's reader does. */
function readOf(outcomes) {
  let last;
  return joinReads(async () => {
    last?.fill(0);
    return last = await outcomes.shift();
  });
}

test("a flood's chunks are joined up to 64 KiB, whole and in order", async () => {
  const sizes = [10, ...Array(20).fill(4 * KIB), 100 * KIB, 2 * KIB, 1];
  const chunks = sizes.map((size, index) => bytes(size, index + 1));
  const [whole, read, joined] = [Buffer.concat(chunks), readOf(chunks), []];
  for (let chunk; (chunk = await read());) joined.push(Buffer.from(chunk));
  assert.deepEqual(joined.map(({ length }) => length), [10, 64 * KIB, 16 * KIB, 100 * KIB, 2 * KIB + 1]);
  assert.ok(Buffer.concat(joined).equals(whole));
});

test("a chunk that nothing follows is passed on, and the read that was waiting is not lost", async () => {
  let arrive;
  const read = readOf([bytes(4 * KIB, 1), new Promise((resolve) => arrive = resolve)]);
  assert.deepEqual(await read(), bytes(4 * KIB, 1));
  arrive(bytes(3, 2));
  assert.deepEqual(await read(), bytes(3, 2));
  assert.equal(await read(), undefined);
});

test("an error comes after the chunks before it", async () => {
  const read = readOf([bytes(4 * KIB, 1), { then: (_, reject) => reject(new Error("EIO")) }]);
  assert.deepEqual(await read(), bytes(4 * KIB, 1));
  await assert.rejects(read(), /EIO/);
});
