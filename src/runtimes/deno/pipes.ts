import type { ByteSink, SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import { LONGEST_WRITE } from "../../core/stdio/stdin.ts";
import { closeQuietly, fs, IS_OLD_DENO, orNull } from "../system/builtins.ts";
import { PIPE_BUF } from "../system/files.ts";
import { toolRequest } from "../runtime.ts";

type Spawn = (request: SpawnRequest) => SpawnedProcess;

/** The two things that need the child's end of a pipe: merging stderr, and freeing a write that blocks. */
export function needsHeldPipes({ stdin, stderr, inputBytes }: SpawnRequest): { merges: boolean; mayBlock: boolean } {
  return {
    merges: stderr === "stdout",
    mayBlock: !IS_OLD_DENO && stdin === "pipe" && (inputBytes ?? Infinity) > PIPE_BUF,
  };
}

/**
 * Deno can poll only the pipes that it made for a child, and never gives out the child's ends. So the pipes are made
 * for an idle shell, the holder. Its ends are opened through /proc and given to the real child.
 */
export function spawnWithHeldPipes(request: SpawnRequest, spawn: Spawn, spawnNative: Spawn): SpawnedProcess {
  const { merges, mayBlock } = needsHeldPipes(request);
  const waiting = { ...toolRequest(["/bin/sh", "-c", "read -r _"], "pipe"), detached: false };
  const holder = merges || mayBlock
    ? orNull(() => spawnNative({ ...waiting, stdout: merges ? "pipe" : "ignore" }))
    : null;
  if (!holder) return spawn(request);

  const take = (fd: number, flags: number | "a"): number | null =>
    orNull(() => fs.openSync(`/proc/${holder.pid}/fd/${fd}`, flags));
  // An old Deno takes O_WRONLY for reading too, and the child would then never get SIGPIPE.
  const output = merges ? take(1, IS_OLD_DENO ? "a" : fs.constants.O_WRONLY) : null;
  const ownEnd = mayBlock ? take(0, fs.constants.O_WRONLY | fs.constants.O_NONBLOCK) : null;
  const input = ownEnd === null ? null : take(0, fs.constants.O_RDONLY);
  holder.kill("SIGKILL");
  let child: SpawnedProcess | undefined;
  try {
    child = spawn({
      ...request,
      ...input !== null && { stdin: { fd: input } },
      ...output !== null && { stdout: { fd: output }, stderr: { fd: output } },
    });
    return {
      ...child,
      ...input !== null && { stdin: freeable(holder, ownEnd as number) },
      ...output !== null && { stdout: holder.stdout },
    };
  } finally {
    for (const fd of [input, output, child && input !== null ? null : ownEnd]) if (fd !== null) closeQuietly(fd);
    if (!child || input === null) holder.stdin?.abort();
    if (!child || output === null) void holder.stdout?.cancel();
  }
}

/**
 * Deno cannot cancel a write, which keeps the host alive while any process holds the pipe unread. Reading it frees it.
 * `ownEnd` is a second writing end, which does not block.
 */
function freeable(holder: SpawnedProcess, ownEnd: number): ByteSink {
  const sink = holder.stdin as ByteSink;
  let isWriting = false;
  let isClosed = false;
  const close = (): void => {
    if (isWriting) discardFrom(ownEnd);
    isClosed = true;
    closeQuietly(ownEnd);
    sink.abort();
  };
  return {
    async write(chunk: Uint8Array): Promise<void> {
      // Until it is gone, the holder could read what is meant for the child.
      await holder.exited;
      // Deno's own write takes as long as a child's answer does. A short one goes through whole or not at all.
      if (isClosed || (chunk.length <= PIPE_BUF && orNull(() => fs.writeSync(ownEnd, chunk)))) return;
      isWriting = true;
      await sink.write(chunk).finally(() => isWriting = false);
    },
    close,
    abort: close,
  };
}

function discardFrom(ownEnd: number): void {
  const fd = orNull(() => fs.openSync(`/proc/self/fd/${ownEnd}`, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK));
  if (fd === null) return;
  orNull(() => fs.readSync(fd, new Uint8Array(LONGEST_WRITE)));
  closeQuietly(fd);
}
