import type { Clock } from "../../backend.ts";
import { show } from "../../fault.ts";
import { maskText } from "../../output/secrets/masker.ts";
import { checkAbortSignal, wrong } from "../../plan/checks.ts";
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

/** A pattern with no state: the flags `g` and `y` would make it remember where it last matched. */
export function toExpression(pattern: unknown, name: string = "pattern"): RegExp {
  if (pattern instanceof RegExp) return new RegExp(pattern.source, pattern.flags.replace(/[gy]/g, ""));
  if (typeof pattern !== "string" || pattern === "") {
    wrong(name, "a RegExp, or a string that is not empty", pattern);
  }
  return new RegExp(pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
}

export function describePattern(pattern: unknown, secrets: readonly string[]): string {
  return typeof pattern === "string" ? show(maskText(pattern, secrets)) : maskText(String(pattern), secrets);
}
