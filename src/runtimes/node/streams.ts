import type { Readable, Writable } from "node:stream";
import type { ByteSink, ByteSource } from "../../core/backend.ts";
import { defer, ignore } from "../../core/promises.ts";
import { asPipeError } from "../system/builtins.ts";

export function sinkOf(stream: Writable): ByteSink {
  // A failed write says so to its callback.
  stream.on("error", ignore);
  return {
    write: (chunk) =>
      new Promise((resolve, reject) => stream.write(chunk, (error) => error ? reject(asPipeError(error)) : resolve())),
    close: () => void stream.destroy(),
    abort: () => void stream.destroy(),
  };
}

/** It must be pumped in the tick of the spawn, or Node drops what a child wrote before its exit. */
export function sourceOf(stream: Readable): ByteSource {
  return {
    pump(accept: (chunk: Uint8Array) => void | Promise<void>): Promise<void> {
      const ended = defer();
      // At the child's exit Node resumes the stream whatever we asked, so a pause is kept by not reading.
      let isPaused = false;
      const read = (): void => {
        for (let chunk; !isPaused && (chunk = stream.read()) !== null;) {
          const pause = accept(chunk);
          isPaused = Boolean(pause);
          void pause?.then(() => {
            isPaused = false;
            if (stream.closed) ended.resolve();
            else read();
          });
        }
      };
      stream.on("readable", read).on("error", ended.reject).on("close", () => isPaused || ended.resolve());
      return ended.promise;
    },
    cancel: () => void stream.destroy(),
  };
}

/** Writes to a pipe's descriptor without blocking, and closes it at the end. */
export function descriptorSink(fd: number): ByteSink {
  return sinkOf(new (process.getBuiltinModule("node:net").Socket)({ fd, readable: false, writable: true }));
}
