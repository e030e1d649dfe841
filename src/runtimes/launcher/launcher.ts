import type { SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import { interpreterOf } from "../../core/plan/launch.ts";
import { fs, orNull, systemError } from "../system/builtins.ts";
import { clock } from "../system/clock.ts";
import { readText } from "../system/files.ts";

type SpawnNow = (request: SpawnRequest) => SpawnedProcess;

const POLL_MS = 0.05;
/** On a machine this busy, the start is taken on trust. */
const LONGEST_WAIT_MS = 250;

/**
 * Deno forks to start a session, which takes longer the more memory the host holds, and drops root's supplementary
 * groups. Through setsid(1) it does neither.
 */
export function withLauncher(spawn: SpawnNow, hasProc: () => boolean): SpawnNow {
  return (request) => {
    const { file, args, detached } = request;
    const setsid = detached && hasProc() && ["/usr/bin/setsid", "/bin/setsid"].find((path) => fs.existsSync(path));
    if (!setsid || !file.startsWith("/") || file.endsWith("/setsid") || !seemsRunnable(file)) return spawn(request);
    // When setsid itself cannot start, nothing has run.
    const child = orNull(() => spawn({ ...request, file: setsid, args: [file, ...args], detached: false }));
    if (!child) return spawn(request);
    const failure = awaitExec(child.pid);
    if (failure === null) return child;
    child.stdin?.abort();
    for (const stream of [child.stdout, child.stderr]) void stream?.cancel();
    throw systemError(failure === 127 ? "ENOENT" : "ETXTBSY", "the file is open for writing, or cannot be executed");
  };
}

/** What would plainly fail is left to the runtime, which has the exact error, and prints nothing. */
function seemsRunnable(file: string): boolean {
  const interpreter = interpreterOf(readText(file, 256) ?? "") ?? file;
  return orNull(() => [file, interpreter].forEach((each) => fs.accessSync(each, fs.constants.X_OK))) !== null;
}

/**
 * Blocks until setsid has become the program, as a native spawn does. Gives its exit code if it failed to. No runtime
 * reaps a child while this thread is blocked, and a zombie keeps its name, which tells whose exit code it is.
 */
function awaitExec(pid: number): number | null {
  for (const giveUpAt = clock.now() + LONGEST_WAIT_MS; clock.now() < giveUpAt;) {
    const [, state, status] = /^\d+ \(setsid\) (\w) .* (\d+)\n$/.exec(readText(`/proc/${pid}/stat`, 1024) ?? "") ?? [];
    if (state === "Z") return [126, 127].includes(Number(status) >> 8) ? Number(status) >> 8 : null;
    if (state !== "R" && state !== "D") break;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
  }
  return null;
}
