import { join, relative, sep } from "node:path";
import { isInside, storePath } from "../common/paths.ts";
import { realPathOf } from "../process/real-path.ts";
import { changedFiles } from "./git.ts";
import type { Worktree } from "./record.ts";
import { readWorkspace } from "./workspace.ts";

const NAMED_FILES = 30;

/**
 * Tells an agent how to see what others did in its worktree. We have committed that work, so a reviewer who looks for
 * uncommitted changes would find none. The files are named for an agent that has no shell.
 */
export async function earlierWorkBriefing({ path, base }: Worktree): Promise<string | undefined> {
  const files = await changedFiles(path, base, "HEAD").catch(() => []);
  if (files.length === 0) return undefined;
  const named = files.slice(0, NAMED_FILES).map((file) => JSON.stringify(file));
  const more = files.length > named.length ? ` and ${files.length - named.length} more` : "";
  return [
    `Earlier work in this worktree changed ${named.join(", ")}${more}.`,
    "It has been committed, so `git status`, `git diff` and `git diff HEAD` do not show it.",
    `To see all the changes, run \`${diffCommand(base)}\`. If you are to review the changes, these are the ones.`,
  ].join(" ");
}

/** The same, for an agent that was given a folder in another job's worktree to work in. */
export async function visitorsBriefing(agentDir: string, cwd: string): Promise<string | undefined> {
  const root = realPathOf(storePath(agentDir, "worktrees"));
  const folder = realPathOf(cwd);
  if (!isInside(root, folder)) return undefined;
  const [id = ""] = relative(root, folder).split(sep);
  const workspace = readWorkspace(join(root, id));
  return workspace && earlierWorkBriefing(workspace.worktree);
}

/** Tells the caller how to have finished work looked at. */
export function reviewAdvice({ path, base, changed, removed }: Worktree): string | undefined {
  if (removed || !changed?.length) return undefined;
  return `To have them reviewed, start a reviewer with no isolation and cwd ${path}, where \`${diffCommand(base)}\` shows them.`;
}

function diffCommand(base: string): string {
  return `git diff ${base.slice(0, 12)}`;
}
