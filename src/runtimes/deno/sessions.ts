import type { SpawnedProcess, SpawnRequest } from "../../core/backend.ts";
import { interpreterOf } from "../../core/plan/launch.ts";
import { fs, orNull } from "../system/builtins.ts";
import { lacks } from "./permissions.ts";
import { readText } from "../system/files.ts";

type Spawn = (request: SpawnRequest) => SpawnedProcess;

const MOST_REMEMBERED = 256;
const HEAD_BYTES = 4096;
const SYSTEM_FOLDERS = /^\/(usr|bin|sbin)\//;
/** The start of an ELF file, with its word size and byte order, its processor and its loader. */
const ELF = /^\x7fELF(..).{12}(..).*?(\/lib[^\0]*\/ld-[^\0]+)/s;

/**
 * Deno forks to start a session, which takes longer the more memory the host holds, and drops root's supplementary
 * groups. Through setsid(1) it does neither. But setsid reports a failed start as if it were the program's exit. So it
 * is used only for a program that is sure to start: one of the system's own, or one that has, and is unchanged since.
 */
export function withSetsid(spawn: Spawn): Spawn {
  const proven = new Map<string, { readonly files: readonly string[]; readonly stamp: string }>();
  let setsid: string | null | undefined;

  return (request) => {
    const { file, args, detached } = request;
    if (!detached || process.platform !== "linux" || lacks("run") || lacks("read")) return spawn(request);
    if (setsid === undefined) setsid = ["/usr/bin/setsid", "/bin/setsid"].find((path) => fs.existsSync(path)) ?? null;
    if (!setsid || !file.startsWith("/")) return spawn(request);
    const wrapped = { ...request, file: setsid, args: [file, ...args], detached: false };
    // When setsid itself cannot start, nothing has run.
    const spawnWrapped = (): SpawnedProcess => orNull(() => spawn(wrapped)) ?? spawn(request);
    const proof = proven.get(file);
    if (proof && stampOf(proof.files) === proof.stamp) return spawnWrapped();

    const interpreter = interpreterOf(readText(file, HEAD_BYTES) ?? "");
    const files = interpreter ? [file, interpreter] : [file];
    const isSure = files.every(isSystemProgram) && areBuiltAlike(interpreter ?? file, setsid);
    const child = isSure ? spawnWrapped() : spawn(request);
    if (proven.size >= MOST_REMEMBERED) proven.clear();
    proven.set(file, { files, stamp: stampOf(files) });
    return child;
  };
}

/** Elsewhere, a file may be on a mount that runs nothing, or be open for writing. */
function isSystemProgram(file: string): boolean {
  const mode = orNull(() => SYSTEM_FOLDERS.test(fs.realpathSync.native(file)) ? fs.statSync(file).mode : 0) ?? 0;
  return (mode & 0o111) === 0o111;
}

function areBuiltAlike(...files: readonly [string, string]): boolean {
  const [first, second] = files.map((file) => ELF.exec(readText(file, HEAD_BYTES) ?? "")?.slice(1).join());
  return first !== undefined && first === second;
}

function stampOf(files: readonly string[]): string {
  return files.map((file) => {
    const stats = orNull(() => fs.statSync(file));
    return stats && `${stats.ino} ${stats.mode} ${stats.size} ${stats.ctimeMs}`;
  }).join();
}
