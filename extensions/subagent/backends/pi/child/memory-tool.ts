import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { checked } from "../../../common/schema.ts";
import { MEMORY_TOOL } from "../../memory-tool.ts";
import { MemoryReply, SIGNALS } from "../protocol.ts";

export function addMemoryTool(pi: ExtensionAPI): void {
  pi.registerTool({
    ...MEMORY_TOOL,
    label: "Memory",
    async execute(_id, call, signal, _update, ctx) {
      const reply = await ctx.ui.input(SIGNALS.memory, JSON.stringify(call), { signal });
      const { text, isError } = checked(MemoryReply, JSON.parse(reply ?? "null"), "The parent's reply");
      if (isError) throw new Error(text);
      return { content: [{ type: "text", text }], details: undefined };
    },
  });
}
