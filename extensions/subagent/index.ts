import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { CHILD_MARKER } from "./common/vocabulary.ts";
import { registerBridge } from "./hosts/pi/bridge/listener.ts";
import { registerCommands } from "./hosts/pi/commands.ts";
import { Loader } from "./hosts/pi/loader.ts";
import { registerTools } from "./hosts/pi/tools.ts";

export default function deputy(pi: ExtensionAPI): void {
  if (process.env[CHILD_MARKER]) return;
  const loader = new Loader(pi);
  registerTools(pi, loader);
  registerCommands(pi, loader);
  registerBridge(pi, loader);
}
