import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

export function findModel(ctx: ExtensionContext, name: string): Model<Api> | undefined {
  const slash = name.indexOf("/");
  return ctx.modelRegistry.find(name.slice(0, slash), name.slice(slash + 1));
}

/** Loads the provider's code by building a request and then dropping it. Nothing is sent. */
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
}
