import { stringify as toToml } from "smol-toml";
import { type Access, BUILT_IN_TOOLS, builtInTools, changesNoFiles } from "../../common/access.ts";
import { CLAUDE_TOOL_NAMES } from "../../common/claude-tools.ts";
import type { Agent } from "../agent.ts";
import { READ_ONLY_REQUEST } from "../dialects/codex.ts";
import { markdownFile } from "../starter.ts";

/** An agent, or the relay that stands for it, as far as a target needs to know it. */
export type Exported = Pick<
  Agent,
  | "name"
  | "description"
  | "instructions"
  | "access"
  | "thinking"
  | "maxTurns"
  | "background"
  | "skills"
  | "isolation"
  | "timeout"
>;

export interface Target {
  folder: string;
  extension: string;
  /** The source's fields that its files can hold, besides name, description and read-only. */
  expresses: string[];
  /** This tool's names for the tools of our MCP server, as a pattern. */
  relayTools: string;
  write(agent: Exported): string;
  /** What the user should know about the written file. */
  caveats?(agent: Exported): string[];
}

const GEMINI_TOOL_NAMES: Record<string, string[]> = {
  read: ["read_file"],
  grep: ["grep_search"],
  find: ["glob"],
  ls: ["list_directory"],
  bash: ["run_shell_command"],
  edit: ["replace"],
  write: ["write_file"],
};
const OPENCODE_TOOL_NAMES: Record<string, string[]> = {
  read: ["read"],
  grep: ["grep"],
  find: ["glob"],
  ls: ["list"],
  bash: ["bash"],
  edit: ["edit"],
};

function isLimited(access: Access): boolean {
  return access.tools !== undefined || access.permission === "read-only" || access.disallowedTools.length > 0;
}

/** Deny lists become allow lists, which every target reads the same way. Undefined when nothing is limited. */
function toolsFor(access: Access, names: Record<string, string[]>): string[] | undefined {
  if (!isLimited(access)) return undefined;
  const denied = (name: string): boolean => access.disallowedTools.includes(name);
  const others =
    access.permission === "read-only"
      ? []
      : (access.tools ?? []).filter((name) => !BUILT_IN_TOOLS.includes(name) && !denied(name));
  return [...new Set([...builtInTools(access).flatMap((name) => names[name] ?? []), ...others])];
}

export const TARGETS = {
  claude: {
    folder: ".claude/agents",
    extension: "md",
    expresses: ["tools", "disallowedTools", "thinking", "maxTurns", "background", "skills", "isolation"],
    relayTools: "mcp__deputy__*",
    write({ name, description, instructions, access, thinking, maxTurns, background, skills, isolation }) {
      const tools = toolsFor(access, CLAUDE_TOOL_NAMES);
      const effort = thinking === "off" || thinking === "minimal" ? "low" : thinking;
      const disallowedTools = access.disallowedTools.filter((tool) => tool.startsWith("mcp__")).join(", ") || undefined;
      const limits = { tools: tools?.length ? tools.join(", ") : tools, disallowedTools };
      return markdownFile(
        {
          name,
          description,
          ...limits,
          model: "inherit",
          effort,
          maxTurns,
          background,
          skills,
          isolation: isolation === "worktree" ? isolation : undefined,
        },
        instructions,
      );
    },
  },
  cursor: {
    folder: ".cursor/agents",
    extension: "md",
    expresses: ["background"],
    relayTools: "*",
    write: ({ name, description, instructions, access, background }) =>
      markdownFile(
        {
          name,
          description,
          model: "inherit",
          readonly: changesNoFiles(access) || undefined,
          is_background: background,
        },
        instructions,
      ),
  },
  codex: {
    folder: ".codex/agents",
    extension: "toml",
    expresses: ["thinking"],
    relayTools: "*",
    write({ name, description, instructions, access, thinking }) {
      const effort = thinking === "off" ? "none" : thinking === "max" ? "xhigh" : thinking;
      const sandbox = changesNoFiles(access) ? "read-only" : undefined;
      // With no `model`, Codex uses the parent's.
      return `${toToml({ name, description, model_reasoning_effort: effort, sandbox_mode: sandbox, developer_instructions: (sandbox ? READ_ONLY_REQUEST : "") + instructions }).trimEnd()}\n`;
    },
    caveats: ({ access }) =>
      changesNoFiles(access) ? ["read-only is a request in its instructions, which Codex does not enforce"] : [],
  },
  opencode: {
    folder: ".opencode/agents",
    extension: "md",
    expresses: ["tools", "disallowedTools", "maxTurns"],
    relayTools: "deputy_*",
    write({ description, instructions, access, maxTurns }) {
      // Its `edit` also grants writing, so it takes both of ours.
      const allowed = toolsFor(access, OPENCODE_TOOL_NAMES)?.filter(
        (tool) => tool !== "edit" || builtInTools(access).includes("write"),
      );
      const permission = allowed && { "*": "deny", ...Object.fromEntries(allowed.map((tool) => [tool, "allow"])) };
      return markdownFile({ description, mode: "subagent", steps: maxTurns, permission }, instructions);
    },
    caveats: ({ access }) =>
      builtInTools(access).filter((tool) => tool === "edit" || tool === "write").length === 1
        ? ["`edit` and `write` are one permission there, so both are denied"]
        : [],
  },
  gemini: {
    folder: ".gemini/agents",
    extension: "md",
    expresses: ["tools", "disallowedTools", "maxTurns", "timeout"],
    relayTools: "mcp_deputy_*",
    write: ({ name, description, instructions, access, maxTurns, timeout }) =>
      markdownFile(
        {
          name,
          description,
          kind: "local",
          tools: toolsFor(access, GEMINI_TOOL_NAMES),
          model: "inherit",
          max_turns: maxTurns,
          timeout_mins: timeout && Math.ceil(timeout / 60),
        },
        instructions,
      ),
  },
} satisfies Record<string, Target>;

export type TargetName = keyof typeof TARGETS;
export const TARGET_NAMES = Object.keys(TARGETS) as TargetName[];
