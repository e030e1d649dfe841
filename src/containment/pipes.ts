import type { Writing } from "../core/containment.ts";
import { type OperatingSystem, SYSTEM_PATH } from "./os.ts";

/**
 * Shell code that starts a `cat` on `$pipe`, which ends by itself with the last writer. Opening a named pipe waits for
 * a writer, so it is first opened for both.
 */
export const DISCARD_PIPE =
  '[ -p "$pipe" ] && { (trap - HUP TERM; exec cat <&4 >/dev/null 2>&1) & } 3<>"$pipe" 4<"$pipe" 3>&-';
const EPOLLOUT = 4;
/** O_WRONLY or O_RDWR. */
const FOR_WRITING = 3;

/** Starts a `cat` on each of these pipes, so that the host can close its end. */
export async function handOverPipes(paths: readonly string[], os: OperatingSystem): Promise<void> {
  const script = `PATH=${SYSTEM_PATH}:$PATH; for pipe; do ${DISCARD_PIPE}; done; :`;
  if (paths.length > 0) await os.runTool(["/bin/sh", "-c", script, "sh", ...paths]);
}

/** The paths of the host's pipes that these processes write to. */
export function pipesWrittenBy(writers: readonly number[], os: OperatingSystem): string[] {
  const written = new Set(writers.flatMap((pid) => [1, 2].map((fd) => fileAt(pid, fd, os))));
  for (const inherited of [0, 1, 2]) written.delete(fileAt("self", inherited, os));
  const ours = descriptorsOf("self", os).filter((fd) => {
    const pipe = fileAt("self", fd, os);
    // The host also holds the writing end of a pipe between stages, which has a reader.
    return pipe?.startsWith("pipe:") && written.has(pipe) && !(flagsOf(fd, os) & FOR_WRITING) && written.delete(pipe);
  });
  return ours.map((fd) => `/proc/${os.pid}/fd/${fd}`);
}

/** Whether a process has the pipe open that the host has as `fd`. */
export function holdsPipe(pid: number, fd: number, os: OperatingSystem): boolean {
  const pipe = os.hasProc() && fileAt("self", fd, os);
  return Boolean(pipe) && descriptorsOf(pid, os).some((own) => fileAt(pid, own, os) === pipe);
}

/** Whether a member's stdout is a pipe that no member reads. */
export function writesOutOf(members: readonly number[], pid: number, os: OperatingSystem): boolean {
  const stdout = fileAt(pid, 1, os);
  return Boolean(stdout?.startsWith("pipe:")) && !members.some((member) => fileAt(member, 0, os) === stdout);
}

/** What can be seen of a pipe that the host does not read. `bytes` counts all that its writers wrote anywhere. */
export function writingTo(fd: number, pids: readonly number[], os: OperatingSystem): Writing {
  const pipe = os.hasProc() && fileAt("self", fd, os);
  const writers = pids.filter((pid) => fileAt(pid, 1, os) === pipe);
  const written = (pid: number): number => Number(/wchar: (\d+)/.exec(os.readText(`/proc/${pid}/io`) ?? "")?.[1] ?? 0);
  return {
    bytes: writers.reduce((sum, pid) => sum + written(pid), 0),
    isBlocked: writers.some((pid) => waitsToWrite(pid, os)),
  };
}

/** A thread sleeps in a write to a pipe, or an event loop waits for room in stdout. */
function waitsToWrite(pid: number, os: OperatingSystem): boolean {
  const sleepsInWrite = (thread: string): boolean =>
    /pipe_write|pipe_wait|splice/.test(os.readText(`/proc/${pid}/task/${thread}/wchan`, 64) ?? "");
  const pollsStdout = (fd: string): boolean => {
    const info = fileAt(pid, fd, os)?.includes("eventpoll") && os.readText(`/proc/${pid}/fdinfo/${fd}`);
    return (parseInt(/^tfd: +1 events: +(\w+)/m.exec(info || "")?.[1] ?? "0", 16) & EPOLLOUT) !== 0;
  };
  return (os.listDirectory(`/proc/${pid}/task`) ?? []).some(sleepsInWrite) || descriptorsOf(pid, os).some(pollsStdout);
}

/** The flags that one of the host's descriptors is open with. */
export function flagsOf(fd: number | string, os: Pick<OperatingSystem, "readText">): number {
  return parseInt(/^flags:\s*(\d+)/m.exec(os.readText(`/proc/self/fdinfo/${fd}`, 256) ?? "")?.[1] ?? "0", 8);
}

export function descriptorsOf(pid: number | "self", os: OperatingSystem): string[] {
  return os.listDirectory(`/proc/${pid}/fd`) ?? [];
}

/** What a descriptor refers to, such as `pipe:[123]`. */
export function fileAt(pid: number | "self", fd: number | string, os: OperatingSystem): string | null {
  return os.readLink(`/proc/${pid}/fd/${fd}`);
}
