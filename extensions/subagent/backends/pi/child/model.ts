import { setTimeout as delay } from "node:timers/promises";
import type { Api, Model, ThinkingLevel } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Assignment } from "../protocol.ts";

/** An extension may register its provider some time after the session starts, and pi has no event for that. */
const LATE_PROVIDER_MS = 5000;
const LOOK_AGAIN_MS = 25;

export function findModel(ctx: ExtensionContext, name: string): Model<Api> | undefined {
  const slash = name.indexOf("/");
  return ctx.modelRegistry.find(name.slice(0, slash), name.slice(slash + 1));
}

export async function selectModel(pi: ExtensionAPI, ctx: ExtensionContext, assignment: Assignment): Promise<void> {
  if (assignment.model) await selectOnceUsable(pi, ctx, assignment.model);
  if (assignment.thinking) pi.setThinkingLevel(assignment.thinking as ThinkingLevel);
}

async function selectOnceUsable(pi: ExtensionAPI, ctx: ExtensionContext, name: string): Promise<void> {
  const deadline = Date.now() + LATE_PROVIDER_MS;
  while (Date.now() < deadline) {
    const model = findModel(ctx, name);
    if (model && (await pi.setModel(model))) return;
    await delay(LOOK_AGAIN_MS);
  }
  throw new Error(
    `The child has no usable model ${name}. If an extension provides it, the child must load that extension: install it, pass it to pi with -e, or list it in the agent's \`extensions\`.`,
  );
}
