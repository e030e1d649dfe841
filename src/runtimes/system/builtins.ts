import type * as Fs from "node:fs";
import { codeOf } from "../../core/fault.ts";
import { isBefore } from "./versions.ts";

/**
 * Taken this way, a built-in module is loaded without the lazy parts that an `import` would load as well. A runtime
 * that has no such call is refused by the first call, not by the import.
 */
export const fs: typeof Fs = process.getBuiltinModule?.("node:fs");

/** `off` keeps the library away from /proc, so that the routes for other systems can be run on Linux. */
export const PROC_SWITCH = "RUNLEASH_PROC";

/** Linux's flag for a descriptor that names a file without opening it. */
export const O_PATH = 0o10000000;

/** Bun 1.3 does not add this flag by itself, and each of its children would get every descriptor of ours. */
export const O_CLOEXEC: number = !process.versions.bun || process.platform === "win32"
  ? 0
  : process.platform === "darwin"
  ? 0x1000000
  : 0o2000000;

/**
 * Before 2.8, Deno's `node:fs` gives numbers that are not the system's descriptors, may ignore O_NONBLOCK and O_PATH,
 * and kills each child that is not detached when the host exits.
 */
export const IS_OLD_DENO: boolean = isBefore("deno", 2, 8);

/** Opens a descriptor that no child inherits. It throws rather than ignore a flag. */
export function openOwn(path: string, flags: number): number {
  if (IS_OLD_DENO && flags & (O_PATH | fs.constants.O_NONBLOCK)) throw systemError("ENOTSUP", "Deno is older than 2.8");
  return fs.openSync(path, flags | O_CLOEXEC);
}

export function orNull<T>(look: () => T): T | null {
  try {
    return look();
  } catch {
    return null;
  }
}

/** For a call that usually fails: most of what an error costs is its stack. */
export function withoutStack<T>(call: () => T): T {
  const limit = Error.stackTraceLimit;
  Reflect.set(Error, "stackTraceLimit", 0);
  try {
    return call();
  } finally {
    Reflect.set(Error, "stackTraceLimit", limit);
  }
}

let isOwnProc: boolean | undefined;

/** Whether `/proc` shows the host's own pid namespace. In another's, a pid would name some stranger's files. */
export function hasOwnProc(): boolean {
  return isOwnProc ??= process.platform === "linux" && process.env[PROC_SWITCH] !== "off" &&
    orNull(() => fs.readlinkSync("/proc/self")) === `${process.pid}`;
}

export function closeQuietly(fd: number): void {
  orNull(() => fs.closeSync(fd));
}

export function systemError(code: string, message: string, cause?: unknown): Error {
  return Object.assign(new Error(message, { cause }), { code });
}

/** The name of the system's error of that number. */
export function errorName(errno: number): string | undefined {
  const errors = Object.entries(process.getBuiltinModule("node:os").constants.errno);
  return process.platform === "win32" ? undefined : errors.find(([, number]) => number === errno)?.[0];
}

/** What a write to a socket, a Windows pipe or a closed stream gives where a pipe would give EPIPE. */
const NO_READER = /^(ECONNRESET|ENOTCONN|ECANCELED|EOF|ERR_STREAM_DESTROYED|BrokenPipe)$/;

export function asPipeError(error: unknown): unknown {
  const hasNoReader = error instanceof Error && (NO_READER.test(codeOf(error) ?? "") || NO_READER.test(error.name));
  return hasNoReader ? systemError("EPIPE", error.message, error) : error;
}

/** Whether the system has run out of something for now. */
export function isShortage(error: unknown): boolean {
  return /^E(MFILE|NFILE|AGAIN|NOMEM)$/.test(codeOf(error) ?? "");
}

/** Opens both ends of a pipe, or neither. */
export function openEnds(path: string, readFlags: number, writeFlags: number): [read: number, write: number] {
  const read = openOwn(path, readFlags);
  try {
    return [read, openOwn(path, writeFlags)];
  } catch (error) {
    closeQuietly(read);
    throw error;
  }
}
