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
export {
  type SubprocessTool,
  subprocessTool,
  type ToolContext,
  type ToolOptions,
  type ToolOutput,
} from "./src/extras/tool/tool.ts";
export type { ToolInput, ToolSchema } from "./src/extras/tool/input.ts";
