import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { CHANNELS } from "../bridge/client.ts";
import type { Serve } from "../bridge/requests.ts";
import type { Loader } from "./loader.ts";

export function registerBridge(pi: ExtensionAPI, loader: Loader): void {
  const serve: Serve = async (method, params) => {
    const { serveBridge, session } = await loader.load();
    return serveBridge(session, method, params);
  };
  pi.events.on(CHANNELS.request, async (request) => {
    // This much is enough to answer a ping.
    const { reply } = await import("../bridge/requests.ts");
    await reply(pi.events, request, loader.context ? serve : undefined);
  });
  pi.on("session_start", () => pi.events.emit(CHANNELS.ready, { version: 1, available: true }));
}
