import { orNull } from "../system/builtins.ts";
import { clock } from "../system/clock.ts";
import type { DenoChild } from "./api.ts";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * When the host crashes, Deno sends SIGKILL to each child that is neither detached nor unref'd, and so gets ahead of
 * the guardian's SIGTERM. So the child is unref'd while it runs, and a timer keeps the host alive in its place, until
 * the returned function is called.
 */
export function leaveToGuardian(child: DenoChild): () => void {
  child.unref();
  let cancelTimer: () => void;
  const keepAlive = (): void => void (cancelTimer = clock.schedule(keepAlive, LONGEST_TIMER_MS));
  const stopKeepingAlive = (): void => cancelTimer();
  keepAlive();
  const onExit = (): void => {
    stopKeepingAlive();
    // Its pipes may still be read.
    orNull(() => child.ref());
  };
  child.status.then(onExit, onExit);
  return stopKeepingAlive;
}
