import { codeOf } from "../../core/fault.ts";
import { defer, type Deferred } from "../../core/promises.ts";
import { toSource } from "../../core/stdio/sources.ts";
import { closeQuietly, fs, hasOwnProc, O_PATH, soon } from "../system/builtins.ts";
import { type Runtime, toolRequest } from "../runtime.ts";

/** All that a POSIX shell can name. Others that the shell has are inherited, and not ours to touch. */
const DESCRIPTORS = [3, 4, 5, 6, 7, 8, 9];
const MOST_SPARE = 63;
const MOST_FAILURES = 3;
const NEWLINE = Uint8Array.of(10);

/** Each round opens new here-documents, which most shells make anonymous pipes, and waits to be asked for more. */
const SCRIPT = `while exec ${DESCRIPTORS.map((fd) => `${fd}<<E`).join(" ")}\n${"x\nE\n".repeat(DESCRIPTORS.length)}` +
  "do echo; read -r more || exit 0; done";

/**
 * Real pipes, which no runtime can make. A slot is a descriptor that names a pipe with no end open. Opening it again
 * through /proc gives an end, and when all ends are closed the pipe is empty and the slot can be used again.
 */
export class PipeSlots {
  readonly #spawn: Runtime["spawnNative"];
  readonly #spare: number[] = [];
  readonly #waiting: { readonly count: number; readonly slots: Deferred<number[] | null> }[] = [];
  #failuresInARow = 0;
  #rounds = 1;

  constructor(spawn: Runtime["spawnNative"]) {
    this.#spawn = spawn;
  }

  /** That many slots, or `null` when there are none to be had. */
  take(count: number): number[] | null | Promise<number[] | null> {
    if (this.#failuresInARow >= MOST_FAILURES || !hasOwnProc()) return null;
    if (this.#spare.length >= count) return this.#spare.splice(-count);
    const slots = defer<number[] | null>();
    if (this.#waiting.push({ count, slots }) === 1) void this.#refill();
    return slots.promise;
  }

  /** Only for a slot whose pipe has been read to its end. Any other may have an end open in some process. */
  giveBack(slot: number): void {
    if (this.#spare.length < MOST_SPARE) this.#spare.push(slot);
    else closeQuietly(slot);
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
    const made: number[] = [];
    try {
      await this.#make(made);
      this.#failuresInARow = 0;
    } catch (error) {
      for (const slot of made.splice(0)) closeQuietly(slot);
      // A shortage passes. A missing shell or /proc does not.
      if (!/^E(MFILE|NFILE|AGAIN|NOMEM)$/.test(codeOf(error) ?? "")) this.#failuresInARow++;
    }
    const hasFailed = made.length === 0;
    this.#spare.push(...made);
    for (const waiter of this.#waiting.splice(0)) {
      const slots = hasFailed ? null : this.take(waiter.count);
      void Promise.resolve(slots).then(waiter.slots.resolve);
    }
  }

  async #make(made: number[]): Promise<void> {
    const shell = await this.#spawn({ ...toolRequest(["/bin/sh", "-c", SCRIPT], "pipe"), detached: false });
    const output = shell.stdout && toSource(shell.stdout, soon);
    // Input and pipelines use slots up, so a host that keeps coming back is given more each time.
    const least = DESCRIPTORS.length * this.#rounds;
    this.#rounds = Math.min(this.#rounds * 2, MOST_SPARE / DESCRIPTORS.length);
    const done = defer();
    const onRound = (): void => {
      for (const fd of DESCRIPTORS) made.push(fs.openSync(`/proc/${shell.pid}/fd/${fd}`, O_PATH));
      if (!fs.fstatSync(made[0] as number).isFIFO()) throw new Error("This shell's here-documents are files");
      if (made.length >= Math.max(least, this.#waiting.reduce((sum, { count }) => sum + count, 0))) done.resolve();
      else shell.stdin?.write(NEWLINE).catch(done.reject);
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
