import { readdirSync } from "node:fs";
import { join } from "node:path";
import { isFolder } from "../common/files.ts";
import { createBranch, currentBranch, isCheckedOut, tipOf } from "./branches.ts";
import { compareCheckout } from "./checkout.ts";
import { changedFiles, git, gitPaths, isAncestor, oneAtATime } from "./git.ts";
import { isWorktree, type OpenWorktree } from "./open.ts";
import { summarisePaths } from "./paths.ts";
import { withoutProvided } from "./provided.ts";
import type { Worktree } from "./record.ts";
import { commitSnapshot, takeSnapshot } from "./snapshot.ts";
import { findStashes, keepStrayCommits, readReflog } from "./stray-work.ts";
import { throwAway } from "./trash.ts";

/** Puts the job's changes on the branch and finds the rest of its work, and keeps the worktree for the next job. */
export function checkpointWorktree(opened: OpenWorktree, id: string): Promise<Worktree> {
  return oneAtATime.add(() => gather(opened, id));
}

/** Does the same, unless a `checkpoint` has just done it, and releases the worktree. */
export async function closeWorktree(opened: OpenWorktree, id: string, checkpoint?: Worktree): Promise<Worktree> {
  const { worktree, checkoutBefore, unlock } = opened;
  try {
    // A worktree that may be removed gets a fresh look, since the user may have written there after the checkpoint.
    const holdsWork = checkpoint?.changed?.length || checkpoint?.sideBranch;
    const gathered = checkpoint && holdsWork ? checkpoint : await checkpointWorktree(opened, id);
    const checkout = await oneAtATime.add(() => compareCheckout(worktree.repository, worktree.path, checkoutBefore));
    return { ...(await removeIfUnused(gathered)), checkout };
  } finally {
    await unlock();
  }
}

export async function gather(
  { worktree, othersStashes }: Pick<OpenWorktree, "worktree" | "othersStashes">,
  id: string,
): Promise<Worktree> {
  const { path, base } = worktree;
  if (!isWorktree(path)) throw new Error(`${path} is no longer a git worktree.`);
  const snapshot = await takeSnapshot(path, path);
  const lastState = await commitSnapshot(path, snapshot, `Changes by ${id}`);
  const lastBranch = await currentBranch(path);
  const { branch, tip, sideBranch } = await putOnBranch(worktree, id, lastState);

  const moves = await readReflog(path, "HEAD");
  const strayBranches = await keepStrayCommits(path, id, moves, tip);
  const knownBranches = [...strayBranches, ...(worktree.otherBranches ?? []), worktree.sideBranch, sideBranch];
  const otherBranches = await branchesAhead(path, knownBranches, tip);
  const ignored = await gitPaths(path, "ls-files", ["--others", "--ignored", "--exclude-standard"]);
  const filled = snapshot.nested.filter((folder) => holdsFiles(join(path, folder)));
  return {
    ...worktree,
    branch,
    changed: await changedFiles(path, base, tip),
    nested: await withoutProvided(path, filled),
    ignored: [...snapshot.unreadable, ...summarisePaths(await withoutProvided(path, ignored))],
    endedOn: lastBranch === branch ? undefined : lastBranch,
    sideBranch,
    otherBranches: otherBranches.filter((other) => other !== sideBranch),
    stashes: (await findStashes(path, worktree.branch, moves)).filter((commit) => !othersStashes.includes(commit)),
  };
}

/**
 * Moves the job's branch to `lastState`. A side branch takes that state instead when the move would drop commits, or
 * when the user has checked the branch out.
 */
async function putOnBranch(
  { path, branch: ownBranch, base, since }: Worktree,
  id: string,
  lastState: string,
): Promise<{ branch: string; tip: string; sideBranch?: string }> {
  const ownTip = await tipOf(path, ownBranch);
  const tip = ownTip ?? since ?? base;
  // The agent may have renamed or deleted its branch.
  const branch = ownTip ? ownBranch : await createBranch(path, id, tip);
  const isTakenByUser = (await currentBranch(path)) !== branch && (await isCheckedOut(path, branch));
  if (!isTakenByUser && (await isAncestor(path, tip, lastState))) {
    // The worktree returns to the branch, so that a follow-up builds on this commit. No file changes.
    await git(path, ["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
    await git(path, ["reset", "--quiet", lastState, "--"]);
    return { branch, tip: lastState };
  }
  if (await isAncestor(path, lastState, tip)) return { branch, tip };
  return { branch, tip, sideBranch: await createBranch(path, `${id}-side`, lastState) };
}

/** Those of `branches` that still exist and have commits that `tip` lacks. */
async function branchesAhead(path: string, branches: (string | undefined)[], tip: string): Promise<string[]> {
  const ahead: string[] = [];
  for (const branch of new Set(branches)) {
    const commit = branch && (await tipOf(path, branch));
    if (commit && !(await isAncestor(path, commit, tip))) ahead.push(branch);
  }
  return ahead;
}

/** A submodule that could not be filled is an empty folder. */
function holdsFiles(folder: string): boolean {
  return isFolder(folder) && readdirSync(folder).length > 0;
}

/** Only a worktree whose job left nothing anywhere is removed. */
async function removeIfUnused(worktree: Worktree): Promise<Worktree> {
  const { repository, path, branch, base, nested, ignored, sideBranch, otherBranches, stashes } = worktree;
  const hasOtherWork = sideBranch || [nested, ignored, otherBranches, stashes].some((list) => list?.length);
  if (hasOtherWork || (await tipOf(path, branch)) !== base) return worktree;
  await oneAtATime.add(async () => {
    await throwAway(path);
    await git(repository, ["worktree", "remove", "--force", path]);
    await git(repository, ["branch", "-D", branch]);
  });
  return { ...worktree, removed: true };
}
