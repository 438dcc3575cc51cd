import { aborted } from "node:util";
import type { Usage } from "../backends/usage.ts";
import { headAndTail } from "../common/text.ts";
import type { ContextMode } from "../common/vocabulary.ts";
import type { Execution } from "../jobs/execute.ts";
import type { ParentConversation } from "./caller.ts";

/** For backends that do not say. */
const ASSUMED_WINDOW = 128_000;
/** The history may fill half of the window, at a cautious three bytes a token. */
const BYTES_PER_WINDOW_TOKEN = 1.5;

/** Keeps the opening, which states the goal, and as much of the end as fits. */
export function fitConversation(messages: string[], contextWindow: number = ASSUMED_WINDOW): string {
  const budget = contextWindow * BYTES_PER_WINDOW_TOKEN;
  const whole = messages.join("\n\n");
  if (Buffer.byteLength(whole) <= budget) return whole;
  const [first = "", ...rest] = messages.map((message) => headAndTail(message, Math.floor(budget / 4), "\n[…]\n"));
  let room = budget - Buffer.byteLength(first) - 100;
  const dropped = rest.findLastIndex((message) => {
    room -= Buffer.byteLength(message) + 2;
    return room < 0;
  });
  return [first, ...(dropped < 0 ? [] : [`[${dropped + 1} messages left out]`]), ...rest.slice(dropped + 1)].join(
    "\n\n",
  );
}

/** For the jobs of one call. They share one summary, whose cost goes to the job that had it written. */
export function histories(
  conversation: ParentConversation,
): (mode: ContextMode, contextWindow?: number) => Execution["history"] {
  const { messages } = conversation;
  let summary: Promise<{ text: string; usage: Usage }> | undefined;
  const summarise = async (signal: AbortSignal): Promise<{ text: string; usage?: Usage }> => {
    // The job that began the summary may have been stopped, and then another writes it.
    const shared = summary && (await Promise.race([summary.catch(() => undefined), aborted(signal, summary)]));
    signal.throwIfAborted();
    if (shared) return { text: shared.text };
    summary = conversation.summarise(fitConversation(messages, conversation.contextWindow), signal);
    return summary;
  };
  return (mode, contextWindow) => {
    if (messages.length === 0) return undefined;
    return mode === "full" ? async () => ({ text: fitConversation(messages, contextWindow) }) : summarise;
  };
}
