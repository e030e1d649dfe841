import type { Clock } from "../../backend.ts";
import { show } from "../../fault.ts";
import type { Matcher } from "../../output/readers/search.ts";
import { maskText } from "../../output/secrets/masker.ts";
import { checkAbortSignal, wrong } from "../../plan/checks.ts";
import { parseTimeout } from "../../plan/units.ts";
import { defer, ignore } from "../../promises.ts";
import { onAbort } from "../../supervise/cancellation.ts";
import { Timer } from "../../timer.ts";

/** The options of every wait on a handle. */
export const WAIT_CHECKS = { timeout: parseTimeout, signal: checkAbortSignal };

/** Gives the event's value, or `"timeout"`, or rejects with the signal's reason. */
export function waitFor<T>(
  event: Promise<T>,
  { timeout = Infinity, signal }: { readonly timeout?: number; readonly signal?: AbortSignal },
  clock: Clock,
): Promise<T | "timeout"> {
  if (timeout === Infinity && !signal) return event;
  if (signal?.aborted) return Promise.reject(signal.reason);
  const ended = defer<T | "timeout">();
  event.then(ended.resolve, ended.reject);
  const timer = new Timer(clock, timeout, () => ended.resolve("timeout"));
  const stopListening = signal ? onAbort(signal, ended.reject) : ignore;
  return ended.promise.finally(() => {
    timer.cancel();
    stopListening();
  });
}

/** It has the name of the error that `AbortSignal.timeout` gives. */
export function timeoutError(message: string): Error {
  return Object.assign(new Error(message), { name: "TimeoutError" });
}

export function toMatcher(pattern: unknown, name: string = "pattern"): Matcher {
  // The flags `g` and `y` would make it remember where it last matched.
  if (pattern instanceof RegExp) return new RegExp(pattern.source, pattern.flags.replace(/[gy]/g, ""));
  if (typeof pattern !== "string" || pattern === "") {
    wrong(name, "a RegExp, or a string that is not empty", pattern);
  }
  // What is searched has LF for CRLF.
  const wanted = pattern.replaceAll("\r\n", "\n");
  // To compile a RegExp would take longer than a short exchange with the child.
  return {
    exec(input: string): RegExpExecArray | null {
      const index = input.indexOf(wanted);
      return index < 0 ? null : Object.assign([wanted], { index, input, groups: undefined }) as RegExpExecArray;
    },
  };
}

export function describePattern(pattern: unknown, secrets: readonly string[]): string {
  return typeof pattern === "string" ? show(maskText(pattern, secrets)) : maskText(String(pattern), secrets);
}
