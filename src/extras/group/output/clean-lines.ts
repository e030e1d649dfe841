// Most lines have no control characters and end their own colours. A `LineComposer` at rest would leave those as they
// are, so they are copied as bytes, in one pass, which is several times faster than decoding them.
import { isUtf8 } from "node:buffer";
import { decode } from "../../../core/output/characters.ts";
import { Style } from "./style.ts";
import type { WriteBuffer } from "./write-buffer.ts";

const TAB = 0x09;
const LF = 0x0a;
const ESC = 0x1b;
const SPACE = 0x20;
const ZERO = 0x30;
const SEMICOLON = 0x3b;
const BRACKET = 0x5b;
const LETTER_M = 0x6d;
const DEL = 0x7f;
/** In UTF-8, a C1 control is this byte and then one below `AFTER_C1`. */
const C1_LEAD = 0xc2;
const AFTER_C1 = 0xa0;
const MOST_NODES = 20_000;

/** A trie of the colour sequences that lines have had. Logs repeat a few, so each is followed only once. */
interface Node {
  readonly next: Node[];
  endsPlain: boolean | undefined;
}

let root: Node = { next: [], endsPlain: true };
let nodes = 0;

/** Adds the clean lines at the start of a UTF-8 chunk, each behind the prefix, and says how many bytes they were. */
export function addCleanLines(chunk: Uint8Array, prefix: Uint8Array, keepsColours: boolean, to: WriteBuffer): number {
  const lines = chunk.subarray(0, chunk.lastIndexOf(LF) + 1);
  if (!isUtf8(lines)) return 0;
  if (nodes > MOST_NODES) [root, nodes] = [{ next: [], endsPlain: true }, 0];
  const source = viewOf(lines);
  let target = viewOf(to.reserve(0));
  let size = target.byteLength;
  let start = 0;
  while (start < lines.length) {
    const most = prefix.length + lines.length - start;
    if (to.length + most > size) size = (target = viewOf(to.reserve(most))).byteLength;
    const end = copyLine(lines, source, start, target, to.length + prefix.length - start, keepsColours);
    if (end < 0) break;
    for (let at = 0; at < prefix.length; at++) target.setUint8(to.length + at, prefix[at] as number);
    to.length += prefix.length + end - start;
    start = end;
  }
  return start;
}

/** Copies each byte to its own index plus `shift`. Gives the end of the line, or -1 if it is not clean. */
function copyLine(
  lines: Uint8Array,
  source: DataView,
  start: number,
  target: DataView,
  shift: number,
  keepsColours: boolean,
): number {
  let node = root;
  let hidden = 0;
  for (let at = start;; at++) {
    at = copyText(source, at, lines.length, target, shift);
    const byte = lines[at] as number;
    target.setUint8(at + shift, byte);
    if (byte === LF) {
      const isOnlyColours = hidden > 0 && hidden === at - start;
      return !isOnlyColours && (node.endsPlain ??= endsPlain(lines.subarray(start, at))) ? at + 1 : -1;
    }
    if (byte === ESC && keepsColours && lines[at + 1] === BRACKET) {
      let end = at + 2;
      for (; isParameter(lines[end] as number); end++) node = childOf(node, (lines[end] as number) - ZERO);
      if (lines[end] !== LETTER_M) return -1;
      node = childOf(node, SEMICOLON - ZERO + 1);
      hidden += end + 1 - at;
      while (at < end) target.setUint8(++at + shift, lines[at] as number);
    } else if (byte < SPACE ? byte !== TAB : byte === DEL || (byte === C1_LEAD && (lines[at + 1] ?? 0) < AFTER_C1)) {
      return -1;
    }
  }
}

/** Copies four bytes at a time, up to the first that is below SPACE or is DEL or `C1_LEAD`, or to one of the last few. */
function copyText(source: DataView, at: number, length: number, target: DataView, shift: number): number {
  for (; at + 4 < length; at += 4) {
    const word = source.getInt32(at, true);
    target.setInt32(at + shift, word, true);
    const del = word ^ 0x7f7f7f7f;
    const lead = word ^ 0xc2c2c2c2;
    // The first byte to gain its top bit by a subtraction is less than what is subtracted.
    const gained = ((word - 0x20202020) & ~word | (del - 0x01010101) & ~del | (lead - 0x01010101) & ~lead) & 0x80808080;
    if (gained !== 0) return at + ((31 - Math.clz32(gained & -gained)) >> 3);
  }
  return at;
}

function isParameter(byte: number): boolean {
  return byte >= ZERO && byte <= SEMICOLON;
}

function childOf(node: Node, symbol: number): Node {
  const known = node.next[symbol];
  if (known) return known;
  nodes++;
  return node.next[symbol] = { next: [], endsPlain: undefined };
}

function endsPlain(line: Uint8Array): boolean {
  const style = new Style();
  style.follow(decode(line, "utf-8", false));
  return style.opening === "";
}

function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
