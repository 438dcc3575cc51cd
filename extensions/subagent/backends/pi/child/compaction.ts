import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/**
 * pi compacts a nearly full context as soon as the answer is written, which costs a request that the parent waits for.
 * Most jobs are never continued, and pi compacts before a follow-up's first request anyway.
 */
export function skipCompactionAfterAnswer(pi: ExtensionAPI): void {
  let hasAnswered = false;
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") hasAnswered = message.stopReason === "stop";
  });
  pi.on("input", () => {
    hasAnswered = false;
  });
  pi.on("session_before_compact", ({ willRetry }, ctx) => {
    const hasMoreToDo = !hasAnswered || willRetry || ctx.hasPendingMessages();
    return hasMoreToDo ? undefined : { cancel: true };
  });
}
