import type * as Fs from "node:fs";

/** Taken this way, a built-in module is loaded without the lazy parts that an `import` would load as well. */
export const fs: typeof Fs = process.getBuiltinModule("node:fs");

/** Linux's flag for a descriptor that names a file without opening it. */
export const O_PATH = 0o10000000;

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
  return isOwnProc ??= process.platform === "linux" && orNull(() => fs.readlinkSync("/proc/self")) === `${process.pid}`;
}

export function closeQuietly(fd: number): void {
  orNull(() => fs.closeSync(fd));
}

export function systemError(code: string, message: string, cause?: unknown): Error {
  return Object.assign(new Error(message, { cause }), { code });
}
