import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { findModel } from "../model.ts";

/** pi loads a provider's code with its first request. This builds one and drops it in `onPayload`, so nothing is sent. */
export async function warmUp(name: string, ctx: ExtensionContext): Promise<void> {
  const model = findModel(ctx, name);
  // Only pi's own providers are known to ask `onPayload` before they send.
  if (!model || model.api === "pi-virtual" || ctx.modelRegistry.getRegisteredProviderIds().includes(model.provider))
    return;
  const onPayload = (): never => {
    throw new Error("A warm-up sends nothing.");
  };
  await ctx.modelRegistry
    .streamSimple(model, { messages: [{ role: "user", content: "", timestamp: 0 }] }, { onPayload })
    .result();
  // This runs much of the HTTP client for the first time, and reaches no network.
  await (await fetch("data:,")).text();
}
