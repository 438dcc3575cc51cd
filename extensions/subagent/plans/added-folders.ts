import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import type { Agent } from "../agents/agent.ts";
import { Refusal } from "../common/errors.ts";
import { isFolder } from "../common/files.ts";
import { resolveTyped } from "../common/paths.ts";
import type { Caller } from "./caller.ts";
import type { Step } from "./plan.ts";

/** The folders that an agent's file adds. A confined writer can change them, so only the user's own files count. */
export function foldersOf(agent: Agent | undefined): string[] {
  if (agent?.layer !== "user") return [];
  return (agent.addDirs ?? []).map((written) => resolveTyped(dirname(agent.path), written));
}

export function ignoredFoldersNote(agent: Agent | undefined): string | undefined {
  if (agent?.layer !== "project" || !agent.addDirs?.length) return undefined;
  return "`addDirs` is ignored in a project's agent. The user can add a folder with --add-dir.";
}

/** `known` and the step's own folders, as real paths. Undefined when there are none. */
export function addedFolders(known: string[], step: Step, caller: Caller): string[] | undefined {
  const folders = [...known, ...(step.addDirs ?? []).map((written) => resolveTyped(caller.cwd, written))];
  const missing = folders.find((folder) => !isFolder(folder));
  if (missing) throw new Refusal("invalid", `The added folder ${missing} does not exist. Create it, or leave it out.`);
  return folders.length > 0 ? [...new Set(folders.map((folder) => realpathSync(folder)))] : undefined;
}
