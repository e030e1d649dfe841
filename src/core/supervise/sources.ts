import type { ByteSource } from "../backend.ts";
import { ignore } from "../promises.ts";

/** A stream that always has a chunk ready would keep timers from ever running, so loops yield this often. */
export const CHUNKS_PER_TURN = 64;

export function toSource(
  stream: ByteSource | ReadableStream<Uint8Array>,
  soon: (callback: () => void) => void,
): ByteSource {
  if ("pump" in stream) return stream;
  const reader = stream.getReader();
  return {
    async pump(accept: (chunk: Uint8Array) => void | Promise<void>): Promise<void> {
      for (let count = 1;; count++) {
        const { done, value } = await reader.read();
        if (done) return;
        const pause = accept(value);
        if (pause) await pause;
        if (count % CHUNKS_PER_TURN === 0) await new Promise<void>(soon);
      }
    },
    cancel: () => void reader.cancel().catch(ignore),
  };
}
