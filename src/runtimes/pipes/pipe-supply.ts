import { codeOf } from "../../core/fault.ts";
import { defer, type Deferred } from "../../core/promises.ts";
import { toSource } from "../../core/stdio/sources.ts";
import { closeQuietly, fs, hasOwnProc, O_PATH } from "../system/builtins.ts";
import { soon } from "../system/clock.ts";
import { type Spawn, toolRequest } from "../runtime.ts";

/** All that a POSIX shell can name. Others that the shell has are inherited, and not ours to touch. */
const DESCRIPTORS = [3, 4, 5, 6, 7, 8, 9];
const LARGEST_BATCH = 63;
const LOW_WATER = 16;
const MOST_FAILURES = 3;
const NEWLINE = Uint8Array.of(10);

/** Each round opens new here-documents, which most shells make anonymous pipes, and waits to be asked for more. */
const SCRIPT = `while exec ${DESCRIPTORS.map((fd) => `${fd}<<E`).join(" ")}\n${"x\nE\n".repeat(DESCRIPTORS.length)}` +
  "do echo; read -r more || exit 0; done";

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
  #batch = DESCRIPTORS.length;

  /** `spawnOnSpares` starts the shell while there are slots to spare, and may take two of them for its streams. */
  constructor(spawn: Spawn, spawnOnSpares: Spawn = spawn) {
    this.#spawn = spawn;
    this.#spawnOnSpares = spawnOnSpares;
  }

  /** That many slots, for the caller to close, or `null` when there are none to be had. */
  take(count: number): number[] | null | Promise<number[] | null> {
    if (this.#failuresInARow >= MOST_FAILURES || !hasOwnProc()) return null;
    const isShort = this.#spare.length < count;
    // A busy host is given more before it runs out.
    if (isShort || (this.#batch === LARGEST_BATCH && this.#spare.length < LOW_WATER)) void this.#refill();
    if (!isShort) return this.#spare.splice(-count);
    const slots = defer<number[] | null>();
    this.#waiting.push({ count, slots });
    return slots.promise;
  }

  /** A pipe to join two children. */
  async openPipe(): Promise<{ read: number; write: number } | null> {
    const [slot] = await this.take(1) ?? [];
    if (slot === undefined) return null;
    try {
      const [read, write] = openEnds(slot, fs.constants.O_RDONLY, fs.constants.O_WRONLY);
      return { read, write };
    } finally {
      closeQuietly(slot);
    }
  }

  async #refill(): Promise<void> {
    if (this.#isRefilling) return;
    this.#isRefilling = true;
    const made: number[] = [];
    try {
      await this.#make(made);
      this.#failuresInARow = 0;
    } catch (error) {
      for (const slot of made.splice(0)) closeQuietly(slot);
      // A shortage passes. A missing shell or /proc does not.
      if (!/^E(MFILE|NFILE|AGAIN|NOMEM)$/.test(codeOf(error) ?? "")) this.#failuresInARow++;
    }
    this.#isRefilling = false;
    this.#batch = made.length > 0 ? Math.min(this.#batch * 2, LARGEST_BATCH) : DESCRIPTORS.length;
    this.#spare.push(...made);
    for (const waiter of this.#waiting.splice(0)) {
      void Promise.resolve(made.length > 0 ? this.take(waiter.count) : null).then(waiter.slots.resolve);
    }
  }

  async #make(made: number[]): Promise<void> {
    const spawn = this.#spare.length >= LOW_WATER / 2 ? this.#spawnOnSpares : this.#spawn;
    const shell = await spawn({ ...toolRequest(["/bin/sh", "-c", SCRIPT], "pipe"), detached: false });
    const output = shell.stdout && toSource(shell.stdout, soon);
    const done = defer();
    const onRound = (): void => {
      for (const fd of DESCRIPTORS) made.push(fs.openSync(`/proc/${shell.pid}/fd/${fd}`, O_PATH));
      if (!fs.fstatSync(made[0] as number).isFIFO()) throw new Error("This shell's here-documents are files");
      if (made.length >= Math.max(this.#batch, this.#waiting.reduce((sum, { count }) => sum + count, 0))) {
        done.resolve();
      } else shell.stdin?.write(NEWLINE).catch(done.reject);
    };
    const ended = (): void => done.reject(new Error("The shell ended early"));
    output?.pump(() => Promise.resolve().then(onRound).catch(done.reject)).then(ended, done.reject);
    try {
      await done.promise;
    } finally {
      shell.stdin?.abort();
      // The shell holds its last pipes open, with their text in them, until it is gone.
      await shell.exited;
    }
  }
}

/** Opens both ends of a slot's pipe, or neither. */
export function openEnds(slot: number, readFlags: number, writeFlags: number): [read: number, write: number] {
  const read = fs.openSync(`/proc/${process.pid}/fd/${slot}`, readFlags);
  try {
    return [read, fs.openSync(`/proc/${process.pid}/fd/${slot}`, writeFlags)];
  } catch (error) {
    closeQuietly(read);
    throw error;
  }
}
