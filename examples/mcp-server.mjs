// Serves the subprocess tool over MCP, on stdio: node examples/mcp-server.mjs [allowed programs]
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { subprocessTool } from "runleash/tool";

const programs = process.argv.slice(2);
const { execute, ...definition } = subprocessTool({
  policy: { allow: programs.length > 0 ? programs : ["git", "ls"] },
});

const server = new Server({ name: "runleash-example", version: "1.0.0" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: [definition] }));
server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal }) => {
  const output = await execute(params.arguments, { signal });
  return {
    content: [{ type: "text", text: JSON.stringify(output) }],
    structuredContent: output,
    isError: output.status !== "success",
  };
});
await server.connect(new StdioServerTransport());
