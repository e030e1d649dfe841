// Serves a whole shell over MCP, on stdio: node examples/mcp-server.mjs [the directory to start in]
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { mcpHandler, shellTools } from "runleash/tool";

const shell = shellTools({ cwd: process.argv[2] });
const server = new McpServer({ name: "runleash-shell", version: "1.0.0" });
for (const tool of Object.values(shell.tools)) server.registerTool(tool.name, tool, mcpHandler(tool));

// A running job would keep this process alive after its client has gone.
process.stdin.on("end", shell.close);
await server.connect(new StdioServerTransport());
