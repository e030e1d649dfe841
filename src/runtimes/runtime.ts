import type { Capability, Environment, SpawnBackend, SpawnRequest, Stdio } from "../core/backend.ts";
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
  lacks?(permission: RuntimePermission, path?: string): string | null;
  environment?(): Record<string, string> | null;
  variable?(name: string): string | undefined | null;
  isTerminal?(fd: 0 | 1): boolean;
  readonly pipeFolder?: OperatingSystem["pipeFolder"] | undefined;
  /** Runs a tool to its end, where `node:child_process` would need more permissions. */
  runBlocking?(file: string, args: readonly string[]): void;
  /** It does not put the terminal's modes back at its exit. */
  readonly leavesModes?: boolean;
  /** A `node:fs` write that would block throws, and does not say how much of it went through. */
  readonly losesPartialWrites?: boolean;
  writeFile?(fd: number, bytes: Uint8Array, signal?: AbortSignal): Promise<void>;
}

/** What the backends of all three runtimes honour. Windows has no user or group ids, and no `/dev/ptmx`. */
export const CAPABILITIES: readonly Capability[] = process.platform === "win32"
  ? ["argv0"]
  : ["argv0", "uid", "gid", "terminal"];

/** A request's descriptors, as Node and Bun both take them. */
export function stdioOf(request: SpawnRequest): (number | "ignore" | "inherit" | "pipe")[] {
  const stdio = [request.stdin, request.stdout, request.stderr]
    .map((each) => typeof each === "object" ? each.fd : each === "stdout" ? "pipe" : each);
  for (const fd of request.descriptors ?? []) {
    while (stdio.length < fd) stdio.push("ignore");
    stdio[fd] = fd;
  }
  return stdio;
}

/** With verbatim arguments, the runtime does not quote the program's own name either. */
export function argv0Of({ file, argv0 = file, verbatimArguments }: SpawnRequest): string {
  return verbatimArguments ? `"${argv0}"` : argv0;
}

/** The request for a short-lived tool of our own, whose stdout is read. */
export function toolRequest(
  [file = "", ...args]: readonly string[],
  stdin: Stdio,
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
