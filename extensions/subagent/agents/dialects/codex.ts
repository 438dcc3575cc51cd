import { parse, TomlError } from "smol-toml";
import { FileFault } from "../agent.ts";
import type { Draft } from "../draft.ts";
import type { Source } from "../frontmatter.ts";
import { readMcpServers, readThinking } from "./own.ts";

/** Codex does not enforce a sandbox per agent, so exported files ask for it in words too. */
export const READ_ONLY_REQUEST =
  "You are read-only: do not create, change or delete files, and run no command that does.\n\n";

export function parseToml(text: string): Source {
  try {
    const values = parse(text);
    const lines = new Map<string, number>();
    for (const [index, line] of text.split("\n").entries()) {
      const key = /^\s*\[?([\w-]+)\s*[=.\]]/.exec(line)?.[1];
      if (key && !lines.has(key)) lines.set(key, index + 1);
    }
    return { values, lines, body: "", slips: [] };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new FileFault(error.line, `${error.message.split("\n")[0]}. Correct this line.`);
  }
}

export function readCodexKeys(draft: Draft): void {
  const { values } = draft;
  const sandbox = String(values.get("sandbox_mode") ?? "workspace-write");
  const readOnly = !["workspace-write", "danger-full-access"].includes(sandbox);
  if (readOnly) draft.limitPermission("sandbox_mode", "read-only");
  if (readOnly && sandbox !== "read-only")
    draft.report("error", "sandbox_mode", `Unknown \`sandbox_mode\` "${sandbox}", read as \`read-only\`.`);
  const prompt = values.get("developer_instructions");
  if (typeof prompt === "string") {
    draft.instructions =
      readOnly && prompt.startsWith(READ_ONLY_REQUEST) ? prompt.slice(READ_ONLY_REQUEST.length) : prompt;
  } else if (draft.file.dialect === "codex") {
    draft.fail("developer_instructions", "`developer_instructions` is missing. Put the agent's prompt there.");
  }
  readThinking(draft, "model_reasoning_effort");
  readMcpServers(draft, "mcp_servers");
}
