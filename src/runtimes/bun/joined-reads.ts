import { defer } from "../../core/promises.ts";
import { BULK_BYTES } from "../pipes/polling.ts";
import { clock } from "../system/clock.ts";

/** Gives `undefined` at the end. A chunk is good until the next call. */
export type Read = () => Promise<Uint8Array | undefined>;

const MOST_BYTES = 64 * 1024;
const LONGEST_WAIT_MS = 1;

/**
 * Joins the chunks of a flood. A terminal gives 4 KiB at a time, and much of what a run does costs the same for any
 * size. Bun's stream reads ahead, so the rest cannot be had from the descriptor.
 */
export function joinReads(read: Read): Read {
  let buffer: Uint8Array | undefined;
  /** A read whose outcome has not been passed on. */
  let next: ReturnType<Read> | undefined;
  return async () => {
    let chunk = await (next ?? read());
    next = undefined;
    if (!chunk || chunk.length < BULK_BYTES || chunk.length >= MOST_BYTES) return chunk;

    const waited = defer<undefined>();
    const cancelTimer = clock.schedule(() => waited.resolve(undefined), LONGEST_WAIT_MS);
    let count = 0;
    for (buffer ??= new Uint8Array(MOST_BYTES); chunk && count + chunk.length <= MOST_BYTES;) {
      buffer.set(chunk, count);
      count += chunk.length;
      chunk = await Promise.race([next = read(), waited.promise]).catch(() => undefined);
    }
    cancelTimer();
    return buffer.subarray(0, count);
  };
}
