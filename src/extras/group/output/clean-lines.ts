import { isUtf8 } from "node:buffer";
import { decode } from "../../../core/output/characters.ts";
import { Style } from "./style.ts";

const TAB = 9;
const LF = 10;
const ESC = 27;
const SPACE = 32;
const ZERO = 48;
const SEMICOLON = 59;
const BRACKET = 91;
const LETTER_M = 109;
const DEL = 127;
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

/**
 * How many of the UTF-8 bytes are whole lines that a `LineComposer` at rest would leave as they are: they have no
 * control characters, and they end their own colours. Such lines are most of any output, and need no decoding.
 */
export function cleanLength(bytes: Uint8Array, keepsColours: boolean): number {
  if (nodes > MOST_NODES) [root, nodes] = [{ next: [], endsPlain: true }, 0];
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let end = 0;
  let node = root;
  let hidden = 0;
  for (let at = 0; at < bytes.length; at++) {
    at = skipText(view, at, bytes.length);
    const byte = bytes[at] as number;
    if (byte >= SPACE) {
      if (byte === DEL || (byte === C1_LEAD && (bytes[at + 1] ?? 0) < AFTER_C1)) break;
    } else if (byte === LF) {
      const isOnlyColours = hidden > 0 && hidden === at - end;
      if (isOnlyColours || !(node.endsPlain ??= endsPlain(bytes.subarray(end, at)))) break;
      end = at + 1;
      node = root;
      hidden = 0;
    } else if (byte === ESC && keepsColours && bytes[at + 1] === BRACKET) {
      const start = at;
      for (at += 2; isParameter(bytes[at] ?? 0); at++) node = childOf(node, (bytes[at] as number) - ZERO);
      if (bytes[at] !== LETTER_M) break;
      node = childOf(node, SEMICOLON - ZERO + 1);
      hidden += at + 1 - start;
    } else if (byte !== TAB) break;
  }
  return isUtf8(bytes.subarray(0, end)) ? end : 0;
}

/** Skips four bytes at a time while none of them is below SPACE, or is DEL or `C1_LEAD`. It leaves the last byte. */
function skipText(view: DataView, at: number, length: number): number {
  for (; at + 4 < length; at += 4) {
    const word = view.getInt32(at, true);
    const del = word ^ 0x7f7f7f7f;
    const lead = word ^ 0xc2c2c2c2;
    // A byte gains its top bit by a subtraction only if it is less than what is subtracted.
    const gained = (word - 0x20202020) & ~word | (del - 0x01010101) & ~del | (lead - 0x01010101) & ~lead;
    if ((gained & 0x80808080) !== 0) break;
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
