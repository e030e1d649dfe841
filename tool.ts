/**
 * A subprocess tool for agent frameworks, with defaults that suit input which a model chooses.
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
import { createRunner } from "./mod.ts";
import { makeTool, type SubprocessTool, type ToolOptions } from "./src/extras/tool/tool.ts";

/** Makes the tool. It throws if the host's options are wrong. */
export function subprocessTool(options: ToolOptions = {}): SubprocessTool {
  return makeTool(createRunner, options);
}

export type { SubprocessTool, ToolContext, ToolOptions, ToolOutput } from "./src/extras/tool/tool.ts";
export type { ToolInput, ToolSchema } from "./src/extras/tool/input.ts";
