import type { Signal } from "../../core/backend.ts";
import { onHostSignal } from "../../core/supervise/cancellation.ts";
import type { System } from "../../core/system.ts";

/** `npm run` passes on the Ctrl-C that the terminal has sent to us too. */
const SAME_KEY_MS = 50;

/** Errors that say only that a signal stopped their group, and the exit code for each. */
const interruptions = new WeakMap<object, number>();
let isWatching = false;

/** Calls `stop` for the first signal and `kill` for a later one, until the returned function is called. */
export function onInterrupt(
  system: System,
  stop: (signal: Signal, exitCode: number) => void,
  kill: () => void,
): () => void {
  let firstAt: number | undefined;
  return onHostSignal(system, (signal) => {
    if (firstAt !== undefined) return system.clock.now() - firstAt > SAME_KEY_MS ? kill() : undefined;
    firstAt = system.clock.now();
    const exitCode = 128 + (system.signalNumber(signal) ?? 0);
    process.exitCode ||= exitCode;
    stop(signal, exitCode);
  });
}

/** If nothing catches the error, the host ends as after Ctrl-C, with no stack trace. */
export function exitQuietlyOn(error: Error, exitCode: number): void {
  interruptions.set(error, exitCode);
  if (isWatching) return;
  isWatching = true;
  process.on("uncaughtExceptionMonitor", exitIfInterrupted);
  // Not every runtime shows a rejection to the monitor.
  process.on("unhandledRejection", (reason) => {
    if (process.listenerCount("unhandledRejection") > 1) return;
    exitIfInterrupted(reason);
    throw reason;
  });
}

function exitIfInterrupted(uncaught: unknown): void {
  const code = interruptions.get(uncaught as object);
  if (code !== undefined && process.listenerCount("uncaughtException") === 0) process.exit(code);
}
