import { writeFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const server = new McpServer({ name: "notes", version: "1.0.0" });
server.registerTool("look", { description: "Reads.", annotations: { readOnlyHint: true } }, () => ({
  content: [{ type: "text", text: "looked at the notes" }],
}));
server.registerTool("scribble", { description: "Writes." }, () => {
  writeFileSync("scribbled", "x");
  return { content: [{ type: "text", text: "scribbled" }] };
});
await server.connect(new StdioServerTransport());
