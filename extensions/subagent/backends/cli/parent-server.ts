import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { Type } from "@sinclair/typebox";
import { digestOf } from "../../common/files.ts";
import { mcpServer, mcpTool } from "../../common/mcp.ts";
import type { RunChannel } from "../backend.ts";
import { NOTE_RECEIVED, PARENT_TOOLS } from "../parent-tools.ts";
import type { ParentServer } from "./cli.ts";

/** Serves one child until `signal` fires. Only that child is given the token. */
export async function serveParentTools(channel: RunChannel, signal: AbortSignal): Promise<ParentServer> {
  const token = randomBytes(32).toString("hex");
  const expected = Buffer.from(digestOf(`Bearer ${token}`));
  const tools = [
    mcpTool({
      name: "ask_parent",
      description: PARENT_TOOLS.ask_parent,
      parameters: Type.Object({ question: Type.String() }),
      readOnly: true,
      run: async ({ question }) => (await channel.askParent?.(question)) ?? "",
    }),
    mcpTool({
      name: "message_parent",
      description: PARENT_TOOLS.message_parent,
      parameters: Type.Object({ message: Type.String() }),
      readOnly: true,
      run: async ({ message }) => {
        channel.emit({ type: "progress", text: message });
        return NOTE_RECEIVED;
      },
    }),
  ];
  const http = createServer(async (request, response) => {
    if (!timingSafeEqual(expected, Buffer.from(digestOf(request.headers.authorization ?? ""))))
      return void response.writeHead(403).end();
    if (request.method !== "POST") return void response.writeHead(405).end();
    const server = mcpServer("parent", tools);
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.on("close", () => server.close());
    await server
      .connect(transport)
      .then(() => transport.handleRequest(request, response))
      .catch(() => response.destroy());
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  signal.addEventListener("abort", () => http.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`, token };
}
