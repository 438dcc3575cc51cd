import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { PACKAGE_ROOT, projectFolders } from "../common/paths.ts";
import type { AgentFile, Dialect, Layer } from "./agent.ts";

export type AgentFolder = Omit<AgentFile, "path">;

export interface Place {
  cwd: string;
  agentDir: string;
  /** Stands in for `.agents`, and comes before the project's other folders. */
  agentsDir?: string;
}

const TOOL_FOLDERS: [string, Dialect][] = [
  [".claude/agents", "claude"],
  [".cursor/agents", "cursor"],
  [".codex/agents", "codex"],
  [".gemini/agents", "gemini"],
];

export const PROJECT_FOLDERS: [string, Dialect][] = [
  [".pi/prompts", "prompts"],
  [".pi/agents", "pi"],
  ["agents-src", "source"],
  [".agents", "plain"],
  ["agents", "kosmos"],
  ...TOOL_FOLDERS,
  [".opencode/agent", "opencode"],
  [".opencode/agents", "opencode"],
];

/** Every folder that may hold agents. Within a layer, the first has priority. */
export function agentFolders({ cwd, agentDir, agentsDir }: Place): AgentFolder[] {
  const under = (layer: Layer, base: string, folders: [string, Dialect][]): AgentFolder[] =>
    folders.map(([folder, dialect]) => ({ folder: resolve(base, folder), layer, dialect }));
  const plainFolder = agentsDir ?? process.env.SUB_AGENTS_DIR;
  const folders = [
    ...under("bundled", PACKAGE_ROOT, [["prompts", "prompts"]]),
    ...under("user", agentDir, [
      ["prompts", "prompts"],
      ["agents", "pi"],
    ]),
    ...under("user", homedir(), TOOL_FOLDERS),
    ...under("user", process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), [
      ["opencode/agent", "opencode"],
      ["opencode/agents", "opencode"],
    ]),
    ...under("project", cwd, agentsDir ? [[agentsDir, "plain"]] : []),
    ...projectFolders(cwd)
      .flatMap((base) => under("project", base, PROJECT_FOLDERS))
      .map((entry) =>
        plainFolder && entry.dialect === "plain" ? { ...entry, folder: resolve(cwd, plainFolder) } : entry,
      ),
  ];
  // In the home folder, the project's folders are the user's own.
  return folders.filter(({ folder }, index) => folders.findIndex((other) => other.folder === folder) === index);
}
