import type { Clock } from "../../core/backend.ts";

/** What a test runner puts on its fakes: the clock of @sinonjs/fake-timers in jest and vitest, and `true` in Bun. */
interface Faked {
  readonly clock?: true | Record<string, unknown>;
}

/** Supervision runs on real time, so the timers are taken at import, and from behind any fakes that are there by then. */
function real<Original>(current: Original, name: string): Original {
  const { clock } = current as Faked;
  const original = clock === true ? Reflect.get(process.getBuiltinModule("node:timers"), name) : clock?.[`_${name}`];
  return original ?? current;
}

const IS_DENO = process.versions.deno !== undefined;
const startTimer = real(setTimeout, "setTimeout");
const stopTimer = real(clearTimeout, "clearTimeout");
// A Deno that has none is refused by the first call, not by the import.
const startImmediate = real(globalThis.setImmediate ?? startTimer, "setImmediate");
// On Node, the first use of `performance` loads a dozen modules.
const hrtime = real(process.hrtime, "hrtime");

/** On Bun and Deno, fakes take over the real `hrtime` too. Meanwhile time is known only from the real timers that fire. */
function isTimeHidden(): boolean {
  const { clock } = setTimeout as Faked;
  return clock === true || (clock !== undefined && IS_DENO);
}

let latest = 0;
/** What makes the time go on from `latest`. It is `null` until the time can be read again. */
let offset: number | null = 0;

function now(): number {
  if (isTimeHidden()) {
    offset = null;
    return latest;
  }
  const [seconds, nanoseconds] = hrtime();
  const reading = seconds * 1e3 + nanoseconds / 1e6;
  return latest = reading + (offset ??= latest - reading);
}

/** The fakes of Bun 1.4 take over every timer, even one that was taken earlier, but not this wait. */
function waitOnCell(callback: () => void, ms: number): () => void {
  const cell = new Int32Array(new SharedArrayBuffer(4));
  const { value: ended } = Atomics.waitAsync(cell, 0, 0, Math.max(1, ms));
  void Promise.resolve(ended).then(() => cell[0] === 0 && callback());
  return () => {
    cell[0] = 1;
    Atomics.notify(cell, 0);
  };
}

export const clock: Clock = {
  now,
  schedule(callback: () => void, ms: number): () => void {
    const dueAt = now() + ms;
    const fire = (): void => {
      if (isTimeHidden()) latest = Math.max(latest, dueAt);
      callback();
    };
    if ((startTimer as Faked).clock === true) return waitOnCell(fire, Math.ceil(ms));
    const timer = startTimer(fire, Math.ceil(ms));
    return () => stopTimer(timer);
  },
};

/**
 * While an immediate or a timer is always due, Deno hears of I/O only once in 61 turns, however long those are. So there
 * all callbacks share one immediate, which lets that many empty turns pass once it has been busy for a while.
 */
const [TURNS_PER_IO, LONGEST_WITHOUT_IO_MS, MOST_ROUNDS] = [64, 50, 16];
const waiting: (() => void)[] = [];
let isCalling = false;

export function soon(callback: () => void): void {
  if (!IS_DENO) return void startImmediate(callback);
  waiting.push(callback);
  if (!isCalling) void callWaiting();
}

async function callWaiting(): Promise<void> {
  const turn = (): Promise<void> => new Promise((resolve) => startImmediate(() => resolve()));
  isCalling = true;
  let heardAt = now();
  for (await turn(); waiting.length > 0; await turn()) {
    // The longer it has been, the more news there is to work through.
    const rounds = Math.min(Math.floor((now() - heardAt) / LONGEST_WITHOUT_IO_MS), MOST_ROUNDS);
    for (let turns = 0; turns < rounds * TURNS_PER_IO; turns++) await turn();
    if (rounds > 0) heardAt = now();
    for (const callback of waiting.splice(0)) callback();
  }
  isCalling = false;
}

export function later(callback: () => void, ms: number): void {
  const timer: NodeJS.Timeout | number = startTimer(callback, ms);
  // Before 2.8, Deno's timers are numbers.
  if (typeof timer === "number") Reflect.get(globalThis, "Deno").unrefTimer(timer);
  else timer.unref();
}
