import type { Environment, SpawnRequest } from "../../core/backend.ts";
import { variableIn } from "../../core/plan/environment.ts";
import { fs, orNull } from "./builtins.ts";
import { readText } from "./files.ts";

/** libuv passes these on from the host whenever they are missing. To Windows, an empty variable is as good as none. */
const FORCED_VARIABLES =
  "HOMEDRIVE HOMEPATH LOGONSERVER PATH SYSTEMDRIVE SYSTEMROOT TEMP USERDOMAIN USERNAME USERPROFILE WINDIR".split(" ");
const GUI_SUBSYSTEM = 2;

/** The spawn options that Node and Bun, which both use libuv there, need on Windows. */
export function windowsOptions({ file, env, verbatimArguments }: SpawnRequest): {
  readonly env?: Environment;
  readonly windowsHide?: boolean;
  readonly windowsVerbatimArguments?: boolean;
} {
  if (process.platform !== "win32") return {};
  const missing = FORCED_VARIABLES.filter((name) => variableIn(env, name, true) === undefined && process.env[name]);
  return {
    env: { ...env, ...Object.fromEntries(missing.map((name) => [name, ""])) },
    // Hiding gives the child a console of its own, which Ctrl-C does not reach, and it hides a GUI program's windows.
    // It is only for a console program under a host with no console, which would otherwise open a window.
    windowsHide: !hasConsole() && !isGuiProgram(readText(file, 4096) ?? ""),
    windowsVerbatimArguments: verbatimArguments,
  };
}

function hasConsole(): boolean {
  return orNull(() => fs.closeSync(fs.openSync("\\\\.\\CONOUT$", "r+"))) !== null;
}

/** Reads the subsystem from the start of an executable, as latin1. */
export function isGuiProgram(head: string): boolean {
  const header = head.charCodeAt(0x3c) + 256 * head.charCodeAt(0x3d);
  return head.startsWith("PE\0\0", header) && head.charCodeAt(header + 0x5c) === GUI_SUBSYSTEM;
}
