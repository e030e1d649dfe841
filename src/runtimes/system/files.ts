import { Buffer } from "node:buffer";
import { codeOf } from "../../core/fault.ts";
import type { FileFacts } from "../../core/system.ts";
import { closeQuietly, fs, IS_OLD_DENO, O_CLOEXEC, openOwn, orNull } from "./builtins.ts";
import { clock } from "./clock.ts";
import { withDescriptor } from "./reserve.ts";

const RETRY_MS = 1;
let scratch: Buffer | undefined;

/** `mayAsk`: the host may ask the system about its own rights to a file. */
export function inspect(path: string, mayAsk: () => boolean): FileFacts | null {
  if (process.platform === "win32") return inspectOnWindows(path, fs);
  // Most candidates on a PATH are missing, and this is the one way to ask that makes no error on any runtime.
  const stats = fs.existsSync(path) && orNull(() => fs.statSync(path));
  if (!stats) return null;
  const isFile = stats.isFile();
  const bits = stats.mode & 0o111;
  const isExecutable = isFile && (bits === 0o111 ||
    (bits !== 0 && (!mayAsk() || orNull(() => fs.accessSync(path, fs.constants.X_OK)) !== null)));
  return { isFile, isDirectory: stats.isDirectory(), isExecutable };
}

/** An App Execution Alias, such as winget, is a link that only the loader can follow, so `stat` is denied. */
export function inspectOnWindows(path: string, files: Pick<typeof fs, "statSync" | "lstatSync">): FileFacts | null {
  try {
    const stats = files.statSync(path, { throwIfNoEntry: false });
    return stats ? { isFile: stats.isFile(), isDirectory: stats.isDirectory(), isExecutable: stats.isFile() } : null;
  } catch (error) {
    const isAlias = codeOf(error) !== "ENOENT" && /\.exe$/i.test(path) && orNull(() => files.lstatSync(path));
    return isAlias ? { isFile: true, isDirectory: false, isExecutable: true } : null;
  }
}

/** Files under /proc have no size to go by, and a scan reads thousands, so this reads into one buffer. */
export function readText(path: string, maxBytes: number = Infinity): string | null {
  const buffer = scratch ??= Buffer.allocUnsafe(64 * 1024);
  const read = (): string => {
    const fd = fs.openSync(path, "r");
    try {
      for (let all = "";;) {
        const count = fs.readSync(fd, buffer, 0, Math.min(buffer.length, maxBytes), null);
        all += buffer.toString("latin1", 0, count);
        if (count === 0 || maxBytes <= buffer.length) return all;
      }
    } finally {
      closeQuietly(fd);
    }
  };
  return orNull(() => withDescriptor(read));
}

export async function openFile(path: string, mode: "read" | "write" | "append"): Promise<number> {
  const { O_RDONLY, O_WRONLY, O_CREAT, O_APPEND, O_NONBLOCK } = fs.constants;
  // Every writer appends, so that streams which share a file do not write over each other.
  const fd = await new Promise<number>((resolve, reject) => {
    fs.open(
      path,
      (mode === "read" ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND) | O_CLOEXEC,
      (error, opened) => error ? reject(error) : resolve(opened),
    );
  });
  let isKept = false;
  try {
    const stats = fs.fstatSync(fd);
    // A write that blocked on a FIFO could not be given up.
    if (mode !== "read" && stats.isFIFO() && !IS_OLD_DENO) return openOwn(path, O_WRONLY | O_NONBLOCK);
    if (mode === "write" && stats.isFile()) fs.truncateSync(path);
    isKept = true;
    return fd;
  } finally {
    if (!isKept) closeQuietly(fd);
  }
}

/** A write of this much to a pipe goes through whole or not at all. */
export const PIPE_BUF = process.platform === "linux" ? 4096 : 512;

/** Writes all of the bytes, at most `piece` of them at a time. */
export async function writeFile(
  fd: number,
  bytes: Uint8Array,
  signal?: AbortSignal,
  piece: number = Infinity,
): Promise<void> {
  for (let at = 0; at < bytes.length && !signal?.aborted;) {
    at += await new Promise<number>((resolve, reject) => {
      fs.write(
        fd,
        bytes,
        at,
        Math.min(bytes.length - at, piece),
        null,
        (error, count) => error ? reject(error) : resolve(count),
      );
    }).catch(retryIfBusy);
  }
}

/** A full pipe that does not block has taken no bytes, for now. */
export function retryIfBusy(error: unknown): Promise<number> {
  if (codeOf(error) !== "EAGAIN") throw error;
  return new Promise((resolve) => clock.schedule(() => resolve(0), RETRY_MS));
}
