/** Claude Code's names for pi's built-in tools. */
export const CLAUDE_TOOL_NAMES: Record<string, string[]> = {
  read: ["Read"],
  grep: ["Grep"],
  find: ["Glob"],
  ls: ["Glob"],
  bash: ["Bash"],
  edit: ["Edit"],
  write: ["Write"],
};
