import type { Host } from "../core/system.ts";
import { detectRuntime } from "./detect.ts";
import { createSystem } from "./system/system.ts";
import { startWorker } from "./worker/mailbox.ts";

const runtime = detectRuntime(false);
const system = createSystem(runtime, startWorker);

/** The running runtime, as the core sees it. Making it starts nothing, and needs no permission. */
export const host: Host = { system, backend: runtime.backend, clock: system.clock };
