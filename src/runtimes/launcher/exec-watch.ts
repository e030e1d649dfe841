import { clock } from "../system/clock.ts";
import { readText } from "../system/files.ts";

export const EXEC_POLL_MS = 0.15;
/** On a machine this busy, the start is taken on trust. */
export const LONGEST_EXEC_MS = 250;
let neverNotified: Int32Array | undefined;

/** Matches the `/proc/<pid>/stat` of a process that is still one of the wrappers, or in the middle of an exec. */
export function stillLaunching(wrappers: readonly string[]): string {
  // Until an exec is complete, the 26th field, which is where the code starts, is 0.
  return `^\\d+ \\((${wrappers.join("|")})\\) [RD] |\\) [RD]( \\S+){22} 0 `;
}

/**
 * Blocks while a child's stat matches, as a native spawn blocks until the exec. Gives its last stat, and a
 * zombie's limits too. No runtime reaps a child while this thread is blocked, so one that has ended is there to read.
 */
export function watchExec(pid: number, pattern: string): string {
  const [launching, giveUpAt] = [new RegExp(pattern), clock.now() + LONGEST_EXEC_MS];
  let stat: string;
  while (launching.test(stat = readText(`/proc/${pid}/stat`, 1024) ?? "") && clock.now() < giveUpAt) {
    Atomics.wait(neverNotified ??= new Int32Array(new SharedArrayBuffer(4)), 0, 0, EXEC_POLL_MS);
  }
  return stat.includes(") Z ") ? stat + (readText(`/proc/${pid}/limits`, 4096) ?? "") : stat;
}
