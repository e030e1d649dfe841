import type { SpawnedProcess, SpawnRequest } from "../core/backend.ts";
import { interpreterOf } from "../core/plan/launch.ts";
import { fs, orNull } from "./builtins.ts";
import { lacks } from "./deno-permissions.ts";
import { readText } from "./files.ts";

type Spawn = (request: SpawnRequest) => SpawnedProcess;

const MOST_REMEMBERED = 256;

/**
 * Deno forks to start a session, which takes longer the more memory the host holds; through setsid(1) it need not.
 * But setsid reports a failed start as if it were the program's exit. So it is used only for a program that
 * has started directly before, and has not changed since.
 */
export function withSetsid(spawn: Spawn): Spawn {
  const proven = new Map<string, { readonly files: readonly string[]; readonly stamp: string }>();
  let setsid: string | undefined;

  return (request) => {
    const { file, args, detached } = request;
    if (!detached || process.platform !== "linux" || lacks("run") || lacks("read")) return spawn(request);
    const proof = proven.get(file);
    if (setsid && proof && stampOf(proof.files) === proof.stamp) {
      return spawn({ ...request, file: setsid, args: [file, ...args], detached: false });
    }
    const child = spawn(request);
    setsid ??= ["/usr/bin/setsid", "/bin/setsid"].find((path) => fs.existsSync(path));
    if (setsid && file.startsWith("/")) {
      const interpreter = interpreterOf(readText(file, 256) ?? "");
      const files = interpreter ? [file, interpreter] : [file];
      if (proven.size >= MOST_REMEMBERED) proven.clear();
      proven.set(file, { files, stamp: stampOf(files) });
    }
    return child;
  };
}

function stampOf(files: readonly string[]): string {
  return files.map((file) => {
    const stats = orNull(() => fs.statSync(file));
    return stats && `${stats.ino} ${stats.mode} ${stats.size} ${stats.ctimeMs}`;
  }).join();
}
