import { Buffer } from "node:buffer";
import type { ByteSink, ByteSource } from "../../core/backend.ts";
import { codeOf } from "../../core/fault.ts";
import { CHUNKS_PER_TURN } from "../../core/stdio/sources.ts";
import { closeQuietly, fs, orNull, withoutStack } from "../system/builtins.ts";
import { clock, soon } from "../system/clock.ts";

/** A process that keeps up has done its part by the next turn. One that does not is polled less and less often. */
const PROMPT_RETRIES = 64;
const [LONGEST_PAUSE_MS, RETRIES_TO_LONGEST] = [20, 80];
/** With more sources than that, each pauses longer, so that together they poll about once in a millisecond. */
let sources = 0;
/** A chunk this large is part of more, which is worth asking for at once. */
export const BULK_BYTES = 1024;

let buffer: Buffer | undefined;

/** Chunks are borrowed, so all pipes can be read into one buffer, and a flood allocates nothing. */
export function readBuffer(): Buffer {
  return buffer ??= Buffer.allocUnsafeSlow(64 * 1024);
}

/** Calls back when it is time to try again. Gives a function that cancels the call, if that is far off. */
function retryLater(retries: number, callback: () => void): (() => void) | void {
  const pauseMs = Math.min((retries - PROMPT_RETRIES) / RETRIES_TO_LONGEST, 1) * Math.max(LONGEST_PAUSE_MS, sources);
  return pauseMs > 0 ? clock.schedule(callback, pauseMs) : soon(callback);
}

/** The count of a read or write on a non-blocking descriptor, or `null` if it would have blocked. */
function attempt(transfer: () => number): number | null {
  try {
    return withoutStack(transfer);
  } catch (error) {
    if (codeOf(error) !== "EAGAIN") throw error;
    return null;
  }
}

/** Reads into the shared buffer. Gives 0 at the end, which for a terminal on Linux is an error. */
export function readNow(fd: number, at: number = 0): number | null {
  const buffer = readBuffer();
  try {
    return attempt(() => fs.readSync(fd, buffer, at, buffer.length - at, null));
  } catch (error) {
    if (codeOf(error) !== "EIO") throw error;
    return 0;
  }
}

/** A terminal gives 4 KiB at a time, and to wait for each takes longer than to ask for it. Gives the new count. */
export function topUp(fd: number, count: number): number {
  let more: number | null = count < BULK_BYTES ? null : count;
  while (more && count < readBuffer().length) count += (more = orNull(() => readNow(fd, count))) ?? 0;
  return count;
}

export async function writeAll(
  bytes: Uint8Array,
  writeFrom: (at: number) => number,
  signal?: Pick<AbortSignal, "aborted">,
): Promise<void> {
  for (let at = 0, retries = 0; at < bytes.length && !signal?.aborted;) {
    const count = attempt(() => writeFrom(at));
    if (count) [at, retries] = [at + count, 0];
    else await new Promise<void>((resolve) => retryLater(retries++, resolve));
  }
}

/** Writes to a non-blocking pipe with no help from the runtime's event loop, and closes it at the end. */
export function pollingSink(fd: number): ByteSink {
  const signal = { aborted: false };
  const close = (): void => {
    if (!signal.aborted) closeQuietly(fd);
    signal.aborted = true;
  };
  return { write: (chunk) => writeAll(chunk, (at) => fs.writeSync(fd, chunk, at), signal), close, abort: close };
}

/** Reads a non-blocking pipe in the same way. `close` is called once, at the end. */
export function pollingSource(fd: number, exited: Promise<unknown>, close: () => void): Required<ByteSource> {
  let isOpen = true;
  // Until there has been output, there is no reason to expect more at once.
  let retries = PROMPT_RETRIES;
  let wake: (() => void) | undefined;
  const cancel = (): void => {
    if (isOpen) close();
    isOpen = false;
    wake?.();
  };
  async function pump(accept: (chunk: Uint8Array) => void | Promise<void>): Promise<void> {
    sources++;
    // The run has yet to tell its monitors of the start.
    await undefined;
    for (let chunks = 1; isOpen;) {
      const count = readNow(fd);
      if (count === 0) return;
      if (count === null) {
        await new Promise<void>((resolve) => {
          const cancelRetry = retryLater(retries++, resolve);
          wake = () => resolve(cancelRetry?.());
        });
        continue;
      }
      retries = count < BULK_BYTES ? PROMPT_RETRIES : 0;
      await accept(readBuffer().subarray(0, topUp(fd, count)));
      if (chunks++ % CHUNKS_PER_TURN === 0) await new Promise<void>(soon);
    }
  }
  exited.then(() => wake?.(), () => wake?.());
  const expectOutput = (): void => {
    retries = 0;
    wake?.();
  };
  return { pump: (accept) => pump(accept).finally(cancel).finally(() => sources--), cancel, expectOutput };
}
