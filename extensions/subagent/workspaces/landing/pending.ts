import { randomBytes } from "node:crypto";
import { basename } from "node:path";
import { Refusal } from "../../common/errors.ts";
import { tipOf } from "../branches.ts";
import { gather } from "../close.ts";
import { idOf, isAncestor } from "../git.ts";
import { isWorktree } from "../open.ts";
import type { Worktree } from "../record.ts";
import { takeSnapshot } from "../snapshot.ts";
import { readReflog } from "../stray-work.ts";
import type { Workspace } from "../workspace.ts";

/** The work that has not landed is what changed between these two commits. */
export interface Pending {
  from: string;
  tip: string;
}

/** Undefined when the branch is gone. */
export async function pendingIn({ worktree, applied, offered }: Workspace): Promise<Pending | undefined> {
  const { repository, branch, base } = worktree;
  const tip = await tipOf(repository, branch);
  if (!tip) return undefined;
  // git prunes the offered commit after some weeks, unless it has been merged.
  const exists = offered && (await idOf(repository, `${offered}^{commit}`));
  const wasMerged = exists && (await isAncestor(repository, offered, tip));
  return { from: wasMerged ? offered : (applied ?? base), tip };
}

/** Puts on the branch what a lost job left in the worktree, and what was edited there by hand. */
export async function gatherLate(worktree: Worktree): Promise<Worktree> {
  const { path, repository, sideBranch, stashes = [] } = worktree;
  if (!isWorktree(path)) return { ...worktree, ignored: [], nested: [] };
  if (await idOf(path, "MERGE_HEAD"))
    throw new Refusal("invalid", `A git merge is under way in ${path}. Commit or abort it there, then try again.`);
  if (sideBranch && (await takeSnapshot(path, path)).tree === (await idOf(path, `refs/heads/${sideBranch}^{tree}`)))
    return worktree;
  const allStashes = (await readReflog(repository, "refs/stash")).map(({ commit }) => commit);
  const wasClosed = worktree.changed !== undefined;
  const othersStashes = wasClosed ? allStashes.filter((commit) => !stashes.includes(commit)) : [];
  // Any branch that gathering makes is named after this, and must not collide with one that a job made.
  const name = `${basename(path)}-${randomBytes(2).toString("hex")}`;
  return gather({ worktree, othersStashes }, name);
}
