import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "@sinclair/typebox";
import { NOTE_RECEIVED, PARENT_TOOLS } from "../../parent-tools.ts";
import { SIGNALS } from "../protocol.ts";

export function addParentTools(pi: ExtensionAPI): void {
  const reply = (text: string): { content: { type: "text"; text: string }[]; details: undefined } => ({
    content: [{ type: "text", text }],
    details: undefined,
  });
  pi.registerTool({
    name: "ask_parent",
    label: "Ask parent",
    description: PARENT_TOOLS.ask_parent,
    parameters: Type.Object({ question: Type.String() }),
    execute: async (_id, { question }, signal, _update, ctx) =>
      reply((await ctx.ui.input(SIGNALS.question, question, { signal })) ?? "No answer came."),
  });
  pi.registerTool({
    name: "message_parent",
    label: "Message parent",
    description: PARENT_TOOLS.message_parent,
    parameters: Type.Object({ message: Type.String() }),
    execute: async (_id, { message }, _signal, _update, ctx) => {
      ctx.ui.setStatus(SIGNALS.progress, message);
      return reply(NOTE_RECEIVED);
    },
  });
}
