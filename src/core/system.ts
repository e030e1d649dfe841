import type { Clock, Environment, Signal, SpawnBackend } from "./backend.ts";

/** What a sandboxed host may be denied: its variables, the file system, `/proc`, other programs and processes. */
export type Ability = "env" | "read" | "proc" | "run";

export interface FileFacts {
  readonly isFile: boolean;
  readonly isDirectory: boolean;
  readonly isExecutable: boolean;
}

/**
 * A program of our own in its own session. It never keeps the host alive. What it is told, it reads as lines of
 * `<name> <text>`: from its stdin until that ends, and then from the file that it has as stdout.
 */
export interface Helper {
  /** Sets the text for a name, at last to nothing. Both are short ASCII, and outlive the host once the call returns. */
  tell(name: string, text: string): void;
  readonly ended: Promise<unknown>;
}

/** A line to a worker thread, for a thread that blocks while it waits. */
export interface Mailbox {
  post(message: unknown): void;
  /** The next message, or `undefined` after `waitMs`. */
  receive(waitMs: number): unknown;
  close(): void;
}

export interface Endpoint {
  readonly address: string;
  readonly port: number;
  /** Present for TLS. */
  readonly tls?: { readonly serverName: string; readonly verify: boolean } | undefined;
}

/** The machine, as far as the core may touch it. Whatever looks and finds nothing gives `null`, and never throws. */
export interface System {
  readonly platform: string;
  readonly pid: number;
  /** Real time, for polling. Deadlines use the host's clock, which a user may replace. */
  readonly clock: Clock;
  /** Calls back once pending I/O has had its turn. */
  soon(callback: () => void): void;
  /** The flag that would grant an ability, or `null` when the host has it. */
  lacks(ability: Ability): string | null;
  /** Whether `/proc` is there to be read, and shows the host's own pid namespace. */
  hasProc(): boolean;

  cwd(): string;
  /** A copy of the host's variables, or `null` when it may not list them. */
  environment(): Record<string, string> | null;
  /** One of the host's variables, or `null` when it may not read that one. */
  variable(name: string): string | undefined | null;
  stdinIsTerminal(): boolean;

  inspect(path: string): FileFacts | null;
  realPath(path: string): string | null;
  readLink(path: string): string | null;
  listDirectory(path: string): string[] | null;
  /** The start of a file, a character for each byte. */
  readText(path: string, maxBytes?: number): string | null;
  openFile(path: string, mode: "read" | "write" | "append"): Promise<number>;
  writeFile(fd: number, bytes: Uint8Array): Promise<void>;
  closeFile(fd: number): void;

  /** Signals a process, or a group when `target` is negative. Says whether it exists. */
  kill(target: number, signal: Signal | 0): boolean;
  signalNumber(name: string): number | undefined;
  /** Takes over SIGINT and SIGTERM until the returned function is called. */
  onSignals(listener: (signal: Signal) => void): () => void;

  startHelper(argv: readonly string[], env: Environment): Helper | null;
  /** What a system tool printed, or `null` when it failed or took too long. */
  ask(argv: readonly string[]): Promise<string | null>;
  /** Starts the thread that serves blocking calls. */
  startWorker(): Mailbox;
  /** Connects, and with a `request`, sends it and gives the first line of the final answer. */
  exchange(endpoint: Endpoint, request: string | null, signal: AbortSignal): Promise<string>;
}

/** Everything outside the core that a call works with. */
export interface Host {
  readonly system: System;
  readonly backend: SpawnBackend;
  readonly clock: Clock;
}

/** Gives a function that makes something once for each system, when it is first asked for. */
export function perSystem<T>(make: (system: System) => T): (system: System) => T {
  const made = new WeakMap<System, T>();
  return (system) => {
    if (!made.has(system)) made.set(system, make(system));
    return made.get(system) as T;
  };
}
