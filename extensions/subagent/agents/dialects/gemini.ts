import type { Draft } from "../draft.ts";
import { readMaxTurns } from "./own.ts";

export function readGeminiKeys(draft: Draft): void {
  if (draft.values.get("kind") === "remote")
    draft.fail("kind", "Remote Gemini agents cannot run here. Use it from Gemini CLI.");
  readMaxTurns(draft, "max_turns");
  const minutes = draft.values.get("timeout_mins");
  if (minutes !== undefined && minutes !== null) draft.set("timeout", "timeout_mins", Number(minutes) * 60);
}
