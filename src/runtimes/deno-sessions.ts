import { interpreterOf } from "../core/plan/launch.ts";
import { fs, orNull } from "./builtins.ts";
import { lacks } from "./deno-permissions.ts";
import { readText } from "./files.ts";

const MOST_REMEMBERED = 256;

/**
 * Deno forks to start a session, which takes longer the more memory the host holds; through setsid(1) it need not.
 * But setsid reports a failed start as if it were the program's exit. So it is used only for a program that has
 * started directly before, and has not changed since.
 */
export class SessionShortcut {
  readonly #proven: Map<string, { readonly files: readonly string[]; readonly stamp: string }> = new Map();
  #setsid: string | undefined | null = null;

  /** The path of setsid, if the file can be started through it. */
  for(file: string): string | undefined {
    const proof = this.#proven.get(file);
    return proof && this.#tool() && stampOf(proof.files) === proof.stamp ? this.#tool() : undefined;
  }

  /** Notes that the file has started. */
  prove(file: string): void {
    if (!file.startsWith("/") || !this.#tool()) return;
    const interpreter = interpreterOf(readText(file, 256) ?? "");
    const files = interpreter ? [file, interpreter] : [file];
    if (this.#proven.size >= MOST_REMEMBERED) this.#proven.clear();
    this.#proven.set(file, { files, stamp: stampOf(files) });
  }

  #tool(): string | undefined {
    if (process.platform !== "linux" || lacks("run") || lacks("read")) return;
    if (this.#setsid === null) this.#setsid = ["/usr/bin/setsid", "/bin/setsid"].find((path) => fs.existsSync(path));
    return this.#setsid;
  }
}

function stampOf(files: readonly string[]): string {
  return files.map((file) => {
    const stats = orNull(() => fs.statSync(file));
    return stats && `${stats.ino} ${stats.mode} ${stats.size} ${stats.ctimeMs}`;
  }).join();
}
