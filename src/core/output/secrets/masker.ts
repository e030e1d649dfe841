import { Buffer } from "node:buffer";
import { concatBytes, copyBytes, NO_BYTES } from "../bytes.ts";
import { decode, encode } from "../characters.ts";
import { ColouredBytes } from "./colour-codes.ts";
import { Finder, UNBROKEN_BYTES } from "./finder.ts";
import { base64Forms, textForms } from "./forms.ts";

const MASK = "***";
/** Ordinary output often ends in this much of some form of some secret. */
const MOST_BY_CHANCE = 3;

interface Finders {
  readonly allForms: Finder;
  readonly verbatim: Finder;
}

/** A run masks its two streams, its command and its messages with one list, and a runner's list serves many runs. */
const findersBySecrets = new WeakMap<readonly string[], Record<string, Finders>>();

function findersFor(secrets: readonly string[], encoding: string): Finders {
  const known = findersBySecrets.get(secrets) ?? {};
  findersBySecrets.set(secrets, known);
  const needles = (forms: readonly string[]): string[] => forms.flatMap((form) => needlesOf(form, encoding));
  if (known[encoding]) return known[encoding];
  // Base64 may be wrapped anywhere. If that is within its first bytes, the rest is still found.
  const base64 = secrets.flatMap(base64Forms);
  const rests = base64.filter(({ length }) => length >= 3 * UNBROKEN_BYTES).map((form) => form.slice(UNBROKEN_BYTES));
  return known[encoding] = {
    allForms: new Finder(needles(secrets.flatMap(textForms)), needles([...base64, ...rests])),
    verbatim: new Finder(needles(secrets)),
  };
}

/** A child may echo a secret as it got it, in UTF-8, whatever its encoding is. */
function needlesOf(form: string, encoding: string): string[] {
  if (hasColourCodes(encoding) && /^[ -~]+$/.test(form)) return [form];
  return [Buffer.from(form), encode(form, encoding)]
    .map((bytes) => Buffer.from(new ColouredBytes(bytes, true, hasColourCodes(encoding)).text).toString("latin1"))
    .filter(Boolean);
}

function hasColourCodes(encoding: string): boolean {
  return !encoding.startsWith("utf-16");
}

/** Replaces each run of text that secrets cover with one mask, the same however the stream is chunked. */
export class Masker {
  readonly #finders: Finders;
  readonly #mask: Uint8Array;
  readonly #hasColourCodes: boolean;
  /** The bytes at the end of the last chunk that may begin a secret. */
  #held: Uint8Array = NO_BYTES;
  /** How many of those have been given out all the same. */
  #shown = 0;
  /** How far into the held text the last mask reaches, or -1 when something else came after it. */
  #maskedUpTo = -1;

  constructor(secrets: readonly string[], encoding: string) {
    this.#finders = findersFor(secrets, encoding);
    this.#mask = encode(MASK, encoding);
    this.#hasColourCodes = hasColourCodes(encoding);
  }

  get isHolding(): boolean {
    return this.#held.length > this.#shown;
  }

  /** The masked form of as much as can be told yet. It may be a view of `chunk`. */
  write(chunk: Uint8Array): Uint8Array {
    return this.#release(concatBytes(this.#held, chunk), false);
  }

  /**
   * For a stream that has gone quiet, as at a prompt: gives the held bytes if they are few, and could only begin a
   * secret's other forms. Should they turn out to, the rest is still masked.
   */
  quiet(): Uint8Array {
    const { text } = new ColouredBytes(this.#held, true, this.#hasColourCodes);
    let isSecret = text.length > MOST_BY_CHANCE || this.#maskedUpTo > 0;
    if (this.#finders.verbatim.scan(text, false, () => isSecret = true) < text.length || isSecret) return NO_BYTES;
    const unshown = this.#held.subarray(this.#shown);
    [this.#shown, this.#maskedUpTo] = [this.#held.length, -1];
    return unshown;
  }

  end(): Uint8Array {
    return this.#release(this.#held, true);
  }

  #release(bytes: Uint8Array, isLast: boolean): Uint8Array {
    const coloured = new ColouredBytes(bytes, isLast, this.#hasColourCodes);
    const parts: Uint8Array[] = [];
    let [given, maskedUpTo] = [this.#shown, this.#maskedUpTo];
    // Codes within a secret are kept, so that what follows has its right colour.
    const giveUpTo = (index: number): void => {
      const [maskEnd, end] = [coloured.offsetOf(Math.max(0, Math.min(maskedUpTo, index))), coloured.offsetOf(index)];
      if (maskEnd > given) { for (const code of coloured.codesIn(given, given = maskEnd)) parts.push(code); }
      if (end > given) parts.push(bytes.subarray(given, given = end));
    };
    const upTo = this.#finders.allForms.scan(coloured.text, isLast, (start, end) => {
      if (start > maskedUpTo) {
        giveUpTo(start);
        parts.push(this.#mask);
      }
      maskedUpTo = Math.max(maskedUpTo, end);
    });
    giveUpTo(upTo);
    const heldFrom = coloured.offsetOf(upTo);
    this.#held = heldFrom === bytes.length ? NO_BYTES : copyBytes(bytes.subarray(heldFrom));
    this.#shown = given - heldFrom;
    this.#maskedUpTo = Math.max(-1, maskedUpTo - upTo);
    return parts.length > 1 ? Buffer.concat(parts) : parts[0] ?? NO_BYTES;
  }
}

export function maskText(text: string, secrets: readonly string[]): string {
  if (secrets.length === 0) return text;
  const [masker, bytes] = [new Masker(secrets, "utf-8"), Buffer.from(text)];
  const masked = concatBytes(masker.write(bytes), masker.end());
  return bytes.equals(masked) ? text : decode(masked, "utf-8", false);
}
