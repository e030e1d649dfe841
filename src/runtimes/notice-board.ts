import { Buffer } from "node:buffer";
import type { Environment } from "../core/backend.ts";
import type { Helper } from "../core/system.ts";
import { closeQuietly, fs, orNull } from "./system/builtins.ts";
import { readText } from "./system/files.ts";
import type { Runtime } from "./runtime.ts";

/** With O_DIRECTORY, Linux's flag for a file that never has a name. */
const UNNAMED = 0o20000000;
/** No row crosses a page, so none can be half written when the host is killed. */
const ROW_BYTES = 64;

/**
 * Starts a helper that acts only once the host is gone. A line on its stdin would wake it each time, which is a good
 * part of what a short run costs. So where it can, the host keeps each line in a row of a file in memory instead.
 */
export function startHelper(argv: readonly string[], env: Environment, runtime: Runtime): Helper {
  let board = process.platform === "linux" && !runtime.lacks?.("proc") ? orNull(openBoard) : null;
  const close = (): void => {
    if (board !== null) closeQuietly(board);
    board = null;
  };
  const rows = new Map<string, number>();
  const freeRows: number[] = [];
  let isFull = false;

  function pin(name: string, line: string, isLast: boolean): boolean {
    const row = rows.get(name) ?? (isFull ? undefined : freeRows.pop() ?? rows.size);
    if (board === null || row === undefined) return false;
    // Given a string, Deno would ignore the position.
    const [fd, bytes] = [board, Buffer.from(`${line.padEnd(ROW_BYTES - 1)}\n`)];
    if (!orNull(() => fs.writeSync(fd, bytes, 0, ROW_BYTES, row * ROW_BYTES))) {
      isFull = true;
      return false;
    }
    if (!isLast) rows.set(name, row);
    else if (rows.delete(name)) freeRows.push(row);
    return true;
  }

  try {
    const helper = runtime.spawnHelper(argv, env, board === null ? "ignore" : { fd: board });
    return {
      tell(name: string, text: string): void {
        const line = text ? `${name} ${text}` : name;
        if (!pin(name, line, text === "")) helper.write(`${line}\n`);
      },
      ended: helper.ended.then(close),
    };
  } catch (error) {
    close();
    throw error;
  }
}

function openBoard(): number | null {
  // A write past that limit would kill the host.
  if (!/^Max file size +unlimited/m.test(readText("/proc/self/limits", 4096) ?? "")) return null;
  return fs.openSync("/dev/shm", UNNAMED | fs.constants.O_DIRECTORY | fs.constants.O_RDWR, 0o600);
}
