import type { Reply, Request } from "../../core/calls/blocking/worker-protocol.ts";
import { serve } from "../../core/calls/blocking/worker-service.ts";
import { detectRuntime } from "../detect.ts";
import { createHost } from "../system/system.ts";

/** Importing this puts the worker in the module graph, so that Deno caches, vendors and compiles it with the rest. */
export const WORKER_URL: string = import.meta.url;

/** The entry of the worker thread. Gives the handler of the blocked thread's requests. */
export function start(send: (reply: Reply, transfer?: ArrayBuffer[]) => void): (request: Request) => void {
  const host = createHost(detectRuntime(true), () => {
    throw new Error("The worker makes no blocking calls");
  });
  return serve(host, send);
}
