import { BUILT_IN_TOOLS } from "../common/access.ts";

/** Other tools' names for the tools of a pi child, in lower case. */
const OTHER_NAMES = {
  read: ["read_file", "read_many_files", "notebookread"],
  grep: ["grep_search", "search_file_content"],
  find: ["glob"],
  ls: ["list", "list_directory"],
  bash: ["run_shell_command", "shell", "execute_command"],
  edit: ["multiedit", "notebookedit", "patch", "apply_patch", "replace"],
  write: ["write_file"],
  ask_parent: ["contact_supervisor"],
};

const TRANSLATIONS = new Map(
  Object.entries(OTHER_NAMES).flatMap(([name, others]) => [name, ...others].map((other) => [other, name])),
);

/** Tools that start another agent, here or elsewhere. */
const DELEGATING_TOOLS = ["task", "agent", "invoke_agent", "spawn_agent", "subagent", "subagent_job"];

/** Real tools elsewhere, for which pi has nothing built in. */
const FOREIGN_TOOLS =
  `webfetch websearch web_fetch google_web_search codesearch todowrite todoread write_todos skill lsp
  question askuserquestion bashoutput killshell killbash exitplanmode enterplanmode slashcommand save_memory taskcreate
  taskupdate tasklist taskget taskoutput taskstop sendmessage toolsearch`.split(/\s+/);

export const PI_TOOLS = [...BUILT_IN_TOOLS, "codemode", "tool_search", "ask_parent", "message_parent"];

export function isForeignTool(name: string): boolean {
  return FOREIGN_TOOLS.includes(name.toLowerCase()) || isDelegatingTool(name);
}

export function isDelegatingTool(name: string): boolean {
  return DELEGATING_TOOLS.includes(name.toLowerCase());
}

/** pi's name for a tool. Any other name stays as written, since an extension may provide it. */
export function translateTool(name: string): string {
  const mcp = mcpToolParts(name);
  if (mcp?.server === "*" || name === "mcp_*") return "mcp__*";
  if (mcp) return `mcp__${mcp.server}__${mcp.tool}`;
  return TRANSLATIONS.get(name.toLowerCase()) ?? name;
}

/** Splits `Read, Bash(git add, git diff) Grep` at commas, semicolons and spaces outside the brackets. */
export function splitToolList(list: string): string[] {
  return list.replace(/["'`[\]]/g, "").match(/[^\s,;(]+(?:\s*\([^)]*\)?)?/g) ?? [];
}

/** Reads `mcp__server__tool`. A server's name alone stands for all its tools. */
export function mcpToolParts(name: string): { server: string; tool: string } | undefined {
  const [, server, tool = "*"] = /^mcp__(.+?)(?:__(.+))?$/.exec(name) ?? [];
  return server ? { server, tool } : undefined;
}
