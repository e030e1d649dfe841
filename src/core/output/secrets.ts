import { Buffer } from "node:buffer";
import { concatBytes, copyBytes, NO_BYTES } from "./bytes.ts";
import { decode, isDoubleByte } from "./characters.ts";
import { Finder } from "./finder.ts";

const MASK = "***";

/** Replaces each run of bytes that secrets cover with one mask, the same however the stream is chunked. */
export class Masker {
  readonly #finder: Finder;
  readonly #mask: Uint8Array;
  /** The bytes at the end of the last chunk that may begin a secret. */
  #held: Uint8Array = NO_BYTES;
  /** How far into the held bytes the last mask reaches, or -1 when something else came after it. */
  #maskedUpTo = -1;

  constructor(secrets: readonly string[], encoding: string) {
    // A terminal turns the line breaks in a key into CRLF. And a child may echo a secret as it got it, in UTF-8.
    const texts = new Set(secrets.flatMap((secret) => [secret, secret.replace(/\r?\n/g, "\r\n")]));
    const forms = [...texts].flatMap((text) =>
      encoding === "utf-8" ? [Buffer.from(text)] : [Buffer.from(text), encode(text, encoding)]
    );
    this.#finder = new Finder(forms.filter((form) => form.length > 0));
    this.#mask = encode(MASK, encoding);
  }

  /** The masked form of as much as can be told yet. It may be a view of `chunk`. */
  write(chunk: Uint8Array): Uint8Array {
    const data = concatBytes(this.#held, chunk);
    return this.#release(data, this.#finder.unfinishedStart(data));
  }

  end(): Uint8Array {
    return this.#release(this.#held, this.#held.length);
  }

  #release(data: Uint8Array, upTo: number): Uint8Array {
    const parts: Uint8Array[] = [];
    let maskedUpTo = this.#maskedUpTo;
    this.#finder.forEach(data, upTo, (start, end) => {
      if (start > maskedUpTo) parts.push(data.subarray(Math.max(0, maskedUpTo), start), this.#mask);
      maskedUpTo = Math.max(maskedUpTo, end);
    });
    const rest = data.subarray(Math.min(upTo, Math.max(0, maskedUpTo)), upTo);
    this.#held = upTo === data.length ? NO_BYTES : copyBytes(data.subarray(upTo));
    this.#maskedUpTo = Math.max(-1, maskedUpTo - upTo);
    return parts.length === 0 ? rest : Buffer.concat([...parts, rest]);
  }
}

export function maskText(text: string, secrets: readonly string[]): string {
  if (!secrets.some((secret) => text.includes(secret))) return text;
  const masker = new Masker(secrets, "utf-8");
  return decode(concatBytes(masker.write(Buffer.from(text)), masker.end()), "utf-8", false);
}

/** The platform encodes only UTF-8 and UTF-16, so other encodings are found by decoding. Empty if there is no form. */
function encode(text: string, encoding: string): Buffer {
  if (encoding === "utf-16le") return Buffer.from(text, "utf16le");
  if (encoding === "utf-16be") return Buffer.from(text, "utf16le").swap16();
  if (encoding === "utf-8" || Buffer.byteLength(text) === text.length) return Buffer.from(text);
  const forms = new Map<string, number[]>();
  const learn = (...bytes: number[]): unknown => forms.set(decode(Uint8Array.from(bytes), encoding, false), bytes);
  for (let lead = 0xff; lead >= 0; lead--) {
    learn(lead);
    if (lead > 0x80 && isDoubleByte(encoding)) { for (let trail = 0x40; trail < 0xff; trail++) learn(lead, trail); }
  }
  const characters = [...text];
  return Buffer.from(
    characters.every((one) => forms.has(one)) ? characters.flatMap((one) => forms.get(one) ?? []) : [],
  );
}
