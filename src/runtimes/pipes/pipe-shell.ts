import { Buffer } from "node:buffer";
import { defer, ignore } from "../../core/promises.ts";
import { toSource } from "../../core/stdio/sources.ts";
import { type Spawn, toolRequest } from "../runtime.ts";
import { fs, O_PATH, openOwn } from "../system/builtins.ts";
import { soon } from "../system/clock.ts";

/** All that a POSIX shell can name. Others that the shell has are inherited, and not ours to touch. */
const DESCRIPTORS = [3, 4, 5, 6, 7, 8, 9];
export const PIPES_PER_ROUND = DESCRIPTORS.length;

/** Here-documents take no fork, and dash and the newer bash make them pipes. Each round waits to be asked for more. */
const HERE_DOCUMENTS = `while exec ${DESCRIPTORS.map((fd) => `${fd}<<E`).join(" ")}
${"x\nE\n".repeat(DESCRIPTORS.length)}do echo $$ ${DESCRIPTORS.join(" ")}; read -r more || exit 0; done`;

/** Every shell makes pipes for a pipeline, at a fork each. A stage holds its input until ours ends. */
function pipelineOf(count: number): string {
  return `hold() { exec 5<&0 <&3 >&4; read -r pid rest </proc/self/stat; echo $pid 5; read -r rest; }
exec 3<&0 4>&1; :${" | hold".repeat(count)}`;
}

/**
 * Has a short-lived shell make at least `wanted()` pipes, and adds a slot for each. The shell prints lines of a pid and
 * its descriptors. Slots that were added before a failure are good, and the caller's to close.
 */
export async function makePipes(
  spawn: Spawn,
  byPipeline: boolean,
  wanted: () => number,
  slots: number[],
): Promise<void> {
  const count = wanted();
  const script = byPipeline ? pipelineOf(count) : HERE_DOCUMENTS;
  const shell = await spawn({ ...toolRequest(["/bin/sh", "-c", script], "pipe"), detached: false });
  const done = defer();
  const onLine = (line: string): void => {
    const [pid, ...descriptors] = line.split(" ");
    for (const fd of descriptors) {
      const slot = openOwn(`/proc/${pid}/fd/${fd}`, O_PATH);
      if (slots.length === 0 && !fs.fstatSync(slot).isFIFO()) {
        fs.closeSync(slot);
        throw new Error("This shell makes no pipes that way");
      }
      slots.push(slot);
    }
    if (slots.length >= (byPipeline ? count : wanted())) done.resolve();
    else if (!byPipeline) shell.stdin?.write(Buffer.from("\n")).catch(done.reject);
  };
  let [unfinished, isReading] = ["", true];
  const ended = shell.stdout && toSource(shell.stdout, soon).pump((chunk) => {
    const lines = (unfinished + Buffer.from(chunk).toString()).split("\n");
    unfinished = lines.pop() ?? "";
    try {
      if (isReading) lines.forEach(onLine);
    } catch (error) {
      isReading = false;
      done.reject(error);
    }
  });
  ended?.then(() => done.reject(new Error("The shell ended early")), done.reject);
  try {
    await done.promise;
  } finally {
    isReading = false;
    shell.stdin?.abort();
    // The shell and its stages hold their pipes open, with any text in them, until they are gone.
    await Promise.all([shell.exited, byPipeline && ended?.catch(ignore)]);
  }
}
