import { setImmediate as turn } from "node:timers/promises";

/** Time that passes only when told to. */
export function manualClock() {
  let now = 0;
  const timers = new Set();
  const runUntil = async (end, late) => {
    await turn();
    for (let count = 1;; count++) {
      const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
      if (!next) break;
      timers.delete(next);
      now = late ? end : next.at;
      next.callback();
      if (count < 100) await turn();
    }
    now = end;
    await turn();
  };
  return {
    timers,
    now: () => now,
    schedule(callback, ms) {
      const timer = { at: now + ms, ms, callback };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    advance: (ms) => runUntil(now + ms, false),
    /** The host is busy for that long, and still is. */
    pass: (ms) => void (now += ms),
    /** The host is busy for that long, and then runs what is due. Nothing else gets a turn. */
    stall(ms) {
      now += ms;
      for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.callback();
    },
    /** Time passes and no timer runs until the end, as in a closed laptop. */
    freeze: (ms) => runUntil(now + ms, true),
  };
}

/** Real time that begins when the test says so. A short deadline can then wait until the child is ready for it. */
export function gatedClock() {
  let openedAt = null;
  const held = new Set();
  return {
    now: () => openedAt === null ? 0 : performance.now() - openedAt,
    schedule(callback, ms) {
      let timer;
      const arm = () => timer = setTimeout(callback, ms);
      if (openedAt === null) held.add(arm);
      else arm();
      return () => held.delete(arm) || clearTimeout(timer);
    },
    open() {
      openedAt ??= performance.now();
      for (const arm of held) arm();
      held.clear();
    },
  };
}
