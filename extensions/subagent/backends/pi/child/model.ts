import { setTimeout as delay } from "node:timers/promises";
import type { Api, Model, ThinkingLevel } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Assignment } from "../protocol.ts";

/** An extension may register its provider some time after the session starts, and pi has no event for that. */
const LATE_PROVIDER_MS = 5000;
const LOOK_AGAIN_MS = 25;
const ADVICE =
  "If an extension provides it, the child must load that extension: install it, pass it to pi with -e, or list it in the agent's `extensions`.";

export function findModel(ctx: ExtensionContext, name: string): Model<Api> | undefined {
  const slash = name.indexOf("/");
  return ctx.modelRegistry.find(name.slice(0, slash), name.slice(slash + 1));
}

export async function selectModel(pi: ExtensionAPI, ctx: ExtensionContext, assignment: Assignment): Promise<void> {
  if (assignment.model) await selectOnceUsable(pi, ctx, assignment.model, assignment.isBehindLauncher);
  if (assignment.thinking) pi.setThinkingLevel(assignment.thinking as ThinkingLevel);
}

async function selectOnceUsable(pi: ExtensionAPI, ctx: ExtensionContext, name: string, isFar: boolean): Promise<void> {
  const deadline = Date.now() + LATE_PROVIDER_MS;
  while (Date.now() < deadline) {
    const model = findModel(ctx, name);
    if (model && (await pi.setModel(model))) return;
    await delay(LOOK_AGAIN_MS);
  }
  throw new Error(`The child has no usable model ${name}. ${isFar ? adviceFromAfar(ctx) : ADVICE}`);
}

function adviceFromAfar({ modelRegistry }: ExtensionContext): string {
  const usable = modelRegistry.getAvailable().map(({ provider, id }) => `${provider}/${id}`);
  const some = usable.slice(0, 5).join(", ") || "none";
  return `It runs behind a launcher, on the far side's own models and keys. Set that model up over there, or name another. Some that it has: ${some}.`;
}
