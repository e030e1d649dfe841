import type { Readable, Writable } from "node:stream";
import type { ByteSink, ByteSource } from "../../core/backend.ts";
import { defer, ignore } from "../../core/promises.ts";
import { closeQuietly, fs, hasOwnProc, orNull } from "../system/builtins.ts";

export function sinkOf(stream: Writable): ByteSink {
  // A failed write says so to its callback.
  stream.on("error", ignore);
  return {
    write: (chunk) =>
      new Promise((resolve, reject) => stream.write(chunk, (error) => error ? reject(error) : resolve())),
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

/**
 * Writes to one of the host's own streams, or gives `null` unless that is a pipe. `fs.write` would tie up a thread while
 * the reader stalls, and even `process.exit` waits for that. Opened again, the pipe can be non-blocking for us alone.
 */
export function writeToOwnPipe(own: number, bytes: Uint8Array): Promise<void> | null {
  const open = (): number => fs.openSync(`/proc/self/fd/${own}`, fs.constants.O_WRONLY | fs.constants.O_NONBLOCK);
  const fd = hasOwnProc() ? orNull(() => fs.fstatSync(own).isFIFO() ? open() : null) : null;
  if (fd === null) return null;
  // An error other than a full pipe comes again from the sink.
  const written = orNull(() => fs.writeSync(fd, bytes)) ?? 0;
  if (written === bytes.length) return Promise.resolve(closeQuietly(fd));
  const sink = descriptorSink(fd);
  return sink.write(bytes.subarray(written)).finally(sink.close);
}
