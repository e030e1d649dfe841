import type { Clock } from "../../backend.ts";
import { checkAbortSignal } from "../../plan/checks.ts";
import { parseTimeout } from "../../plan/units.ts";
import { defer, ignore } from "../../promises.ts";
import { onAbort } from "../../supervise/cancellation.ts";
import { Timer } from "../../timer.ts";

/** The options of every wait on a handle. */
export const WAIT_CHECKS = { timeout: parseTimeout, signal: checkAbortSignal };

/** Gives the event's value, or `"timeout"`, or rejects with the signal's reason. */
export async function waitFor<T>(
  event: Promise<T>,
  { timeout = Infinity, signal }: { readonly timeout?: number; readonly signal?: AbortSignal },
  clock: Clock,
): Promise<T | "timeout"> {
  signal?.throwIfAborted();
  const ended = defer<T | "timeout">();
  event.then(ended.resolve, ended.reject);
  const timer = new Timer(clock, timeout, () => ended.resolve("timeout"));
  const stopListening = signal ? onAbort(signal, ended.reject) : ignore;
  return await ended.promise.finally(() => {
    timer.cancel();
    stopListening();
  });
}

/** It has the name of the error that `AbortSignal.timeout` gives. */
export function timeoutError(message: string): Error {
  return Object.assign(new Error(message), { name: "TimeoutError" });
}
