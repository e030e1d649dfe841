import { codeOf } from "../../core/fault.ts";
import { fs } from "../system/builtins.ts";
import { readText } from "../system/files.ts";
import { hasProc } from "./permissions.ts";

/**
 * Writes what a non-blocking descriptor takes now, and gives the count. When it takes only a part, Deno throws and does
 * not say how much that was. Linux counts what each thread writes. Elsewhere, only a single byte is certain.
 */
export function countedWrite(fd: number, bytes: Uint8Array): number {
  const before = bytesWritten();
  const isCounted = !Number.isNaN(before);
  let at = 0;
  try {
    while (at < bytes.length) at += fs.writeSync(fd, bytes, at, isCounted ? bytes.length : 1);
    return at;
  } catch (error) {
    if (codeOf(error) !== "EAGAIN") throw error;
    const count = isCounted ? bytesWritten() - before : at;
    if (Number.isNaN(count)) throw new Error("A write went through in part, and its count could not be read");
    return count;
  }
}

function bytesWritten(): number {
  return hasProc() ? Number(/wchar: (\d+)/.exec(readText("/proc/thread-self/io", 256) ?? "")?.[1]) : NaN;
}
