import { rm } from "node:fs/promises";
import { git, gitPaths, runGit } from "../git.ts";
import { isWorktree } from "../open.ts";

const NESTED_REPOSITORY = "160000";

/** One path that differs between two trees. A side that lacks it has the mode `000000`. */
export interface Change {
  path: string;
  status: string;
  oldMode: string;
  newMode: string;
  oldId: string;
}

export interface Merge {
  /** Where there are conflicts, its files hold markers. */
  tree: string;
  /** Undefined when the merge is clean. */
  conflicts?: string[];
}

export async function changesBetween(folder: string, before: string, after: string): Promise<Change[]> {
  const raw = await git(folder, ["diff-tree", "-z", "-r", "--no-renames", "--ignore-submodules=none", before, after]);
  return Array.from(raw.matchAll(/:(\d+) (\d+) (\w+) \w+ (\w)\0([^\0]+)\0/g), (match) => {
    const [, oldMode = "", newMode = "", oldId = "", status = "", path = ""] = match;
    return { path, status, oldMode, newMode, oldId };
  });
}

/** Runs `work` with a scratch index that holds `tree`. It lies beside the worktree, whose lock the caller holds. */
export async function withIndexOf<Result>(
  folder: string,
  tree: string,
  worktreePath: string,
  work: (index: string) => Promise<Result>,
): Promise<Result> {
  const index = `${worktreePath}.index`;
  try {
    await rm(`${index}.lock`, { force: true });
    await git(folder, ["read-tree", "--no-sparse-checkout", "--no-recurse-submodules", tree], { index });
    return await work(index);
  } finally {
    await rm(index, { force: true });
  }
}

/**
 * The tree of `tip`, with two kinds of change taken back. One is a change to a nested repository, since a commit holds
 * none of its files. The other is the deletion of a file that the agent kept and only took out of git.
 */
export async function treeToLand(
  repository: string,
  worktreePath: string,
  from: string,
  tip: string,
): Promise<{ tree: string; nested: string[] }> {
  const changes = await changesBetween(repository, from, tip);
  const nested = changes.filter(({ oldMode, newMode }) => [oldMode, newMode].includes(NESTED_REPOSITORY));
  const takenBack = [...nested, ...(await onlyUntracked(worktreePath, changes))];
  if (takenBack.length === 0) return { tree: `${tip}^{tree}`, nested: [] };
  const input = takenBack.map(({ oldMode, oldId, path }) => `${oldMode} ${oldId}\t${path}\0`).join("");
  const tree = await withIndexOf(repository, tip, worktreePath, async (index) => {
    await git(repository, ["update-index", "-z", "--index-info"], { index, input });
    return git(repository, ["write-tree"], { index });
  });
  return { tree, nested: nested.map(({ path }) => path) };
}

/** The deletions of files that are still in the worktree, where git now ignores them. The user may have no other copy. */
async function onlyUntracked(worktreePath: string, changes: Change[]): Promise<Change[]> {
  const deletions = changes.filter(({ status }) => status === "D");
  if (deletions.length === 0 || !isWorktree(worktreePath)) return [];
  const ignored = new Set(await gitPaths(worktreePath, "ls-files", ["--others", "--ignored", "--exclude-standard"]));
  return deletions.filter(({ path }) => ignored.has(path));
}

/** `git merge-tree` finds the common ancestor by itself, so each side is given as a child of the one that we mean. */
export function commitOn(repository: string, parent: string, tree: string, message: string): Promise<string> {
  return git(repository, ["commit-tree", tree, "-p", parent, "-m", message]);
}

/** Merges two commits without touching a file or an index. Conflict markers name each side by its commit. */
export async function mergeCommits(repository: string, checkout: string, work: string): Promise<Merge> {
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", checkout, work];
  const settings = ["merge.renames=true", "merge.directoryRenames=false"];
  const { exitCode, stdout, stderr } = await runGit(repository, args, { settings });
  const [tree, ...conflicts] = stdout.split("\0").filter(Boolean);
  if (!tree) throw new Error(`git merge-tree failed. It needs git 2.38 or newer. ${stderr}`);
  if (exitCode === 0) return { tree };
  // git moves a file that collides with a folder to a name that ends in its side's commit.
  const ownNames = conflicts.map((path) => path.replace(`~${checkout}`, "").replace(`~${work}`, ""));
  return { tree, conflicts: [...new Set(ownNames)] };
}

/** The files of `tip` that still hold a conflict marker from the merge of the commit `merged`. */
export function unresolvedFiles(repository: string, merged: string, tip: string): Promise<string[]> {
  const marker = `-G^[<>]+ ${merged}`;
  return gitPaths(repository, "diff-tree", ["-r", "--name-only", "--no-textconv", marker, merged, tip]);
}
