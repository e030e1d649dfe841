import { fileURLToPath } from "node:url";
import type { System } from "../../core/system.ts";
import { WORKER_URL } from "./main.ts";

/**
 * The worker's module: an expression that gives it or a promise of it, and whether it needs the host's loaders.
 * The npm build replaces this file with one that holds the module's whole text, so that it survives any bundler.
 */
export function workerModule(system: System): { readonly expression: string; readonly needsLoaders: boolean } {
  const flag = WORKER_URL.startsWith("file:") && system.lacks("read", fileURLToPath(new URL("../..", WORKER_URL)));
  if (flag) throw new Error(`Blocking calls cannot load their worker from the source without ${flag}`);
  return { expression: `import(${JSON.stringify(WORKER_URL)})`, needsLoaders: true };
}
