import { Buffer } from "node:buffer";
import path from "node:path";
import type { Environment } from "../../backend.ts";
import type { System } from "../../system.ts";
import { spellingIn, variableIn } from "../environment.ts";

/** What a batch file runs, if all that it does is to set variables and hand its arguments to one program. */
export interface Shim {
  readonly program: string;
  /** The shim's own, which come before the caller's. */
  readonly args: readonly string[];
  readonly env: Environment;
}

const LONGEST_SHIM = 64 * 1024;

/** The ways in which npm and pnpm find the shim's folder, check for node, and leave the batch file early. */
const FIND_FOLDER = /^GOTO start\n:find_dp0\nSET dp0=%~dp0\nEXIT \/b\n:start\nSETLOCAL\nCALL :find_dp0$/im;
const CHECK_FOR_NODE = /^WHERE node >NUL 2>NUL \|\| \(\n(ECHO .*\n)*EXIT \/b 1\n\)$/im;
const LEAVE_BATCH =
  /^(endLocal & )?goto #_undefined_# 2>NUL \|\| ((title %COMSPEC%|set PATHEXT=\S+|\(IF .*?\)) & )*/gim;
/** npm asks for its global prefix, in case a newer npm is installed there. */
const ASK_PREFIX = /^FOR \/F "delims=" %%F IN \('CALL "%NODE_EXE%" (.*)'\) DO \(\nSET "NPM_PREFIX_\w+=%%F\\(.*)"\n\)$/m;
/** Comments, and what concerns only cmd.exe itself: echo, scope, the window's title and the code page. */
const NO_EFFECT =
  /^($|::|REM\b|ECHO OFF$|(SET|END)LOCAL( \w+)?$|SET PATHEXT=%PATHEXT:|SET "ERRORLEVEL="|(?!.*%\*).*(_PNPM_|\\(chcp|mode)\.com"))/i;
const PASSES_EXIT_CODE = /^EXIT \/B( %ERRORLEVEL%)?$/i;
const BUILT_IN =
  /^(call|cd|copy|del|dir|echo|erase|exit|for|goto|if|md|mkdir|move|rd|ren|rename|rmdir|set|start|type)$/i;
/** A word is quoted, or else has nothing in it that cmd.exe would act on or split. */
const WORDS = /^(\s*("[^"]*"|%~dp0|[^\s"%&|<>^()!]))+\s*$/;

/** Does what npm.cmd does, in the one process that then becomes npm. */
const NEWEST_NPM = `const [bundled, upgraded, ...ask] = JSON.parse(process.argv[1]);
const answer = require("child_process").spawnSync(process.execPath, ask, { encoding: "utf8", windowsHide: true }).stdout;
const newer = answer?.trim() && require("path").join(answer.trim(), upgraded);
process.argv[1] = newer && require("fs").existsSync(newer) ? newer : bundled;
process.execArgv = [];
require("module").runMain();`.replaceAll("\n", " ");

/** Reads the shims of npm, pnpm, yarn and corepack, with no cmd.exe. Gives `null` at any line that does more. */
export function readShim(file: string, env: Environment, system: System): Shim | null {
  const content = Buffer.from(system.readText(file, LONGEST_SHIM) ?? "", "latin1").toString();
  const text = content.split("\n").map((line) => line.trim().replace(/^@/, "")).join("\n");
  const [, ask, upgraded] = ASK_PREFIX.exec(text) ?? [];
  const lines = text.replace(FIND_FOLDER, "SET dp0=%~dp0").replace(CHECK_FOR_NODE, "").replace(ASK_PREFIX, "")
    .replace(LEAVE_BATCH, "").split("\n").filter((line) => !NO_EFFECT.test(line));
  const batch = new BatchFile(file, env, system);
  const [program, ...args] = lines.every((line) => batch.step(line)) && batch.command || [];
  if (!program || BUILT_IN.test(program)) return null;
  const { dp0: _folder, _prog: _program, ...exported } = batch.env;
  if (!ask) return { program, args, env: exported };
  return { program, args: ["-e", NEWEST_NPM, JSON.stringify([args[0], upgraded, ...batch.words(ask)])], env: exported };
}

/** Follows `SET`, `IF EXIST` and `IF DEFINED` through a batch file, to the one command that it gives `%*`. */
class BatchFile {
  readonly env: Record<string, string>;
  command: string[] | undefined;
  readonly #folder: string;
  readonly #system: System;
  /** For each open `IF`, whether the lines now being read are in the branch that is taken. */
  readonly #branches: boolean[] = [];

  constructor(file: string, env: Environment, system: System) {
    this.env = { ...env };
    this.#folder = `${path.win32.dirname(file)}\\`;
    this.#system = system;
  }

  /** Says whether the line is understood. */
  step(line: string): boolean {
    const branches = this.#branches;
    if (line === ")") return branches.pop() !== undefined;
    if (/^\) ELSE \($/i.test(line)) return branches.length > 0 && branches.push(!branches.pop()) > 0;
    // Any other use of a percent sign is an argument by its number, or arithmetic on text.
    if (line.replace(/%%|%~dp0|%\w+%|%\*$/gi, "").includes("%")) return false;
    const [, not, file, name] = /^IF (NOT )?(?:EXIST "([^"]*)"|DEFINED (\w+)) \($/i.exec(line) ?? [];
    // A relative path would count from the child's folder, which makes it no shim's.
    if (file !== undefined && !/^(%|[a-z]:\\)/i.test(file)) return false;
    if (file !== undefined || name) {
      const holds = name ? variableIn(this.env, name, true) : this.#exists(this.#expand(file ?? ""));
      return branches.push(Boolean(holds) !== Boolean(not)) > 0;
    }
    if (branches.includes(false)) return !/[()]/.test(line.replace(/"[^"]*"/g, ""));
    if (this.command) return PASSES_EXIT_CODE.test(line);
    const [, variable, value = ""] = /^SET "(\w+)=([^"]*)"$/i.exec(line) ?? /^SET (\w+)=([^"&|<>^]*)$/i.exec(line) ??
      [];
    if (variable) this.env[spellingIn(this.env, variable)] = this.#expand(value);
    else if (/\s%\*$/.test(line) && WORDS.test(line.slice(0, -2))) this.command = this.words(line.slice(0, -2));
    return Boolean(variable ?? this.command);
  }

  words(text: string): string[] {
    return (text.match(/(?:"[^"]*"|[^\s"])+/g) ?? []).map((word) => this.#expand(word.replaceAll('"', "")))
      .map((word) => word.startsWith(this.#folder) ? path.win32.normalize(word) : word);
  }

  #exists(file: string): boolean {
    return path.win32.isAbsolute(file) && this.#system.inspect(path.win32.normalize(file)) !== null;
  }

  #expand(text: string): string {
    return text.replace(
      /%%|%~dp0|%(\w+)%/gi,
      (mark, name?: string) => name ? variableIn(this.env, name, true) ?? "" : mark === "%%" ? "%" : this.#folder,
    );
  }
}
