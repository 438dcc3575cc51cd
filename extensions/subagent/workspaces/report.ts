import { shellWord } from "../common/text.ts";
import type { Worktree } from "./record.ts";

const LISTED_FILES = 30;

/** Where a finished job's changes are, and the commands that apply and discard them. */
export function describeWorktree(worktree: Worktree): string {
  const { repository, path, branch, base, changed, removed, since, nested = [], sideBranch } = worktree;
  if (removed) return "It changed nothing, so its worktree was removed.";
  if (!changed) return `Its edits are in the worktree ${path}, on the branch ${branch}.`;
  const git = `git -C ${shellWord(repository)}`;
  // `diff-tree` ignores the user's diff settings, any of which could spoil the patch.
  const applyFrom = (commit: string): string =>
    `${git} diff-tree -p --binary ${commit.slice(0, 12)} ${branch} | ${git} apply`;
  const more = changed.length > LISTED_FILES ? ` and ${changed.length - LISTED_FILES} more` : "";
  const onBranch = [
    `Its changes are on the branch ${branch}, in the worktree ${path}.`,
    `Changed: ${changed.slice(0, LISTED_FILES).join(", ")}${more}`,
    `Apply them: ${applyFrom(base)}`,
    since && since !== base && `Or, if the earlier job's are applied, only the new ones: ${applyFrom(since)}`,
  ];
  return [
    ...(changed.length > 0 ? onBranch : [`The branch ${branch} changes no file, but there is more in ${path}.`]),
    nested.length > 0 &&
      `On no branch, so copy them from the worktree by hand: the files in the nested repositories ${nested.join(", ")}.`,
    sideBranch && `It left its branch, and what it did after that is on ${sideBranch}.`,
    `Remove the worktree afterwards: ${git} worktree remove --force ${shellWord(path)} && ${git} branch -D ${branch}`,
  ]
    .filter(Boolean)
    .join("\n");
}
