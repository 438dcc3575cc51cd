import { rm } from "node:fs/promises";
import { isFolder } from "../common/files.ts";
import { tipOf } from "./branches.ts";
import { git, idOf, oneAtATime, repositoryOf } from "./git.ts";
import { lockWorktree } from "./lock.ts";
import { isWorktree } from "./open.ts";
import { readReflog } from "./stray-work.ts";
import { readWorkspace, writeWorkspace } from "./workspace.ts";

/* Making a worktree takes several git commands, and so does removing an unused one. A process can die between any two. */

/** For a worktree that no record names. Somebody may have found it and worked there, and then all of it stays. */
export function undoMaking(cwd: string, path: string, id: string): Promise<void> {
  return takingOver(path, async () => {
    const repository = await repositoryOf(cwd);
    const branch = (await tipOf(repository, `deputy-${id}`)) ? `deputy-${id}` : `deputy/${id}`;
    const [creation, ...moves] = await readReflog(repository, `refs/heads/${branch}`);
    if (!creation?.action.startsWith("branch: Created") || moves.length > 0) return;
    if (isWorktree(path)) {
      if (!(await isAsMade(path, creation.commit))) return;
      await git(repository, ["worktree", "remove", path]);
    }
    // git refuses a branch that is checked out anywhere.
    await git(repository, ["branch", "-D", branch]);
  });
}

/** git's own check before a removal overlooks ignored files, and commits that are on no branch. */
async function isAsMade(path: string, base: string): Promise<boolean> {
  const visited = [await idOf(path, "HEAD"), ...(await readReflog(path, "HEAD")).map(({ commit }) => commit)];
  if (visited.some((commit) => commit !== base)) return false;
  return (await git(path, ["status", "--porcelain", "--untracked-files=normal", "--ignored"])) === "";
}

/** For a worktree that has a record. It stays as it is unless its folder is gone and no work is known of. */
export async function finishRemoving(path: string): Promise<void> {
  // Taking the lock of a worktree that is still there would turn away a follow-up or an apply that starts just now.
  if (isFolder(path)) return;
  await takingOver(path, async () => {
    const workspace = readWorkspace(path);
    if (!workspace || isFolder(path)) return;
    const { repository, branch, base, sideBranch, otherBranches, stashes } = workspace.worktree;
    if (sideBranch || otherBranches?.length || stashes?.length) return;
    if ((await tipOf(repository, branch)) !== base) return;
    // git refuses while it still lists the worktree, whose folder the user may only have moved.
    await git(repository, ["branch", "-D", branch]);
    await writeWorkspace({ ...workspace, worktree: { ...workspace.worktree, removed: true } });
  });
}

async function takingOver(path: string, work: () => Promise<void>): Promise<void> {
  const unlock = await lockWorktree(path);
  if (!unlock) return;
  try {
    for (const suffix of [".index", ".index.lock"]) await rm(path + suffix, { force: true });
    await oneAtATime.add(work);
  } finally {
    await unlock();
  }
}
