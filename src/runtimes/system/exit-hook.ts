import type { Runtime } from "../runtime.ts";
import { orNull } from "./builtins.ts";

const LONGEST_TOOL_MS = 5000;
const hooks = new Set<() => void>();

function runHooks(): void {
  for (const hook of hooks) orNull(hook);
}

function runBlocking(file: string, args: readonly string[]): void {
  const options = { stdio: "ignore", timeout: LONGEST_TOOL_MS, windowsHide: true } as const;
  process.getBuiltinModule("node:child_process").spawnSync(file, args, options);
}

/** All hooks share one listener, which is there only while one is. */
export function runAtExit(argvOf: () => readonly string[] | null, runtime: Runtime): () => void {
  const hook = (): void => {
    const [file, ...args] = argvOf() ?? [];
    if (file) (runtime.runBlocking ?? runBlocking)(file, args);
  };
  if (hooks.size === 0) process.on("exit", runHooks);
  hooks.add(hook);
  return () => {
    if (hooks.delete(hook) && hooks.size === 0) process.off("exit", runHooks);
  };
}
