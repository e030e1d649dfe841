import type { Signal } from "../backend.ts";
import { sharedListener } from "../shared-listener.ts";
import type { System } from "../system.ts";

/** Calls back with the reason when the signal aborts, until the returned function is called. */
export const onAbort: (signal: AbortSignal, listener: (reason: unknown) => void) => () => void = sharedListener(
  (signal, notify) => {
    const listener = (): void => notify(signal.reason);
    signal.addEventListener("abort", listener);
    return () => signal.removeEventListener("abort", listener);
  },
);

/** Calls back for each SIGINT and SIGTERM to the host, until the returned function is called. */
export const onHostSignal: (system: System, listener: (signal: Signal) => void) => () => void = sharedListener(
  (system, notify) => system.onSignals(notify),
);
