import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** Takes the next entries of a session, each as one line of JSON. */
export type HistoryWriter = (lines: string[]) => void;

/**
 * Writes a session in pi's own format. Unless it `continues` the file, it replaces it: a job that starts again, after a
 * retry or on another account, gives up the session that it had begun.
 */
export function historyWriter(file: string, continues = false): HistoryWriter {
  let hasBegun = continues;
  let hasFailed = false;
  return (lines) => {
    if (hasFailed) return;
    try {
      if (!hasBegun) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      writeFileSync(file, lines.map((line) => `${line}\n`).join(""), { mode: 0o600, flag: hasBegun ? "a" : "w" });
      hasBegun = true;
    } catch {
      // A file with a gap would mislead; the parent reports a follow-up that finds no history.
      hasFailed = true;
    }
  };
}
