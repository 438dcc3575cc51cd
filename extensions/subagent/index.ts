import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { CHILD_MARKER } from "./common/vocabulary.ts";
import { registerAgents } from "./hosts/pi/register/agents.ts";
import { registerBridge } from "./hosts/pi/register/bridge.ts";
import { registerCommands } from "./hosts/pi/register/commands.ts";
import { registerEarlyStart } from "./hosts/pi/register/early-start.ts";
import { Loader } from "./hosts/pi/register/loader.ts";
import { registerTools } from "./hosts/pi/register/tools.ts";

export default function deputy(pi: ExtensionAPI): void {
  if (process.env[CHILD_MARKER]) return;
  const loader = new Loader(pi);
  const describeSubagentTool = registerTools(pi, loader);
  registerEarlyStart(pi, loader);
  registerCommands(pi, loader);
  registerAgents(pi, loader, describeSubagentTool);
  registerBridge(pi, loader);
}
