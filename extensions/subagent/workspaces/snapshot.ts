import { existsSync } from "node:fs";
import { copyFile, rm, stat, utimes } from "node:fs/promises";
import { resolve } from "node:path";
import { type GitOptions, git, gitPaths, idOf, tryGit } from "./git.ts";

/** A folder's files at one moment, with the uncommitted and untracked ones but without the ignored ones. */
export interface Snapshot {
  tree: string;
  /** The commit that was checked out. A new repository has none. */
  head: string | undefined;
  /** Submodules and nested repositories, whose files are not in the tree. */
  nested: string[];
  /** Files that git could not read, so that the tree lacks them or has an older version. */
  unreadable: string[];
}

/** Works on a copy of the index, kept beside the worktree at `worktreePath`, so that nothing in `folder` changes. */
export async function takeSnapshot(folder: string, worktreePath: string): Promise<Snapshot> {
  const index = `${worktreePath}.index`;
  try {
    // git leaves its lock file behind when it is killed, and we hold the worktree's lock, so nobody is using it.
    await rm(`${index}.lock`, { force: true });
    await copyIndex(folder, index);
    const refused = await addAll(folder, index);
    const tree = await git(folder, ["write-tree"], { index });
    // git cannot add a nested repository that has no commit, and lists it with a slash at the end.
    const withoutCommit = refused.filter((path) => path.endsWith("/")).map((path) => path.slice(0, -1));
    return {
      tree,
      head: await idOf(folder, "HEAD"),
      nested: [...(await submodulesIn(folder, tree)), ...withoutCommit],
      unreadable: refused.filter((path) => !path.endsWith("/")),
    };
  } finally {
    await rm(index, { force: true });
  }
}

/** Returns a commit that holds the snapshot, and moves no branch. With nothing uncommitted, that is HEAD itself. */
export async function commitSnapshot(folder: string, { tree, head }: Snapshot, message: string): Promise<string> {
  if (head && tree === (await idOf(folder, `${head}^{tree}`))) return head;
  return git(folder, ["commit-tree", tree, ...(head ? ["-p", head] : []), "-m", message]);
}

export async function copyIndex(folder: string, copy: string): Promise<void> {
  const original = resolve(folder, await git(folder, ["rev-parse", "--git-path", "index"]));
  if (!existsSync(original)) return;
  // git trusts a file's recorded size and time only if the index is newer, so the copy keeps the index's age.
  const { atime, mtime } = await stat(original);
  await copyFile(original, copy);
  await utimes(copy, atime, mtime);
}

/** The paths in an index, and those of them that are submodules. */
export async function indexEntries(
  folder: string,
  options: GitOptions,
): Promise<{ paths: string[]; submodules: string[] }> {
  const entries = await gitPaths(folder, "ls-files", ["--stage"], options);
  const pathOf = (entry: string): string => entry.slice(entry.indexOf("\t") + 1);
  return { paths: entries.map(pathOf), submodules: entries.filter((entry) => entry.startsWith("160000")).map(pathOf) };
}

/** Adds everything that git can, and returns the paths that it could not. */
async function addAll(folder: string, index: string): Promise<string[]> {
  // `add` would run git inside each submodule, and so any filter that an agent has configured there.
  const { submodules } = await indexEntries(folder, { index });
  const excluded = submodules.map((path) => `:(exclude,literal)${path}`);
  if (submodules.length > 0) await git(folder, ["update-index", "--remove", "--", ...submodules], { index });
  const isComplete =
    (await tryGit(folder, ["add", "--all", "--ignore-errors", "--", ...excluded], { index })) !== undefined;
  return isComplete ? [] : gitPaths(folder, "ls-files", ["--others", "--modified", "--exclude-standard"], { index });
}

async function submodulesIn(folder: string, tree: string): Promise<string[]> {
  const entries = await gitPaths(folder, "ls-tree", ["-r", "-d", tree]);
  return entries.flatMap((entry) => /^160000 \S+ \S+\t(.*)/s.exec(entry)?.[1] ?? []);
}
