interface Subscribers<Event> {
  readonly listeners: Set<(event: Event) => void>;
  readonly unsubscribe: () => void;
}

/** Lets any number of runs share one listener on a source, which is removed with the last of them. */
export function sharedListener<Source extends object, Event>(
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
