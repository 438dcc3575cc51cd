import { messageOf } from "../../common/errors.ts";
import { currentBranch } from "../branches.ts";
import { git, oneAtATime } from "../git.ts";
import type { Worktree } from "../record.ts";
import { listOf } from "../report.ts";
import { readWorkspace, type Workspace, writeWorkspace } from "../workspace.ts";
import { commitCheckout } from "./actions.ts";
import { commitOn, mergeCommits } from "./merge.ts";
import { gatherLate, pendingIn } from "./pending.ts";
import { writeFiles } from "./write-files.ts";

export interface CatchUp {
  /** What changes in the worktree's record. The checkout that was merged is the work's new starting point. */
  commits?: Pick<Worktree, "base" | "since">;
  /** What the agent is told. */
  notice: string;
  /** What the job's result says. */
  note: string;
}

/**
 * After an apply met a conflict, merges the checkout into the worktree that a follow-up holds. The agent then has only
 * to edit files, which it can do without a shell, a git identity or leave to write in the git folder.
 */
export async function catchUpAfterConflict(worktree: Worktree): Promise<CatchUp | undefined> {
  const workspace = readWorkspace(worktree.path);
  if (!workspace?.offered || worktree.restarted || workspace.worktree.base !== worktree.base) return undefined;
  try {
    return await oneAtATime.add(() => mergeCheckout({ ...workspace, worktree }));
  } catch (error) {
    const note = `The checkout could not be merged into the worktree: ${messageOf(error)}`;
    return {
      note,
      notice: `${note} To merge it yourself, run \`git merge ${workspace.offered}\`, resolve and commit.`,
    };
  }
}

async function mergeCheckout(workspace: Workspace): Promise<CatchUp | undefined> {
  const worktree = await gatherLate(workspace.worktree);
  const { repository, path, branch } = worktree;
  const pending = await pendingIn({ ...workspace, worktree });
  if (!pending || pending.from === workspace.offered) return undefined;
  if ((await currentBranch(path)) !== branch) throw new Error(`It is not on the branch ${branch}.`);
  const { from, tip } = pending;
  const checkout = await commitCheckout(worktree, from);
  const work = await commitOn(repository, from, `${tip}^{tree}`, "The work to land");
  const { tree, conflicts } = await mergeCommits(repository, checkout, work);
  const merged = await git(repository, ["commit-tree", tree, "-p", tip, "-p", checkout, "-m", "Merge the checkout"]);
  await writeWorkspace({ ...workspace, offered: checkout });
  const { inTheWay } = await writeFiles(path, path, tip, tree);
  if (inTheWay.length > 0) throw new Error(`These are in the way: ${listOf(inTheWay)}.`);
  await git(path, ["reset", "--quiet", merged, "--"]);

  const note = "The checkout was merged into the worktree first, because an apply had met a conflict.";
  const sentences = ["The user's checkout has changed, and its present state has just been merged into your worktree."];
  if (conflicts)
    sentences.push(
      `These files conflict: ${listOf(conflicts)}.`,
      "Edit each so that it keeps the intent of both sides, and remove the conflict markers.",
      `The side after "<<<<<<< ${checkout}" is the checkout's, and the side before ">>>>>>> ${work}" is yours.`,
      "A conflict over a binary file, a link, a rename or a deletion has no markers, so check which version was left.",
      `The commit ${checkout} has the checkout's versions, and ${tip} has yours. You need not commit.`,
    );
  return { commits: { base: checkout, since: merged }, notice: sentences.join(" "), note };
}
