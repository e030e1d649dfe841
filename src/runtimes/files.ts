import { Buffer } from "node:buffer";
import { codeOf } from "../core/fault.ts";
import type { FileFacts } from "../core/system.ts";
import { closeQuietly, fs, orNull } from "./builtins.ts";

const NO_THROW = { throwIfNoEntry: false } as const;
const RETRY_MS = 2;
let scratch: Buffer | undefined;

/** `mayAsk`: the host may ask the system about its own rights to a file. */
export function inspect(path: string, mayAsk: () => boolean): FileFacts | null {
  const stats = orNull(() => fs.statSync(path, NO_THROW));
  if (!stats) return null;
  const isFile = stats.isFile();
  const bits = stats.mode & 0o111;
  const isExecutable = isFile && (process.platform === "win32" || bits === 0o111 ||
    (bits !== 0 && (!mayAsk() || orNull(() => fs.accessSync(path, fs.constants.X_OK)) !== null)));
  return { isFile, isDirectory: stats.isDirectory(), isExecutable };
}

/** Files under /proc have no size to go by, and a scan reads thousands, so this reads into one buffer. */
export function readText(path: string, maxBytes: number = Infinity): string | null {
  const fd = orNull(() => fs.openSync(path, "r"));
  if (fd === null) return null;
  const buffer = scratch ??= Buffer.allocUnsafe(64 * 1024);
  const text = orNull(() => {
    let all = "";
    for (;;) {
      const count = fs.readSync(fd, buffer, 0, Math.min(buffer.length, maxBytes), null);
      all += buffer.toString("latin1", 0, count);
      if (count === 0 || maxBytes <= buffer.length) return all;
    }
  });
  closeQuietly(fd);
  return text;
}

export function openFile(path: string, mode: "read" | "write" | "append"): Promise<number> {
  const { O_RDONLY, O_WRONLY, O_CREAT, O_APPEND, O_TRUNC } = fs.constants;
  // Every writer appends, so that streams which share a file do not write over each other.
  const flags = mode === "read" ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND | (mode === "write" ? O_TRUNC : 0);
  return new Promise((resolve, reject) =>
    fs.open(path, flags, 0o666, (error, fd) => error ? reject(error) : resolve(fd))
  );
}

/** Writes all of the bytes, off the main thread. */
export async function writeFile(fd: number, bytes: Uint8Array): Promise<void> {
  for (let at = 0; at < bytes.length;) {
    at += await new Promise<number>((resolve, reject) => {
      fs.write(fd, bytes, at, bytes.length - at, null, (error, count) => {
        // The host's own stdout may be a pipe that was made non-blocking.
        if (codeOf(error) === "EAGAIN") setTimeout(resolve, RETRY_MS, 0);
        else if (error) reject(error);
        else resolve(count);
      });
    });
  }
}
