import { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import type { ByteSink, ByteSource } from "../../core/backend.ts";
import { defer, ignore } from "../../core/promises.ts";
import { readBuffer, topUp } from "../pipes/polling.ts";
import { asPipeError, fs, orNull } from "../system/builtins.ts";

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

/** Reads a descriptor on the event loop, and closes it at the end. */
export function descriptorSource(fd: number, kind: "pipe" | "terminal"): ByteSource {
  let socket: Socket | undefined;
  return {
    async pump(accept: (chunk: Uint8Array) => void | Promise<void>): Promise<void> {
      const ended = defer();
      const buffer = readBuffer();
      const callback = (count: number): boolean => {
        const pause = accept(buffer.subarray(0, kind === "terminal" ? topUp(fd, count) : count));
        void pause?.then(() => socket?.resume());
        return !pause;
      };
      const options = { fd, readable: true, writable: false, onread: { buffer, callback } };
      socket = kind === "pipe"
        ? new (process.getBuiltinModule("node:net").Socket)(options)
        : new (process.getBuiltinModule("node:tty").ReadStream)(fd, options).resume();
      const rest: Buffer[] = [];
      socket.on("error", ended.reject).on("close", () => ended.resolve()).on("end", () => {
        // At a hang-up, libuv takes a short read for the last. But a terminal gives no more than 4 KiB at a time.
        for (let count; kind === "terminal" && (count = orNull(() => fs.readSync(fd, buffer)));) {
          rest.push(Buffer.from(buffer.subarray(0, count)));
        }
        ended.resolve();
      });
      await ended.promise;
      for (const chunk of rest) await accept(chunk);
    },
    cancel: () => void socket?.destroy(),
  };
}
