import type { Tool, ToolContext } from "./definition.ts";

/** What an MCP server passes to a handler. Version 1 of its SDK has the signal at the top, and version 2 in `mcpReq`. */
export interface McpContext extends ToolContext {
  /** The request. */
  readonly mcpReq?: ToolContext | undefined;
}

/** A tool's answer as MCP wants it. */
export type McpResult = {
  /** The answer as JSON. */
  content: { type: "text"; text: string }[];
  /** The answer. */
  structuredContent: { readonly status: string };
  /** The tool could not do what was asked. A command's own exit code does not count. */
  isError: boolean;
};

/** The callback for an MCP server's `registerTool`, with cancellation. */
export function mcpHandler(
  tool: Pick<Tool<unknown, McpResult["structuredContent"]>, "execute">,
): (input: unknown, context?: McpContext) => Promise<McpResult> {
  return async (input, context) => {
    const output = await tool.execute(input, context?.mcpReq ?? context);
    return {
      content: [{ type: "text", text: JSON.stringify(output) }],
      structuredContent: output,
      isError: !["success", "running", "stopped"].includes(output.status),
    };
  };
}
