import type { Bytes } from "../backend.ts";

export const NO_BYTES: Uint8Array = new Uint8Array(0);

/** Both parts in a new array, or one of them as it is when the other is empty. */
export function concatBytes(first: Uint8Array, second: Uint8Array): Uint8Array {
  if (first.length === 0 || second.length === 0) return first.length === 0 ? second : first;
  const joined = new Uint8Array(first.length + second.length);
  joined.set(first);
  joined.set(second, first.length);
  return joined;
}

/** A borrowed chunk as an array to keep. `slice` would not do: on a Buffer it gives a view. */
export function copyBytes(bytes: Uint8Array): Bytes {
  return new Uint8Array(bytes);
}
