import { once } from "node:events";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { mcpServer } from "../../common/mcp.ts";
import { refuseInsideSubagent, StandaloneHost } from "../standalone.ts";
import { toolsOf } from "./tools.ts";

/** Serves on stdio until the client goes away, then stops its jobs so that they can be continued later. */
export async function serveMcp(): Promise<void> {
  refuseInsideSubagent();
  const host = new StandaloneHost();
  const server = mcpServer("deputy", toolsOf(host));
  await server.connect(new StdioServerTransport());
  await Promise.race([once(process.stdin, "end"), once(process, "SIGTERM"), once(process, "SIGINT")]);
  await host.runtime.close("The program that started the job quit.");
  await server.close();
}
