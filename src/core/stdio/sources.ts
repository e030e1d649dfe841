import type { ByteSource } from "../backend.ts";
import { ignore } from "../promises.ts";

type Soon = (callback: () => void) => void;

/** A stream that always has a chunk ready would keep timers from ever running, so loops yield this often. */
export const CHUNKS_PER_TURN = 64;

export function toSource(stream: ByteSource | ReadableStream<Uint8Array>, soon: Soon): ByteSource {
  if ("pump" in stream) return stream;
  const reader = stream.getReader();
  return pullSource(async () => (await reader.read()).value, reader, soon);
}

/** `read` gives `undefined` at the end. It is called only when the last chunk is no longer in use. */
export function pullSource(
  read: () => Promise<Uint8Array | undefined>,
  reader: { cancel(): Promise<void> },
  soon: Soon,
): ByteSource {
  return {
    async pump(accept: (chunk: Uint8Array) => void | Promise<void>): Promise<void> {
      for (let count = 1, chunk; (chunk = await read()); count++) {
        const pause = accept(chunk);
        if (pause) await pause;
        if (count % CHUNKS_PER_TURN === 0) await new Promise<void>(soon);
      }
    },
    cancel: () => void reader.cancel().catch(ignore),
  };
}
