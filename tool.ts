/**
 * Tools for agent frameworks, with defaults that suit input which a model chooses.
 *
 * @example
 * ```ts
 * import { subprocessTool } from "runleash/tool";
 * const tool = subprocessTool({ policy: { allow: ["git"] } });
 * const { status, stdout } = await tool.execute({ command: "git --version" });
 * ```
 *
 * @module
 */
import { createRunner, which } from "./mod.ts";
import { makeTool, type SubprocessTool, type ToolOptions } from "./src/extras/tool/command/tool.ts";
import { PrivateFolder } from "./src/extras/tool/shell/folder.ts";
import { readShellOptions, type ShellOptions } from "./src/extras/tool/shell/options.ts";
import { makeShellTools, type ShellTools } from "./src/extras/tool/shell/tools.ts";
import { clock } from "./src/runtimes/system/clock.ts";

/** A tool that runs one command to its end. It throws if the host's options are wrong. */
export function subprocessTool(options: ToolOptions = {}): SubprocessTool {
  return makeTool(createRunner, options);
}

/**
 * A whole shell as three tools: commands that go on as jobs, typing, and a directory and variables that last.
 * It throws if the host's options are wrong.
 *
 * @example
 * ```ts
 * import { shellTools } from "runleash/tool";
 * await using shell = shellTools();
 * await shell.tools.run_shell.execute({ command: "cd /usr && export GREETING=hi" });
 * const { output } = await shell.tools.run_shell.execute({ command: "echo $GREETING from $PWD" });
 * ```
 */
export function shellTools(options: ShellOptions = {}): ShellTools {
  const config = readShellOptions(options, which);
  return makeShellTools({
    config,
    runner: createRunner(config.defaults),
    folder: new PrivateFolder(createRunner, config.settings.uid),
    clock: options.clock ?? clock,
    loadScreen: async () => (await import("./screen.ts")).screenOf,
  });
}

export { mcpHandler } from "./src/extras/tool/mcp.ts";

export type { ToolInput } from "./src/extras/tool/command/input.ts";
export type { SubprocessTool, ToolOptions, ToolOutput } from "./src/extras/tool/command/tool.ts";
export type { Tool, ToolContext } from "./src/extras/tool/definition.ts";
export type { Ending } from "./src/extras/tool/ending.ts";
export type { McpContext, McpResult } from "./src/extras/tool/mcp.ts";
export type { StandardProperties, ToolSchema } from "./src/extras/tool/schema.ts";
export type { ShellAnswer } from "./src/extras/tool/shell/answer.ts";
export type { ShellOptions, TakenOption } from "./src/extras/tool/shell/options.ts";
export type { PollJobInput, RunShellInput, ShellTools, StopJobInput } from "./src/extras/tool/shell/tools.ts";
