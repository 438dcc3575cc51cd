import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/**
 * Copies the in-memory session to `file`, in pi's own format. Were pi to keep the file itself, it would need its path
 * at start-up, before the job exists, and a full disk would fail the run.
 */
export function keepHistory(pi: ExtensionAPI, { sessionManager }: ExtensionContext, file: string): void {
  if (sessionManager.getSessionFile()) return;
  let written = 0;
  const save = (): void => {
    const entries = [sessionManager.getHeader(), ...sessionManager.getEntries()];
    if (written >= entries.length) return;
    try {
      if (written === 0) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      // A job that starts again, after a retry or on another account, replaces the session that it had begun.
      writeFileSync(
        file,
        entries
          .slice(written)
          .map((entry) => `${JSON.stringify(entry)}\n`)
          .join(""),
        { mode: 0o600, flag: written === 0 ? "w" : "a" },
      );
      written = entries.length;
    } catch {
      // A file with a gap would mislead; the parent reports a follow-up that finds no history.
      written = Number.POSITIVE_INFINITY;
    }
  };
  pi.on("context", save);
  pi.on("tool_execution_start", save);
  pi.on("agent_settled", save);
}
