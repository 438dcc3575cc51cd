import { setTimeout as delay, setImmediate as nextTick } from "node:timers/promises";
import type { ExtensionAPI, McpServerConfig } from "@earendil-works/pi-coding-agent";
import { matchesTool } from "../../../common/access.ts";
import { messageOf } from "../../../common/errors.ts";
import type { Assignment } from "../protocol.ts";

const CONNECT_MS = 30_000;

/** Waits for the servers whose tools the agent names, so that those tools are in its first request. */
export async function connectServers(
  pi: ExtensionAPI,
  { mcpServers }: Assignment,
  named: string[],
  note: (text: string) => void,
): Promise<void> {
  const inline = Object.entries(mcpServers).filter(([, config]) => config);
  // pi checks the configuration itself. With this exposure the server shows as pending until it has connected.
  for (const [name, config] of inline)
    pi.registerMcpServer(name, { ...config, exposure: "deferred" } as McpServerConfig);
  if (inline.length > 0) await nextTick();
  const isNamed = (prefix: string): boolean =>
    named.some((pattern) => matchesTool(pattern, prefix) || matchesTool(`${prefix}*`, pattern));
  const wanted = pi.getPendingNamespaces().filter(({ namespace }) => isNamed(`${namespace.name}__`));
  await Promise.all(
    wanted.map(({ namespace, ready }) =>
      Promise.race([ready, delay(CONNECT_MS, undefined, { ref: false })]).catch((error) =>
        note(`${namespace.name} did not connect: ${messageOf(error)}`),
      ),
    ),
  );
}
