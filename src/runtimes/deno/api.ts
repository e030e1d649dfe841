import type { Signal } from "../../core/backend.ts";

export interface DenoChild {
  readonly pid: number;
  readonly stdin: WritableStream<Uint8Array>;
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
  readonly status: Promise<{ readonly code: number; readonly signal: Signal | null }>;
  kill(signal: Signal): void;
  ref(): void;
  unref(): void;
}

/** The part of the `Deno` namespace in use. */
export interface DenoApi {
  readonly Command: new (file: string, options: object) => { spawn(): DenoChild; outputSync(): unknown };
  readonly env: { toObject(): Record<string, string>; get(name: string): string | undefined };
  readonly stdin: { isTerminal(): boolean };
  readonly stdout: { write(bytes: Uint8Array): Promise<number>; isTerminal(): boolean };
  readonly stderr: { write(bytes: Uint8Array): Promise<number> };
  readonly permissions: { querySync(what: object): { readonly state: string; readonly partial?: boolean } };
}

export function deno(): DenoApi {
  return (globalThis as unknown as { Deno: DenoApi }).Deno;
}
