import type { System } from "../system.ts";
import type { ProcessEntry } from "./process-table.ts";

/** Each `cat` ends by itself with the last writer of its pipe. */
const DISCARD = `PATH=/usr/bin:/bin:$PATH; for pipe; do { cat <&3 >/dev/null 2>&1 & } 3<"$pipe"; done; :`;

/** Finds another reader for our pipes before we close them, or a kept job or a spared daemon would die of SIGPIPE at its next word. */
export async function handOverPipes(kept: readonly ProcessEntry[], system: System): Promise<void> {
  if (!system.hasProc()) return;
  const pipeAt = (fd: string | number): string | null => system.readLink(`/proc/self/fd/${fd}`);
  const written = new Set(kept.flatMap(({ pid }) => [1, 2].map((fd) => system.readLink(`/proc/${pid}/fd/${fd}`))));
  for (const inherited of [0, 1, 2]) written.delete(pipeAt(inherited));
  const ours = (system.listDirectory("/proc/self/fd") ?? []).filter((fd) => {
    const pipe = pipeAt(fd);
    return pipe?.startsWith("pipe:") && written.delete(pipe);
  });
  if (ours.length > 0) {
    await system.ask([
      "/bin/sh",
      "-c",
      DISCARD,
      "sh",
      ...ours.map((fd) => `/proc/${system.pid}/fd/${fd}`),
    ]);
  }
}
