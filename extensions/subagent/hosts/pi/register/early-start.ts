import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Loader } from "./loader.ts";

/** A model takes seconds to write a task, which is time enough to start the children for it. */
export function registerEarlyStart(pi: ExtensionAPI, loader: Loader): void {
  let started = 0;
  pi.on("message_start", () => {
    started = 0;
  });
  pi.on("message_update", ({ assistantMessageEvent: update }, ctx) => {
    if (update.type !== "toolcall_start" && update.type !== "toolcall_delta") return;
    const needed = childrenNeeded(update.partial);
    if (needed <= started) return;
    started = needed;
    // Whatever fails here fails again in the call itself, where it is reported.
    getReady(loader, ctx, needed).catch(() => {});
  });
}

function childrenNeeded({ content }: AssistantMessage): number {
  let count = 0;
  for (const block of content) {
    if (block.type !== "toolCall" || block.name !== "subagent") continue;
    const { tasks } = block.arguments;
    count += Array.isArray(tasks) ? Math.max(1, tasks.length) : 1;
  }
  return count;
}

async function getReady(loader: Loader, ctx: ExtensionContext, children: number): Promise<void> {
  const { startEarly } = await (await loader.parts()).earlyStart();
  startEarly(ctx, children);
  const { session } = await loader.load();
  session.readAhead();
}
