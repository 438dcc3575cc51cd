import { createHash } from "node:crypto";
import type { UserMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Static, Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import type { Assignment } from "../protocol.ts";

/* An identical prefix is not enough for a provider to share the parent's history between sibling jobs. */

const Markable = Type.Object({ text: Type.Optional(Type.String()), cache_control: Type.Optional(Type.Unknown()) });
const Blocks = Type.Array(Markable);
const WithBreakpoints = Type.Object({ tools: Blocks, messages: Type.Array(Type.Object({ content: Type.Unknown() })) });
const WithCacheKey = Type.Object({ prompt_cache_key: Type.String() });

/** There the key is also the id of the connection's session, so it is left as it is. */
const API_WITH_SESSION_KEY = "openai-codex-responses";

/** Makes the parent's history a part of the request that a provider can cache by itself. */
export function shareBackground(pi: ExtensionAPI, { background, task, instructions }: Assignment): void {
  pi.on("message_end", ({ message }) => {
    if (!background || message.role !== "user") return undefined;
    return { message: splitAfter(message, task.slice(0, background.length), background.imageCount) };
  });
  pi.on("before_provider_request", ({ payload }, ctx) => {
    const text = storedBackground(ctx);
    if (!text) return;
    if (Value.Check(WithBreakpoints, payload)) moveBreakpoint(payload, text);
    // OpenAI routes a request to a cache by this key, and pi gives each session its own.
    if (Value.Check(WithCacheKey, payload) && ctx.model?.api !== API_WITH_SESSION_KEY)
      payload.prompt_cache_key = createHash("sha256").update(instructions).update(text).digest("hex");
  });
}

/** pi makes a prompt one block of text, followed by its images. This puts the history and its images before the rest. */
function splitAfter(message: UserMessage, text: string, imageCount: number): UserMessage {
  if (typeof message.content === "string") return message;
  const [prompt, ...images] = message.content;
  if (prompt?.type !== "text" || !prompt.text.startsWith(text)) return message;
  const rest = { ...prompt, text: prompt.text.slice(text.length) };
  return { ...message, content: [{ ...prompt, text }, ...images.toSpliced(imageCount, 0, rest)] };
}

/** It is read from the session, so that a follow-up finds it too. Only a prompt that was split has two blocks of text. */
function storedBackground({ sessionManager }: ExtensionContext): string | undefined {
  for (const entry of sessionManager.getEntries()) {
    if (entry.type !== "message" || entry.message.role !== "user") continue;
    const { content } = entry.message;
    const texts = typeof content === "string" ? [] : content.filter((block) => block.type === "text");
    return texts.length > 1 ? texts[0]?.text : undefined;
  }
  return undefined;
}

/**
 * Anthropic caches only up to a marked block, and pi's one mark in the messages comes after the task. A request may have
 * only four marks, so the history takes the one from the tools, which the system prompt's mark also covers.
 */
function moveBreakpoint({ tools, messages }: Static<typeof WithBreakpoints>, text: string): void {
  const markedTool = tools.find((tool) => tool.cache_control);
  if (!markedTool) return;
  const blocks = messages.flatMap(({ content }) => (Value.Check(Blocks, content) ? content : []));
  const start = blocks.findIndex((block) => block.text === text);
  const restAt = blocks.findIndex((block, at) => at > start && block.text !== undefined);
  const lastShared = blocks[restAt - 1];
  if (start < 0 || !lastShared) return;
  lastShared.cache_control = markedTool.cache_control;
  delete markedTool.cache_control;
}
