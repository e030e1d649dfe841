import type { Clock } from "../../core/backend.ts";

/** What a test runner puts on its fakes: the clock of @sinonjs/fake-timers in jest and vitest, and `true` in Bun. */
interface Faked {
  readonly clock?: true | Record<string, unknown>;
}

/** Supervision runs on real time, so the timers are taken at import, and from behind any fakes that are there by then. */
function real<Original>(current: Original, name: string): Original {
  const { clock } = setTimeout as Faked;
  const original = clock === true ? Reflect.get(process.getBuiltinModule("node:timers"), name) : clock?.[`_${name}`];
  return original ?? current;
}

const startTimer = real(setTimeout, "setTimeout");
const stopTimer = real(clearTimeout, "clearTimeout");
const startImmediate = real(setImmediate, "setImmediate");
/** On Node, the first use of `performance` loads a dozen modules. On Deno, `hrtime` calls whatever has replaced it. */
const readTime = process.versions.deno ? readerOf(real(performance, "performance")) : hrtimeReader();

function readerOf(source: { now(): number }): () => number {
  return source.now.bind(source);
}

function hrtimeReader(): () => number {
  const hrtime = real(process.hrtime, "hrtime");
  return () => {
    const [seconds, nanoseconds] = hrtime();
    return seconds * 1e3 + nanoseconds / 1e6;
  };
}

/** Bun's fake timers take over every way to read the time. Meanwhile it is known only from the real timers that fire. */
function isTimeHidden(): boolean {
  return (setTimeout as Faked).clock === true;
}

let latest = 0;
/** What makes the time go on from `latest`. It is `null` until the time can be read again. */
let offset: number | null = 0;

function now(): number {
  if (isTimeHidden()) {
    offset = null;
    return latest;
  }
  const reading = readTime();
  return latest = reading + (offset ??= latest - reading);
}

export const clock: Clock = {
  now,
  schedule(callback: () => void, ms: number): () => void {
    const dueAt = now() + ms;
    const timer = startTimer(() => {
      if (isTimeHidden()) latest = Math.max(latest, dueAt);
      callback();
    }, Math.ceil(ms));
    return () => stopTimer(timer);
  },
};

export function soon(callback: () => void): void {
  startImmediate(callback);
}

export function later(callback: () => void, ms: number): void {
  startTimer(callback, ms).unref();
}
