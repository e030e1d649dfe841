import type { OperatingSystem } from "./os.ts";
import type { ProcessEntry } from "./process-table.ts";

/** Each `cat` ends by itself with the last writer of its pipe. */
const DISCARD = `PATH=/usr/bin:/bin:$PATH; for pipe; do { cat <&3 >/dev/null 2>&1 & } 3<"$pipe"; done; :`;

/** Starts a `cat` on each of the host's pipes that these processes write to, so that the host can close its end. */
export async function handOverPipes(writers: readonly ProcessEntry[], os: OperatingSystem): Promise<void> {
  if (!os.hasProc()) return;
  const pipeAt = (fd: string | number): string | null => os.readLink(`/proc/self/fd/${fd}`);
  const written = new Set(writers.flatMap(({ pid }) => [1, 2].map((fd) => os.readLink(`/proc/${pid}/fd/${fd}`))));
  for (const inherited of [0, 1, 2]) written.delete(pipeAt(inherited));
  const ours = (os.listDirectory("/proc/self/fd") ?? []).filter((fd) => {
    const pipe = pipeAt(fd);
    return pipe?.startsWith("pipe:") && written.delete(pipe);
  });
  if (ours.length === 0) return;
  await os.runTool(["/bin/sh", "-c", DISCARD, "sh", ...ours.map((fd) => `/proc/${os.pid}/fd/${fd}`)]);
}
