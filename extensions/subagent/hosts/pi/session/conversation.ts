import type { Message } from "@earendil-works/pi-ai";
import { buildSessionContext, convertToLlm, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ParentConversation } from "../../../plans/caller.ts";

const SUMMARY_REQUEST = `Write a digest of the conversation above for a colleague who will take over one part of the work. Cover the user's goal and
constraints, the decisions made, what was found (with paths and names), and what is still open. Be brief and exact. Do not continue the conversation.`;

/** Thinking is left out: it is the model's own, and no other provider accepts it. */
function asText(message: Message): string {
  if (message.role === "system") return "";
  const blocks =
    typeof message.content === "string" ? [{ type: "text" as const, text: message.content }] : message.content;
  const parts = blocks.flatMap((block) => {
    if (block.type === "text") return [block.text];
    if (block.type === "toolCall") return [`(calls ${block.name} ${JSON.stringify(block.arguments)})`];
    return block.type === "image" ? ["(an image)"] : [];
  });
  const speaker =
    message.role === "toolResult" ? `Result of ${message.toolName}` : message.role === "user" ? "User" : "Main agent";
  return parts.length > 0 ? `[${speaker}]\n${parts.join("\n")}` : "";
}

/** The active branch as it is now. The result holds no `ctx`, so it can outlive the session. */
export function conversationOf({ sessionManager, modelRegistry, model }: ExtensionContext): ParentConversation {
  const { messages } = buildSessionContext(sessionManager.getEntries(), sessionManager.getLeafId());
  return {
    messages: convertToLlm(messages).map(asText).filter(Boolean),
    contextWindow: model?.contextWindow,
    async summarise(conversation, signal) {
      if (!model)
        throw new Error('pi has no model to write the summary. Choose one with /model, or use context "full".');
      const content = `<conversation>\n${conversation}\n</conversation>\n\n${SUMMARY_REQUEST}`;
      const reply = await modelRegistry
        .streamSimple(model, { messages: [{ role: "user", content, timestamp: Date.now() }] }, { signal })
        .result();
      const text = reply.content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
      if (reply.stopReason !== "stop" || !text.trim()) {
        throw new Error(
          `The conversation could not be summarised (${reply.errorMessage ?? reply.stopReason}). Try again, or use context "full".`,
        );
      }
      return { text, usage: { ...reply.usage, cost: reply.usage.cost.total } };
    },
  };
}
