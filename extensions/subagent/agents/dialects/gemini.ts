import type { Draft } from "../draft.ts";
import { asWord, readMaxTurns } from "./own.ts";

export function readGeminiKeys(draft: Draft): void {
  if (asWord(draft.values.get("kind")) === "remote")
    draft.fail("kind", "Remote Gemini agents cannot run here. Use it from Gemini CLI.");
  if (draft.file.dialect === "gemini" && (asWord(draft.values.get("kind")) || "local") !== "local")
    draft.report("warning", "kind", "`kind` must be local or remote. It is read as local.");
  readMaxTurns(draft, "max_turns");
  const minutes = draft.values.get("timeout_mins");
  if (minutes !== undefined && minutes !== null) draft.set("timeout", "timeout_mins", Number(minutes) * 60);
}
