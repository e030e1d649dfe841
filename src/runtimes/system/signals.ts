import type { Signal } from "../../core/backend.ts";
import { codeOf } from "../../core/fault.ts";
import { withoutStack } from "./builtins.ts";

const HOST_SIGNALS = ["SIGINT", "SIGTERM"] as const;

export function kill(target: number, signal: Signal | 0): boolean {
  try {
    return withoutStack(() => process.kill(target, signal));
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}

export function signalNumber(name: string): number | undefined {
  const { signals } = process.getBuiltinModule("node:os").constants;
  return Object.hasOwn(signals, name) ? signals[name as NodeJS.Signals] : undefined;
}

/** A real-time signal has a number for a name. */
export function signalName(number: number): Signal {
  const names = Object.entries(process.getBuiltinModule("node:os").constants.signals);
  return (names.find(([, each]) => each === number)?.[0] ?? `SIG${number}`) as Signal;
}

export function onSignals(listener: (signal: Signal) => void): () => void {
  const handlers = HOST_SIGNALS.map((signal) => [signal, () => listener(signal)] as const);
  for (const [signal, handler] of handlers) process.on(signal, handler);
  return () => handlers.forEach(([signal, handler]) => process.off(signal, handler));
}
