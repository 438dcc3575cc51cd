import { existsSync } from "node:fs";
import { oneLine, printable, shellWord } from "../common/text.ts";
import type { Worktree } from "./record.ts";

const LISTED_NAMES = 30;

/** Says where all of a job's work is, with the commands that apply and discard it. */
export function describeWorktree(worktree: Worktree): string {
  return [...restartLines(worktree), ...checkoutLines(worktree), ...workLines(worktree)].join("\n");
}

function workLines(worktree: Worktree): string[] {
  const { changed, removed, checkout } = worktree;
  if (removed && checkout) return ["Its worktree held no changes, and was removed."];
  if (removed) return ["It changed nothing, so its worktree was removed."];
  if (!changed) return unclosedLines(worktree);
  return [...branchLines(worktree, changed), ...elsewhereLines(worktree), ...removalLines(worktree)];
}

function restartLines({ restarted }: Worktree): string[] {
  if (!restarted) return [];
  return ["The earlier job's worktree and branch were gone, so this one started again from the checkout."];
}

function checkoutLines({ repository, checkout }: Worktree): string[] {
  if (!checkout) return [];
  const { files, headMoved, error } = checkout;
  if (error) return [`Whether the checkout ${repository} changed while it ran is unknown: ${oneLine(error)}`];
  const lines = [
    `The checkout ${repository} changed while it ran. The agent may have done that, or the user or another program.`,
  ];
  if (files.length > 0) lines.push(`Changed in the checkout: ${listOf(files)}`);
  if (headMoved) lines.push("The checkout is now on another commit or branch.");
  return lines;
}

/** The job is still running, its owner died, or closing failed. */
function unclosedLines({ path, branch }: Worktree): string[] {
  if (!existsSync(path)) return [`Its worktree ${path} is gone. Only what was committed to ${branch} can be left.`];
  return [
    `Its edits are in the worktree ${path}. They have not been committed for it, so the branch ${branch} may lack them.`,
    `See them: git -C ${shellWord(path)} status --ignored`,
  ];
}

function branchLines({ repository, path, branch, base, since }: Worktree, changed: string[]): string[] {
  if (changed.length === 0) return [`The branch ${branch} changes no file, but there is more in ${path}.`];
  const git = gitIn(repository);
  // `diff-tree` ignores the user's diff settings, any of which could spoil the patch.
  const applyFrom = (commit: string): string =>
    `${git} diff-tree -p --binary ${short(commit)} ${branch} | ${git} apply`;
  const lines = [
    `Its changes are on the branch ${branch}, in the worktree ${path}.`,
    `Changed: ${listOf(changed)}`,
    `Apply them: ${applyFrom(base)}`,
  ];
  if (since && since !== base)
    lines.push(`Or, if the earlier job's are applied, only the new ones: ${applyFrom(since)}`);
  return lines;
}

/** The work that is in git, but not only or not at all on the job's branch. */
function elsewhereLines({
  repository,
  branch,
  endedOn,
  sideBranch,
  otherBranches = [],
  stashes = [],
}: Worktree): string[] {
  const lines: string[] = [];
  if (endedOn) lines.push(`It ended on the branch ${listOf([endedOn])}, which has only what it committed itself.`);
  if (sideBranch) lines.push(`It left its branch, and what it did after that is on ${sideBranch}.`);
  if (otherBranches.length > 0)
    lines.push(`It made commits that ${branch} lacks. They are on: ${listOf(otherBranches)}`);
  for (const stash of stashes.slice(0, LISTED_NAMES))
    lines.push(`It left changes in the repository's stash: ${gitIn(repository)} stash apply ${short(stash)}`);
  return lines;
}

/** The files that exist only in the worktree are named right before the command that would delete them. */
function removalLines({ repository, path, branch, nested = [], ignored }: Worktree): string[] {
  const lines: string[] = [];
  if (nested.length > 0) lines.push(`On no branch: the files in the nested repositories ${listOf(nested)}.`);
  if (ignored?.length) lines.push(`On no branch, because git ignores or cannot read them: ${listOf(ignored)}`);
  if (lines.length > 0) lines.push("Removing the worktree deletes those files, so first copy out the ones to keep.");
  // Older records do not list the ignored files.
  if (!ignored) lines.push("Removing the worktree deletes any ignored files in it, which are on no branch.");
  const git = gitIn(repository);
  const command = `${git} worktree remove --force ${shellWord(path)} && ${git} branch -D ${branch}`;
  return [...lines, `Remove the worktree afterwards: ${command}`];
}

function gitIn(repository: string): string {
  return `git -C ${shellWord(repository)}`;
}

function short(commit: string): string {
  return commit.slice(0, 12);
}

/** The agent chose these names, so none may start a line of its own or reach the terminal raw. */
function listOf(names: string[]): string {
  const shown = names.slice(0, LISTED_NAMES).map((name) => printable(name.replaceAll("\n", "\\n")));
  const more = names.length - shown.length;
  return shown.join(", ") + (more > 0 ? ` and ${more} more` : "");
}
