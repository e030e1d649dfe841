import type { Clock } from "../../core/backend.ts";

export const clock: Clock = {
  // On Node, the first use of `performance` loads a dozen modules.
  now(): number {
    const [seconds, nanoseconds] = process.hrtime();
    return seconds * 1e3 + nanoseconds / 1e6;
  },
  schedule(callback: () => void, ms: number): () => void {
    const timer = setTimeout(callback, Math.ceil(ms));
    return () => clearTimeout(timer);
  },
};
