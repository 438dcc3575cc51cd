import { existsSync } from "node:fs";
import { git, gitLines, idOf } from "./git.ts";

/** Undefined when there is no such branch. */
export function tipOf(folder: string, branch: string): Promise<string | undefined> {
  return idOf(folder, `refs/heads/${branch}`);
}

/** Undefined when HEAD is detached. */
export async function currentBranch(folder: string): Promise<string | undefined> {
  return (await git(folder, ["branch", "--show-current"])) || undefined;
}

/** Creates `deputy/<name>` and returns its name. git allows no such branch beside one called `deputy`, hence the dash. */
export async function createBranch(folder: string, name: string, commit: string): Promise<string> {
  const branch = (await tipOf(folder, "deputy")) ? `deputy-${name}` : `deputy/${name}`;
  await git(folder, ["branch", "--no-track", branch, commit]);
  return branch;
}

export function branchesContaining(folder: string, commit: string): Promise<string[]> {
  return gitLines(folder, ["for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit, "refs/heads"]);
}

/** git still lists a worktree whose folder was deleted by hand, and that one does not count. */
export async function isCheckedOut(folder: string, branch: string): Promise<boolean> {
  return existsSync(await git(folder, ["for-each-ref", "--format=%(worktreepath)", `refs/heads/${branch}`]));
}
