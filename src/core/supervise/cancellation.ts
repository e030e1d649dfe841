import type { Signal } from "../backend.ts";
import type { System } from "../system.ts";

interface Subscribers<Event> {
  readonly listeners: Set<(event: Event) => void>;
  readonly unsubscribe: () => void;
}

/** Lets any number of runs share one listener on a source, which is removed with the last of them. */
function shared<Source extends object, Event>(
  subscribe: (source: Source, notify: (event: Event) => void) => () => void,
): (source: Source, listener: (event: Event) => void) => () => void {
  const bySource = new WeakMap<Source, Subscribers<Event>>();
  return (source, listener) => {
    const listeners = bySource.get(source)?.listeners ?? new Set();
    if (listeners.size === 0) {
      const notify = (event: Event): void => [...listeners].forEach((each) => each(event));
      bySource.set(source, { listeners, unsubscribe: subscribe(source, notify) });
    }
    listeners.add(listener);
    return () => {
      if (!listeners.delete(listener) || listeners.size > 0) return;
      bySource.get(source)?.unsubscribe();
      bySource.delete(source);
    };
  };
}

/** Calls back with the reason when the signal aborts, until the returned function is called. */
export const onAbort: (signal: AbortSignal, listener: (reason: unknown) => void) => () => void = shared(
  (signal, notify) => {
    const listener = (): void => notify(signal.reason);
    signal.addEventListener("abort", listener);
    return () => signal.removeEventListener("abort", listener);
  },
);

/** Calls back for each SIGINT and SIGTERM to the host, until the returned function is called. */
export const onHostSignal: (system: System, listener: (signal: Signal) => void) => () => void = shared(
  (system, notify) => system.onSignals(notify),
);
