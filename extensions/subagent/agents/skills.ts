import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { readText } from "../common/files.ts";
import { projectFolders } from "../common/paths.ts";
import { type Place, toolHome } from "./folders.ts";

export const SKILL_FOLDERS = [".pi/skills", ".agents/skills", ".claude/skills"];

/** A skill's text, ready for a system prompt. `known` holds the paths of the skills that the host has loaded. */
export function loadSkill(name: string, { cwd, agentDir }: Place, known?: Map<string, string>): string | undefined {
  const folders = [...projectFolders(cwd), homedir()].flatMap((base) =>
    SKILL_FOLDERS.map((folder) => join(base, folder)),
  );
  folders.push(join(agentDir, "skills"), join(toolHome("claude"), "skills"));
  // Any other name could be a path that leads out of the folder.
  const candidates = /^\w[\w.:-]*$/.test(name) ? folders : [];
  const path = known?.get(name) ?? candidates.map((folder) => join(folder, name, "SKILL.md")).find(existsSync);
  return path && `<skill name="${name}" folder="${dirname(path)}">\n${readText(path).trim()}\n</skill>`;
}
