import type { AnyResult } from "../core/report/result.ts";

/** A child's end as a shell reports it: its code, or 128 plus the number of its signal. */
export function exitCodeOf({ exitCode, signal }: AnyResult): number {
  if (signal === null) return exitCode ?? 1;
  const numbers: Partial<Record<string, number>> = process.getBuiltinModule("node:os").constants.signals;
  // A real-time signal has a number for a name.
  return 128 + (numbers[signal] ?? (Number(signal.slice("SIG".length)) || 0));
}
