import { detectRuntime } from "./detect.ts";
import { createHost } from "./system/system.ts";
import { startWorker } from "./worker/port.ts";

/** The running runtime, as the core sees it. */
export const host: ReturnType<typeof createHost> = createHost(detectRuntime(false), startWorker);
