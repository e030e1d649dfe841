import { defer, type Deferred } from "../../core/promises.ts";
import type { Spawn } from "../runtime.ts";
import { closeQuietly, fs, hasOwnProc, isShortage, openEnds } from "../system/builtins.ts";
import { makePipes, PIPES_PER_ROUND } from "./pipe-shell.ts";

const LARGEST_BATCH = 126;
const LOW_WATER = 16;
const MOST_FAILURES = 3;

/**
 * Real pipes, which no runtime can make. A slot is a descriptor that names a new pipe with no end open, and opening it
 * through /proc gives an end. Each is used once: a child can change a pipe's mode, or keep an end of it.
 */
export class PipeSupply {
  readonly #spawn: Spawn;
  readonly #spawnOnSpares: Spawn;
  readonly #spare: number[] = [];
  readonly #waiting: { readonly count: number; readonly slots: Deferred<number[] | null> }[] = [];
  #isRefilling = false;
  #failuresInARow = 0;
  /** This shell's here-documents have turned out to be no pipes. */
  #byPipeline = false;
  #batch: number = PIPES_PER_ROUND;

  /** `spawnOnSpares` starts the shell while there are slots to spare, and may take two of them for its streams. */
  constructor(spawn: Spawn, spawnOnSpares: Spawn = spawn) {
    this.#spawn = spawn;
    this.#spawnOnSpares = spawnOnSpares;
  }

  /** That many slots, for the caller to close, or `null` where this system has none. It rejects in a shortage. */
  take(count: number): number[] | null | Promise<number[] | null> {
    if (this.#failuresInARow >= MOST_FAILURES || !hasOwnProc()) return null;
    if (this.#spare.length >= count) {
      // A busy host is given more before it runs out.
      if (this.#batch === LARGEST_BATCH && this.#spare.length < LOW_WATER) void this.#refill();
      if (this.#spare.length >= count) return this.#spare.splice(-count);
    }
    const slots = defer<number[] | null>();
    this.#waiting.push({ count, slots });
    void this.#refill();
    return slots.promise;
  }

  /** Spare slots are descriptors too, so they give way when something finds none left. */
  makingRoom<T>(open: () => T): T {
    try {
      return open();
    } catch (error) {
      if (!isShortage(error) || this.#spare.length === 0) throw error;
      this.#spare.splice(0).forEach(closeQuietly);
      this.#batch = PIPES_PER_ROUND;
      return open();
    }
  }

  /** A pipe to join two children. */
  async openPipe(): Promise<{ read: number; write: number } | null> {
    const [slot] = await this.take(1) ?? [];
    if (slot === undefined) return null;
    try {
      const { O_RDONLY, O_WRONLY } = fs.constants;
      const [read, write] = this.makingRoom(() => openEnds(`/proc/${process.pid}/fd/${slot}`, O_RDONLY, O_WRONLY));
      return { read, write };
    } finally {
      closeQuietly(slot);
    }
  }

  async #refill(): Promise<void> {
    if (this.#isRefilling) return;
    this.#isRefilling = true;
    const made: number[] = [];
    const awaited = (): number => this.#waiting.reduce((sum, { count }) => sum + count, 0);
    const wanted = (): number =>
      Math.max(this.#batch, this.#byPipeline ? Math.min(awaited(), LARGEST_BATCH) : awaited());
    const spawn: Spawn = (request) =>
      this.makingRoom(() => (this.#spare.length >= LOW_WATER / 2 ? this.#spawnOnSpares : this.#spawn)(request));
    const failure = await makePipes(spawn, this.#byPipeline, wanted, made).then(
      () => null,
      (error: unknown) => ({ error }),
    );
    this.#isRefilling = false;
    this.#spare.push(...made);
    this.#batch = failure ? PIPES_PER_ROUND : Math.min(this.#batch * 2, LARGEST_BATCH);
    if (failure && isShortage(failure.error)) return this.#ration(failure.error);
    this.#failuresInARow = failure ? this.#failuresInARow + 1 : 0;
    this.#byPipeline ||= failure !== null;
    for (const { count, slots } of this.#waiting.splice(0)) {
      Promise.resolve(this.take(count)).then(slots.resolve, slots.reject);
    }
  }

  /** Serves those who wait as far as the slots go, and keeps none, since their runs will need the room. */
  #ration(shortage: unknown): void {
    for (const { count, slots } of this.#waiting.splice(0)) {
      if (this.#spare.length >= count) slots.resolve(this.#spare.splice(-count));
      else slots.reject(shortage);
    }
    this.#spare.splice(0).forEach(closeQuietly);
  }
}
