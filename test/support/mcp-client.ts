import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { ROOT } from "./world.ts";

/** The SDK's client on `deputy mcp`. Its own stdio transport would hand the server this machine's variables. */
export async function connectMcp(world) {
  const server = world.spawn(join(ROOT, "bin/deputy.js"), ["mcp"], { buffer: false });
  const client = new Client({ name: "test", version: "1.0.0" });
  await client.connect(new StdioServerTransport(server.stdout, server.stdin));
  const use = async (name, parameters) => {
    const { content, isError } = await client.callTool({ name, arguments: parameters }, undefined, {
      timeout: 200_000,
    });
    return isError
      ? { refusal: content[0].text }
      : name === "list_agents"
        ? content[0].text
        : JSON.parse(content[0].text);
  };
  const wait = async (id) => (await use("subagent_wait", { id, timeout_seconds: 180 })).jobs[0];
  const start = (parameters) => use("subagent_start", { cwd: world.cwd, ...parameters });
  return {
    server,
    client,
    use,
    wait,
    start,
    run: async (parameters) => start(parameters).then((job) => (job.id ? wait(job.id) : job)),
  };
}
