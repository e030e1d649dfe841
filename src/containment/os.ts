import type { ByteSource, Environment, Exit, Signal, SpawnedProcess } from "../core/backend.ts";
import type { Permission, System } from "../core/system.ts";

/** Where the system keeps its own programs. */
export const SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin";

/** A long-lived program of our own. It never keeps the host alive. */
export interface Helper {
  readonly pid: number;
  /** Writes to its stdin. A short text has arrived by the time the call returns. */
  write(text: string): void;
  readonly ended: Promise<Exit>;
}

/** What containment needs from a runtime, beyond what the core does. */
export interface OperatingSystem extends System {
  readonly pid: number;
  lacks(permission: Permission | "proc", path?: string): string | null;
  /** Whether `/proc` can be read, and shows the host's own pid namespace. */
  hasProc(): boolean;
  /** The host has been told to do as it would on a system that has no `/proc`. */
  isProcOff(): boolean;
  isTerminal(fd: 0 | 1): boolean;
  readLink(path: string): string | null;
  listDirectory(path: string): string[] | null;
  /** Signals a process, or a group when `target` is negative. Says whether it exists. */
  kill(target: number, signal: Signal | 0): boolean;
  /** Starts a helper in a session of its own, or else in the host's process group. */
  startHelper(argv: readonly string[], env: Environment, detached: boolean): Helper | null;
  /** What a system tool printed, or `null` when it failed or took too long. */
  runTool(argv: readonly string[], keepsTerminal?: boolean): Promise<string | null>;
  /** Starts a tool that has the host's stdin and process group. Its outputs must be pumped at once. */
  startInputReader(argv: readonly string[]): Promise<SpawnedProcess & Record<"stdout" | "stderr", ByteSource>>;
  /** Has a tool run as the host exits, until the returned function is called. */
  runAtExit(argvOf: () => readonly string[] | null): () => void;
  /** The runtime does not put the terminal's modes back at its exit. */
  readonly leavesModes: boolean;
  /** The folder of the host's named pipes, where it uses those. */
  pipeFolder(): string | null;
}
