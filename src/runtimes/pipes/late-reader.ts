import type { ByteSource } from "../../core/backend.ts";
import { defer } from "../../core/promises.ts";
import { closeQuietly, orNull } from "../system/builtins.ts";
import { clock } from "../system/clock.ts";
import { readBuffer, readNow } from "./polling.ts";

/** Takes over a descriptor, and closes it when it is done. */
export type ReadFrom = (fd: number, exited: Promise<unknown>) => ByteSource;

/** Long enough for a short command to end, and too short for anyone to notice. */
const HEAD_START_MS = 1;

/**
 * Reads a non-blocking pipe or terminal, and closes it. A reader that waits on the event loop is costly to set up, so it is made
 * only for a pipe that has not ended by the child's exit, or a moment after its start.
 */
export function lateReader(fd: number, exited: Promise<unknown>, readFrom: ReadFrom): ByteSource {
  const ended = defer();
  let waiting: ByteSource | undefined;
  let cancelTimer: (() => void) | undefined;
  let isOurs = true;
  const close = (): void => {
    if (isOurs) closeQuietly(fd);
    isOurs = false;
    ended.resolve();
  };
  return {
    pump(accept: (chunk: Uint8Array) => void | Promise<void>): Promise<void> {
      const readOnce = (): number | null => isOurs ? orNull(() => readNow(fd)) : 0;
      const begin = async (): Promise<void> => {
        let count = readOnce();
        for (let reads = 1; count; count = reads++ < 2 ? readOnce() : null) {
          const pause = accept(readBuffer().subarray(0, count));
          if (pause) await pause;
        }
        if (count === 0 || !isOurs) return close();
        waiting = readFrom(fd, exited);
        isOurs = false;
        await waiting.pump(accept).then(ended.resolve);
      };
      const beginOnce = (): void => {
        if (!cancelTimer) return;
        cancelTimer();
        cancelTimer = undefined;
        begin().catch(ended.reject);
      };
      const dueAt = clock.now() + HEAD_START_MS;
      // A timer counts whole milliseconds, so this one can fire almost at once.
      const beginWhenDue = (): void =>
        clock.now() < dueAt ? void (cancelTimer = clock.schedule(beginOnce, HEAD_START_MS)) : beginOnce();
      cancelTimer = clock.schedule(beginWhenDue, HEAD_START_MS);
      exited.then(beginOnce, beginOnce);
      return ended.promise;
    },
    expectOutput: () => waiting?.expectOutput?.(),
    cancel: () => waiting ? waiting.cancel() : close(),
  };
}
