import { bunRuntime } from "./bun/backend.ts";
import { denoRuntime } from "./deno/backend.ts";
import { nodeRuntime } from "./node/backend.ts";
import type { Runtime } from "./runtime.ts";

/** Deno and Bun both claim a version of Node, so they are asked about first. */
export function detectRuntime(isOwnWorker: boolean): Runtime {
  if (process.versions.deno) return denoRuntime();
  return process.versions.bun ? bunRuntime() : nodeRuntime(isOwnWorker);
}
