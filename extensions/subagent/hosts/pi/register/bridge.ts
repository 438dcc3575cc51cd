import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { CHANNELS } from "../bridge/client.ts";
import type { Loader } from "./loader.ts";

export function registerBridge(pi: ExtensionAPI, loader: Loader): void {
  pi.events.on(CHANNELS.request, async (request) => (await loader.bridge()).reply(pi.events, loader, request));
  pi.on("session_start", () => pi.events.emit(CHANNELS.ready, { version: 1, available: true }));
}
