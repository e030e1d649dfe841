/** Runs a property on seeded cases, and names the seed of one that fails. */
export async function forAll(cases, property) {
  for (let seed = 1; seed <= cases; seed++) {
    try {
      await property(random(seed));
    } catch (error) {
      error.message = `seed ${seed}: ${error.message}`;
      throw error;
    }
  }
}

export function random(seed) {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  const int = (below) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor((state >>> 0) / 2 ** 32 * below);
  };
  const pick = (items) => items[int(items.length)];
  const list = (most, make) => Array.from({ length: int(most + 1) }, (_, index) => make(index));
  return {
    int,
    pick,
    list,
    text: (most, pieces) => list(most, () => pick(pieces)).join(""),
    shuffle: (items) => items.map((item) => [int(1e9), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item),
    chunks(bytes, most = 5) {
      const chunks = [];
      for (let at = 0; at < bytes.length;) chunks.push(bytes.slice(at, at += 1 + int(most)));
      return chunks;
    },
  };
}

/** Whatever a shell, a terminal or a careless parser might act on. */
export const HOSTILE = [..."ab1 '\"\\$`|&;<>()*?[]{},~#=!%^-\n\t\r", "é", "😀", "$(x)", "--", "if"];

/** Sample characters as each encoding has them. */
export const ENCODED = {
  "utf-8": {
    "a": [97],
    "é": [0xc3, 0xa9],
    "€": [0xe2, 0x82, 0xac],
    "😀": [0xf0, 0x9f, 0x98, 0x80],
    "\n": [10],
    "\r": [13],
  },
  "utf-16le": { "a": [97, 0], "ਊ": [10, 10], "😀": [0x3d, 0xd8, 0, 0xde], "\n": [10, 0], "\r": [13, 0] },
  "utf-16be": { "a": [0, 97], "ਊ": [10, 10], "😀": [0xd8, 0x3d, 0xde, 0], "\n": [0, 10], "\r": [0, 13] },
  "windows-1252": { "a": [97], "é": [0xe9], "€": [0x80], "\n": [10], "\r": [13] },
  "shift_jis": { "a": [97], "表": [0x95, 0x5c], "亜": [0x88, 0x9f], "\n": [10], "\r": [13] },
  "gb18030": { "a": [97], "中": [0xd6, 0xd0], "😀": [0x94, 0x39, 0xfc, 0x36], "\n": [10], "\r": [13] },
};

export const encode = (text, encoding) =>
  Uint8Array.from([...text].flatMap((character) => ENCODED[encoding][character]));
