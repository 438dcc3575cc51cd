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

/** A child's system instructions: its role, the agent's own prompt, preloaded skills, and what it would not find alone. */
export function composeInstructions(
  own: string | undefined,
  skills: string[],
  access: Access,
  backend: BackendFacts,
  cwd: string | undefined,
): string {
  return paragraphs(
    ROLE,
    access.permission === "read-only" && READ_ONLY,
    own,
    ...skills,
    cwd && signposts(backend, cwd),
  );
}

/** Paths are relative, so that they hold in a worktree and behind a launcher. */
function signposts(backend: BackendFacts, cwd: string): string | undefined {
  if (backend.name === "pi") return undefined;
  const folders = projectFolders(cwd);
  const present = (names: string[]): string[] =>
    folders
      .flatMap((folder) => names.map((name) => join(folder, name)))
      .filter(existsSync)
      .map((path) => relative(cwd, path));
  const unknown = (names: string[]): string[] => present(names.filter((name) => !backend.finds.includes(name)));
  const [files, skills] = [unknown(INSTRUCTION_FILES), unknown(SKILL_FOLDERS)];
  return paragraphs(
    files.length > 0 && `The project's instructions are in ${files.join(", ")}. Read them first, and follow them.`,
    skills.length > 0 &&
      `The project's skills are in ${skills.join(", ")}, each a folder with a SKILL.md. Read one when it fits the task.`,
  );
}
