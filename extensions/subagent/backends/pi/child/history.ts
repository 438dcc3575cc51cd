import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type HistoryWriter, historyWriter } from "../history-file.ts";
import { type Assignment, SIGNALS } from "../protocol.ts";

/**
 * Copies the session to the job's file as it grows, or to the parent when that file is on another machine. Were pi to
 * keep the file itself, it would need its path at start-up, before the job exists, and a full disk would fail the run.
 */
export function keepHistory(pi: ExtensionAPI, ctx: ExtensionContext, { history }: Assignment): void {
  if ("entriesAtParent" in history) {
    const sendToParent: HistoryWriter = (lines) => {
      for (const line of lines) ctx.ui.setStatus(SIGNALS.historyEntry, line);
    };
    copyEntries(pi, ctx, history.entriesAtParent, sendToParent);
  } else if (!ctx.sessionManager.getSessionFile()) {
    copyEntries(pi, ctx, 0, historyWriter(history.file));
  }
}

function copyEntries(pi: ExtensionAPI, { sessionManager }: ExtensionContext, from: number, write: HistoryWriter): void {
  let copied = from;
  const copy = (): void => {
    const entries = [sessionManager.getHeader(), ...sessionManager.getEntries()].slice(copied);
    copied += entries.length;
    if (entries.length > 0) write(entries.map((entry) => JSON.stringify(entry)));
  };
  pi.on("context", copy);
  pi.on("tool_execution_start", copy);
  pi.on("agent_settled", copy);
}
