import type { Environment, SpawnBackend, SpawnRequest } from "../core/backend.ts";
import type { Helper, OperatingSystem } from "../containment/os.ts";

/** `"user"` is the right to know who the host runs as. */
export type RuntimePermission = Parameters<OperatingSystem["lacks"]>[0] | "user";
export type Spawn = SpawnBackend["spawn"];

/** The few things that each runtime does in its own way. `OperatingSystem` is written once over them. */
export interface Runtime {
  /** The backend for users' commands. */
  readonly backend: SpawnBackend;
  /** The runtime's own call, with its own pipes. */
  readonly spawnNative: Spawn;
  /** Starts a program of our own, which never keeps the host alive. It may throw. */
  startHelper(argv: readonly string[], env: Environment, detached: boolean): Helper;
  lacks?(permission: RuntimePermission): string | null;
  environment?(): Record<string, string> | null;
  variable?(name: string): string | undefined | null;
  stdinIsTerminal?(): boolean;
  /** A `node:fs` write that would block throws, and does not say how much of it went through. */
  readonly losesPartialWrites?: boolean;
  writeFile?(fd: number, bytes: Uint8Array, signal?: AbortSignal): Promise<void>;
}

/** A request's three streams, as Node and Bun both take them. */
export function stdioOf({ stdin, stdout, stderr }: SpawnRequest): (number | "ignore" | "inherit" | "pipe")[] {
  return [stdin, stdout, stderr].map((each) => typeof each === "object" ? each.fd : each === "stdout" ? "pipe" : each);
}

/** The request for a short-lived tool of our own, whose stdout is read. */
export function toolRequest(
  [file = "", ...args]: readonly string[],
  stdin: "ignore" | "pipe",
  env: Environment = {},
): SpawnRequest {
  const windows = process.platform === "win32";
  const cwd = windows ? process.getBuiltinModule("node:path").parse(file).root : "/";
  return {
    file,
    args,
    cwd,
    env,
    extendEnv: false,
    stdin,
    stdout: "pipe",
    stderr: "ignore",
    detached: !windows,
    verbatimArguments: false,
  };
}
