import { createProcessTrees } from "../../containment/containment.ts";
import type { OperatingSystem } from "../../containment/os.ts";
import type { ByteSource, Environment, SpawnedProcess } from "../../core/backend.ts";
import { StreamDecoder } from "../../core/output/characters.ts";
import { Child } from "../../core/child.ts";
import { toSource } from "../../core/stdio/sources.ts";
import { type HostClock, within } from "../../core/timer.ts";
import type { Host, System, WorkerPort } from "../../core/system.ts";
import { ignore } from "../../core/promises.ts";
import { closeQuietly, fs, hasOwnProc, orNull, PROC_SWITCH } from "./builtins.ts";
import { runAtExit } from "./exit-hook.ts";
import { versionRefusal } from "./versions.ts";
import { clock, later, soon } from "./clock.ts";
import { inspect, openFile, readText, writeFile } from "./files.ts";
import { writeToHost } from "../pipes/host-output.ts";
import { type Runtime, type RuntimePermission, toolRequest } from "../runtime.ts";
import { rawVariables } from "./raw-variables.ts";
import { withDescriptor } from "./reserve.ts";
import { kill, onSignals, signalNumber } from "./signals.ts";

const TOOL_TIMEOUT_MS = 10_000;

/** The machine, over the built-ins that all three runtimes share. Making it starts nothing, and needs no permission. */
export function createHost(
  runtime: Runtime,
  startWorker: (system: OperatingSystem) => WorkerPort,
): Host & { readonly system: OperatingSystem } {
  const lacks = (permission: RuntimePermission, path?: string): string | null =>
    runtime.lacks?.(permission, path) ?? null;
  /** Looking where the host may not would raise a permission prompt. */
  const look = <T>(path: string, body: () => T): T | null =>
    lacks(path.startsWith("/proc") ? "proc" : "read", path) ? null : orNull(body);
  const mayAsk = (): boolean => !lacks("user");
  const system: OperatingSystem = {
    platform: process.platform,
    refusal: versionRefusal(),
    pid: process.pid,
    clock,
    soon,
    later,
    lacks,
    hasProc: () => !lacks("proc") && hasOwnProc(),
    cwd: () => currentFolder(system),
    environment(): Record<string, string> | null {
      const env = runtime.environment ? runtime.environment() : { ...process.env } as Record<string, string>;
      for (const { name, value } of env && system.hasProc() ? rawVariables() : []) {
        if (env && (name.includes("\ufffd") || system.variable(name) === value)) env[name] = value;
      }
      return env;
    },
    variable: runtime.variable ?? ((name) => Object.hasOwn(process.env, name) ? process.env[name] : undefined),
    isTerminal: runtime.isTerminal ?? ((fd) => process.getBuiltinModule("node:tty").isatty(fd)),
    inspect: (path) => look(path, () => inspect(path, mayAsk)),
    realPath: (path) => look(path, () => fs.realpathSync.native(path)),
    readLink: (path) => look(path, () => fs.readlinkSync(path)),
    listDirectory: (path) => look(path, () => withDescriptor(() => fs.readdirSync(path))),
    readText: (path, maxBytes) => look(path, () => readText(path, maxBytes)),
    openFile,
    writeFile(fd: number, bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
      const abilities = { hasProc: system.hasProc(), countsPartialWrites: !runtime.losesPartialWrites };
      return (fd <= 2 && writeToHost(fd, bytes, abilities, signal)) ||
        (runtime.writeFile ?? writeFile)(fd, bytes, signal);
    },
    closeFile: closeQuietly,
    kill,
    signalNumber,
    onSignals,
    startHelper: (argv, env, detached) => lacks("run") ? null : orNull(() => runtime.startHelper(argv, env, detached)),
    runTool: (argv, keepsTerminal = false) =>
      lacks("run") ? Promise.resolve(null) : runTool(argv, keepsTerminal, runtime, system).catch(() => null),
    startInputReader: async (argv) =>
      await runtime.spawnNative({ ...toolRequest(argv, "inherit"), stderr: "pipe", detached: false }) as
        & SpawnedProcess
        & Record<"stdout" | "stderr", ByteSource>,
    runAtExit: (argvOf) => lacks("run") ? ignore : runAtExit(argvOf, runtime),
    leavesModes: runtime.leavesModes ?? false,
    pipeFolder: () => runtime.pipeFolder?.() ?? null,
    isProcOff: () => system.variable(PROC_SWITCH) === "off",
    startWorker: () => startWorker(system),
  };
  const trees = createProcessTrees(system);
  const hostClock: HostClock = { ...clock, wasSuspendedSince: trees.wasSuspendedSince };
  return { system, trees, backend: runtime.backend, clock: hostClock };
}

/** `process.cwd` answers from a cache, which a renamed folder makes wrong. Windows lets nobody rename that folder. */
function currentFolder(system: OperatingSystem): string {
  if (system.platform === "win32") return process.cwd();
  // On Bun 1.3, the real path of "." comes from that cache too.
  const folder = system.hasProc() ? system.readLink("/proc/self/cwd") : system.realPath(".");
  return folder && !folder.endsWith(" (deleted)") ? folder : process.cwd();
}

async function runTool(
  argv: readonly string[],
  keepsTerminal: boolean,
  runtime: Runtime,
  system: System,
): Promise<string | null> {
  const systemRoot = system.platform === "win32" && system.variable("SystemRoot");
  const env: Environment = systemRoot ? { SystemRoot: systemRoot } : { LC_ALL: "C", TZ: "UTC" };
  const tool = await runtime.spawnNative({
    ...toolRequest(argv, "ignore", env),
    ...keepsTerminal && { detached: false },
  });
  const child = new Child(tool);
  const source = tool.stdout && toSource(tool.stdout, soon);
  const decoder = new StreamDecoder("utf-8");
  let answer = "";
  const read = source?.pump((chunk) => void (answer += decoder.write(chunk))).catch(ignore);
  if (await within(clock, TOOL_TIMEOUT_MS, Promise.all([read, child.ended]))) {
    return child.exit?.code === 0 ? answer : null;
  }
  child.kill("SIGKILL");
  source?.cancel();
  return null;
}
