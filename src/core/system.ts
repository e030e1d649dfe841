import type { Clock, Signal, SpawnBackend } from "./backend.ts";
import type { ProcessTrees } from "./containment.ts";

/** What a sandboxed host may be denied: its variables, the file system, or other programs. */
export type Permission = "env" | "read" | "run";

export interface FileFacts {
  readonly isFile: boolean;
  readonly isDirectory: boolean;
  readonly isExecutable: boolean;
}

/** A message port to a worker thread, for a thread that blocks while it waits. */
export interface WorkerPort {
  post(message: unknown): void;
  /** The next message, or `undefined` after `waitMs`. */
  receive(waitMs: number): unknown;
  close(): void;
}

/** The machine, as far as the core may touch it. A look-up that fails gives `null`, and never throws. */
export interface System {
  readonly platform: string;
  /** Why no call can be served here, such as a runtime that is too old. */
  readonly refusal: string | null;
  /** Real time, for polling. Deadlines use the host's clock, which a user may replace. */
  readonly clock: Clock;
  /** Calls back once pending I/O has had its turn. */
  soon(callback: () => void): void;
  /** Calls back after that time, unless the host has nothing else to live for. */
  later(callback: () => void, ms: number): void;
  /** The flag that would grant a permission, or `null` when the host has it. With no `path`, that is for all files. */
  lacks(permission: Permission, path?: string): string | null;

  cwd(): string;
  /** A copy of the host's variables, or `null` when it may not list them. */
  environment(): Record<string, string> | null;
  /** One of the host's variables, or `null` when it may not read that one. */
  variable(name: string): string | undefined | null;

  inspect(path: string): FileFacts | null;
  realPath(path: string): string | null;
  /** The start of a file, as latin1. */
  readText(path: string, maxBytes?: number): string | null;
  openFile(path: string, mode: "read" | "write" | "append"): Promise<number>;
  /** With `signal`, a write that waits for a reader can be given up. */
  writeFile(fd: number, bytes: Uint8Array, signal?: AbortSignal): Promise<void>;
  closeFile(fd: number): void;

  signalNumber(name: string): number | undefined;
  /** Takes over SIGINT and SIGTERM until the returned function is called. */
  onSignals(listener: (signal: Signal) => void): () => void;
  /** Starts the thread that serves blocking calls. */
  startWorker(): WorkerPort;
}

/** Everything outside the core that a call works with. */
export interface Host {
  readonly system: System;
  readonly trees: ProcessTrees;
  readonly backend: SpawnBackend;
  readonly clock: Clock;
}
