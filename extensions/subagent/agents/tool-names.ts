import { BUILT_IN_TOOLS } from "../common/access.ts";

/** Other tools' names for pi's tools, in lower case. */
const TRANSLATIONS = new Map(
  Object.entries({
    read: "read_file read_many_files notebookread",
    grep: "grep_search search_file_content",
    find: "glob",
    ls: "list list_directory",
    bash: "run_shell_command shell execute_command",
    edit: "multiedit notebookedit patch apply_patch replace",
    write: "write_file",
  }).flatMap(([name, others]) => [name, ...others.split(" ")].map((other) => [other, name])),
);

/** Real tools elsewhere, for which pi has nothing built in. */
const FOREIGN_TOOLS =
  `webfetch websearch web_fetch google_web_search codesearch task agent todowrite todoread write_todos skill lsp
  question askuserquestion bashoutput killshell killbash exitplanmode enterplanmode slashcommand save_memory taskcreate
  taskupdate tasklist taskget taskoutput taskstop sendmessage toolsearch`.split(/\s+/);

export const PI_TOOLS = [...BUILT_IN_TOOLS, "codemode", "tool_search", "ask_parent", "message_parent"];

export function isForeignTool(name: string): boolean {
  return FOREIGN_TOOLS.includes(name.toLowerCase());
}

/** pi's name for a tool. Any other name stays as written, since an extension may provide it. */
export function translateTool(name: string): string {
  const mcp = /^mcp__(.+?)(?:__(.+))?$/.exec(name);
  if (mcp?.[1] === "*" || name === "mcp_*") return "mcp__*";
  if (mcp?.[1]) return `mcp__${mcp[1]}__${mcp[2] ?? "*"}`;
  return TRANSLATIONS.get(name.toLowerCase()) ?? name;
}

/** Splits `Read, Bash(git add, git diff) Grep` at commas, semicolons and spaces outside the brackets. */
export function splitToolList(list: string): string[] {
  return list.replace(/["'`[\]]/g, "").match(/[^\s,;(]+(?:\s*\([^)]*\)?)?/g) ?? [];
}
