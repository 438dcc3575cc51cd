import type { ExtensionFactory } from "@earendil-works/pi-coding-agent";
import { registerAgents } from "./agents.ts";
import { registerBridge } from "./bridge.ts";
import { registerCommands } from "./commands.ts";
import { registerEarlyStart } from "./early-start.ts";
import { Loader, type Parts } from "./loader.ts";
import { registerTools } from "./tools.ts";

/** All that runs when pi starts. pi calls the result again for each new session. */
export function createExtension(loadParts: () => Promise<Parts>): ExtensionFactory {
  let parts: Promise<Parts> | undefined;
  return (pi) => {
    const loader = new Loader(pi, () => (parts ??= loadParts()));
    const describeSubagentTool = registerTools(pi, loader);
    registerEarlyStart(pi, loader);
    registerCommands(pi, loader);
    registerAgents(pi, loader, describeSubagentTool);
    registerBridge(pi, loader);
  };
}
