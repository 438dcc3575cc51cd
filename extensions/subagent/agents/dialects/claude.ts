import type { Draft } from "../draft.ts";

/** A mode that skips Claude Code's prompts is not read as `yolo`: only `permission` grants that. */
const WRITING_MODES = [
  "default",
  "acceptedits",
  "auto",
  "dontask",
  "bypasspermissions",
  "manual",
  "delegate",
  "ignore",
];

export function readClaudeKeys(draft: Draft): void {
  const { values } = draft;
  const mode = String(values.get("permissionMode") ?? "default").toLowerCase();
  if (!WRITING_MODES.includes(mode)) {
    if (mode !== "plan")
      draft.report("error", "permissionMode", `Unknown \`permissionMode\` "${mode}", read as \`plan\` (read-only).`);
    draft.limitPermission("permissionMode", "read-only");
  }
  if (values.has("allowed-tools")) draft.allowOnly("allowed-tools", values.get("allowed-tools"));
  if (values.get("hooks"))
    draft.report("warning", "hooks", "`hooks` do not run here, so whatever they guard is unguarded.");
}
