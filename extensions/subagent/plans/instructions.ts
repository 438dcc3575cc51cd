import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { SKILL_FOLDERS } from "../agents/skills.ts";
import type { BackendFacts } from "../backends/backend.ts";
import type { Access } from "../common/access.ts";
import { projectFolders } from "../common/paths.ts";
import { paragraphs } from "../common/text.ts";

const INSTRUCTION_FILES = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];

const ROLE =
  "You are a subagent, doing one task for another agent. Only your last message reaches it, so put the whole result there. You cannot hand work on to other agents.";
const READ_ONLY = "You are read-only: create, change and delete nothing.";

/**
 * A child's system instructions: its role, the agent's own prompt and its preloaded skills. With a `projectFolder`, they
 * also say where that project keeps the instructions and skills that the backend would not find by itself.
 */
export function composeInstructions(
  agentPrompt: string | undefined,
  skills: string[],
  access: Access,
  backend: BackendFacts,
  projectFolder: string | undefined,
): string {
  return paragraphs(
    ROLE,
    access.permission === "read-only" && READ_ONLY,
    agentPrompt,
    ...skills,
    projectFolder && pointersToProjectFiles(backend, projectFolder),
  );
}

function pointersToProjectFiles(backend: BackendFacts, cwd: string): string | undefined {
  if (backend.supports.piResources) return undefined;
  const files = overlookedPaths(INSTRUCTION_FILES, backend, cwd);
  const skills = overlookedPaths(SKILL_FOLDERS, backend, cwd);
  return paragraphs(
    files.length > 0 && `The project's instructions are in ${files.join(", ")}. Read them first, and follow them.`,
    skills.length > 0 &&
      `The project's skills are in ${skills.join(", ")}, each a folder with a SKILL.md. Read one when it fits the task.`,
  );
}

/**
 * Where the project has any of `names` that the backend does not look for. The paths are relative, so that they are also
 * right in a worktree and behind a launcher.
 */
function overlookedPaths(names: string[], backend: BackendFacts, cwd: string): string[] {
  const overlooked = names.filter((name) => !backend.finds.includes(name));
  return projectFolders(cwd)
    .flatMap((folder) => overlooked.map((name) => join(folder, name)))
    .filter(existsSync)
    .map((path) => relative(cwd, path));
}
