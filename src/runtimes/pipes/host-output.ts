import { flagsOf } from "../../containment/pipes.ts";
import { closeQuietly, fs, openOwn, orNull } from "../system/builtins.ts";
import { PIPE_BUF, readText } from "../system/files.ts";
import { isBefore } from "../system/versions.ts";
import { writeAll } from "./polling.ts";

/** Before 1.5, Bun makes its stream non-blocking for every process that shares it, and has no handle to undo that. */
const LACKS_HANDLES = isBefore("bun", 1, 5);

interface StreamHandle {
  setBlocking?(blocks: boolean): void;
}

interface Stream {
  readonly _handle?: StreamHandle;
}

const sockets: Record<number, Stream> = {};

/**
 * Writes to the host's stdout or stderr, or gives `null` where only a blocking write can. That could not be given up
 * while a reader stalls: it would keep the host alive, and on Node even `process.exit` waits for it.
 */
export function writeToHost(
  own: number,
  bytes: Uint8Array,
  { hasProc, countsPartialWrites }: { hasProc: boolean; countsPartialWrites: boolean },
  signal?: AbortSignal,
): Promise<void> | null {
  const stats = process.platform === "win32" ? null : orNull(() => fs.fstatSync(own));
  if (!stats || stats.isFile() || (!countsPartialWrites && !stats.isFIFO())) return null;
  const piece = countsPartialWrites ? Infinity : PIPE_BUF;
  const fd = hasProc ? reopen(own, stats.isFIFO()) : null;
  if (fd !== null) {
    const writePiece = (at: number): number => fs.writeSync(fd, bytes, at, Math.min(bytes.length - at, piece));
    return writeAll(bytes, writePiece, signal).finally(() => closeQuietly(fd));
  }

  if (!countsPartialWrites || LACKS_HANDLES) return null;
  const isBlocking = (): boolean => !hasProc || !(flagsOf(own, { readText }) & fs.constants.O_NONBLOCK);
  const wasBlocking = isBlocking();
  const handle = handleOf(own, stats.isSocket());
  if (!handle?.setBlocking) return null;
  if (wasBlocking) handle.setBlocking(true);
  return writeAll(bytes, (at) => {
    // Other processes share the mode, so it is changed only for the moment of the write.
    const restores = isBlocking();
    try {
      handle.setBlocking?.(false);
      return fs.writeSync(own, bytes, at);
    } finally {
      handle.setBlocking?.(restores);
    }
  }, signal);
}

/** Opened again, a pipe or terminal is non-blocking for us alone. A socket cannot be, and a device may not be the same. */
function reopen(own: number, isPipe: boolean): number | null {
  const { O_WRONLY, O_NONBLOCK, O_NOCTTY } = fs.constants;
  const path = `/proc/self/fd/${own}`;
  return orNull(() =>
    isPipe || /^\/dev\/(pts\/\d|tty\w)/.test(fs.readlinkSync(path))
      ? openOwn(path, O_WRONLY | O_NONBLOCK | O_NOCTTY)
      : null
  );
}

/** No runtime has a public call for the mode. Getting the handle may change it. */
function handleOf(own: number, isSocket: boolean): StreamHandle | undefined {
  const handle = (process[own === 1 ? "stdout" : "stderr"] as Stream)._handle;
  if (handle || !isSocket) return handle;
  // A worker's streams have none.
  const { Socket } = process.getBuiltinModule("node:net");
  return (sockets[own] ??= orNull(() => new Socket({ fd: own, readable: false }).unref() as Stream) ?? {})._handle;
}
