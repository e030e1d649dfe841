import path from "node:path";
import type { Environment, SpawnRequest } from "../../backend.ts";
import { type Interruption, quote, startFailure } from "../../fault.ts";
import type { System } from "../../system.ts";
import { lookUp, trimWindowsName } from "../lookup.ts";
import { quoteWindowsArgument } from "../quoting.ts";
import { readShim } from "./shims.ts";

/** No AutoRun commands, no delayed expansion, and the outer quotes of what follows are stripped. */
const CMD_SWITCHES = ["/d", "/v:off", "/s", "/c"];

/** A program of Windows itself, by a path that neither `PATH` nor the current folder can change. */
export function windowsTool(name: string, system: System): string {
  return path.win32.join(system.variable("SystemRoot") || "C:\\Windows", "System32", name);
}

export function windowsShellCommand(script: string, shell: true | string, system: System): string[] {
  const program = shell === true ? windowsTool("cmd.exe", system) : shell;
  return isCmd(program) ? [program, ...CMD_SWITCHES, script] : [program, "-c", script];
}

function isCmd(program: string): boolean {
  return /^cmd(\.exe)?$/i.test(path.win32.basename(program));
}

function isBatchFile(file: string): boolean {
  // `tool.cmd::$DATA` is the same file again.
  return path.win32.basename(file).split(":").some((part) => /\.(bat|cmd)$/i.test(trimWindowsName(part)));
}

export interface WindowsRequest {
  readonly executable: string;
  readonly args: readonly string[];
  readonly usesShell: boolean;
  readonly allowBatchFiles: boolean;
  readonly env: Environment;
  readonly cwd: string;
}

type WindowsLaunch = Pick<SpawnRequest, "file" | "args" | "verbatimArguments"> & Partial<Pick<SpawnRequest, "env">>;

/** pnpm's `pn` leads through three. */
const MOST_SHIMS = 4;

/** The program to start and its arguments, or why there is no safe way to do that. Only cmd.exe gets them verbatim. */
export function windowsLaunch(request: WindowsRequest, system: System): WindowsLaunch | Interruption {
  const { executable, args } = request;
  if (request.usesShell && isCmd(executable)) return throughCmd(executable, args.at(-1) ?? "");
  if (!isBatchFile(executable)) return { file: executable, args, verbatimArguments: false };
  return pastShims(request, system, MOST_SHIMS) ?? batchLaunch(request, system);
}

function throughCmd(file: string, line: string): WindowsLaunch {
  return { file, args: [...CMD_SWITCHES, `"${line}"`], verbatimArguments: true };
}

/** Starts what the shim would start. Gives `null` for any other batch file. */
function pastShims(request: WindowsRequest, system: System, most: number): WindowsLaunch | Interruption | null {
  const shim = most > 0 ? readShim(request.executable, request.env, system) : null;
  if (!shim) return null;
  const { program, env } = shim;
  const file = lookUp(program, env, request.cwd, system)?.path;
  if (!file) {
    return startFailure(
      "not-found",
      `The program ${quote(program)}, which ${quote(request.executable)} runs, was not found`,
    );
  }
  const args = [...shim.args, ...request.args];
  if (isBatchFile(file)) return pastShims({ ...request, executable: file, args, env }, system, most - 1);
  return /\.(exe|com)$/i.test(file) && !isCmd(file) ? { file, args, env, verbatimArguments: false } : null;
}

function batchLaunch(request: WindowsRequest, system: System): WindowsLaunch | Interruption {
  const { executable, args } = request;
  if (!request.allowBatchFiles) {
    return { status: "blocked", code: "batch-file", message: "Batch files run only with allowBatchFiles: true" };
  }
  // Between quotes, cmd.exe leaves parentheses alone, as in "Program Files (x86)".
  if (/[%!^&|<>"\r\n]/.test(executable) || args.some((argument) => /[%!^&|<>"()\r\n]/.test(argument))) {
    const message = "A batch file's path or argument has a character that cmd.exe would act on";
    return { status: "blocked", code: "batch-argument", message };
  }
  // A batch file also splits its arguments at commas, semicolons and equals signs.
  const words = args.map((argument) => quoteWindowsArgument(argument, /[,;=]/.test(argument)));
  return throughCmd(windowsTool("cmd.exe", system), [`"${executable}"`, ...words].join(" "));
}
