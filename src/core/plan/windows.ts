import path from "node:path";
import type { Environment } from "../backend.ts";
import type { Interruption } from "../fault.ts";
import type { System } from "../system.ts";
import { lookUp, trimWindowsName } from "./lookup.ts";
import { quoteWindowsArgument } from "./quoting.ts";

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

/** The program to start and its arguments, quoted for the command line; or why there is no safe way to do that. */
export function windowsLaunch(
  request: WindowsRequest,
  system: System,
): { file: string; args: string[] } | Interruption {
  const { executable, args } = request;
  const quoted = args.map((argument) => quoteWindowsArgument(argument));
  if (request.usesShell && isCmd(executable)) return { file: executable, args: [...CMD_SWITCHES, `"${args.at(-1)}"`] };
  if (!isBatchFile(executable)) return { file: executable, args: quoted };

  const script = shimScript(executable, system.readText(executable, 4096) ?? "");
  if (script) {
    const beside = path.win32.join(path.win32.dirname(executable), "node.exe");
    const node = lookUp(beside, request.env, request.cwd, system) ??
      lookUp("node.exe", request.env, request.cwd, system);
    if (node) return { file: node.path, args: [quoteWindowsArgument(script), ...quoted] };
  }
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
  return {
    file: windowsTool("cmd.exe", system),
    args: [...CMD_SWITCHES, `"${[`"${executable}"`, ...words].join(" ")}"`],
  };
}

/** The script that one of npm's shims hands to node, or `null` for any other batch file. */
function shimScript(shim: string, text: string): string | null {
  const [, ofPackage] = /SET "_prog=node"[^]*"%_prog%" +"%dp0%\\([^"%]+)" %\*\s*$/.exec(text) ?? [];
  const [, ofNpm] = /^SET "NP[MX]_CLI_JS=%~dp0\\(node_modules\\npm\\bin\\np[mx]-cli\.js)"/m.exec(text) ?? [];
  const script = ofPackage ?? ofNpm;
  return script ? path.win32.join(path.win32.dirname(shim), script) : null;
}
