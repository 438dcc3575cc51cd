import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Observable, until } from "../../../common/until.ts";

const POLL_MS = 200;

const clock: Observable = {
  subscribe(listener) {
    const timer = setInterval(listener, POLL_MS).unref();
    return () => clearInterval(timer);
  },
};

/** pi sends its last event about a compaction while it is still busy, and none when it has become idle. */
export function untilIdle(ctx: ExtensionContext, signal: AbortSignal): Promise<void> {
  return until(clock, () => ctx.isIdle(), signal);
}

/** pi sends extensions no event when a message has joined its queue. */
export function untilUserTypes(ctx: ExtensionContext, signal: AbortSignal): Promise<void> {
  return until(clock, () => ctx.hasPendingMessages(), signal);
}
