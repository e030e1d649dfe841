import type { System } from "../../core/system.ts";

/**
 * The worker's module: an expression that gives it or a promise of it, and whether it needs the host's loaders.
 * The npm build replaces this file with one that holds the module's whole text, so that it survives any bundler.
 */
export function workerModule(system: System): { readonly expression: string; readonly needsLoaders: boolean } {
  const url = new URL("./main.ts", import.meta.url);
  const flag = url.protocol === "file:" && system.lacks("read");
  if (flag) throw new Error(`Blocking calls cannot load their worker from the source without ${flag}`);
  return { expression: `import(${JSON.stringify(url.href)})`, needsLoaders: true };
}
