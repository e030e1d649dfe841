import { ignore } from "../../core/promises.ts";
import { orNull } from "../system/builtins.ts";
import type { DenoChild } from "./api.ts";

const KEEP_ALIVE_MS = 3_600_000;
// Taken now, since a user's test may fake them later.
const [startTimer, stopTimer] = [setInterval, clearInterval];

/**
 * When the host crashes, Deno sends SIGKILL to each child that is neither detached nor unref'd, and so gets ahead of
 * the guardian's SIGTERM. So the child is unref'd while it runs, and a timer keeps the host alive in its place, until
 * the returned function is called.
 */
export function leaveToGuardian(child: DenoChild): () => void {
  child.unref();
  const timer = startTimer(ignore, KEEP_ALIVE_MS);
  const stopKeepingAlive = (): void => stopTimer(timer);
  const onExit = (): void => {
    stopKeepingAlive();
    // Its pipes may still be read.
    orNull(() => child.ref());
  };
  child.status.then(onExit, onExit);
  return stopKeepingAlive;
}
