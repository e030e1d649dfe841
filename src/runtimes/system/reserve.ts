import { codeOf } from "../../core/fault.ts";
import { closeQuietly, fs, openOwn, orNull } from "./builtins.ts";

let reserve: number | null = null;

/** Keeps one descriptor back, so that limits are still enforced in a host that has used up all the others. */
export function reserveDescriptor(): void {
  reserve ??= orNull(() => openOwn("/dev/null", fs.constants.O_RDONLY));
}

/** Runs a look-up that needs one descriptor for its duration. */
export function withDescriptor<T>(look: () => T): T {
  try {
    return look();
  } catch (error) {
    if (reserve === null || codeOf(error) !== "EMFILE") throw error;
    closeQuietly(reserve);
    reserve = null;
    try {
      return look();
    } finally {
      reserveDescriptor();
    }
  }
}
