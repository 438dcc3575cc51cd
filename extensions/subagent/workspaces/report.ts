import { existsSync } from "node:fs";
import { oneLine, printable, shellWord } from "../common/text.ts";
import type { Worktree } from "./record.ts";
import { type Audience, howTo } from "./wording.ts";

const LISTED_NAMES = 30;

/** Says where all of the job `id`'s work is, and how to land it. `isListed` is for a reader who has just been given its files. */
export function describeWorktree(worktree: Worktree, id: string, audience: Audience, isListed = false): string {
  const next = worktree.removed ? [] : landingLines(worktree, id, audience);
  return [...restartLines(worktree), ...checkoutLines(worktree), ...workLines(worktree, isListed), ...next].join("\n");
}

function workLines(worktree: Worktree, isListed: boolean): string[] {
  const { changed, removed, checkout } = worktree;
  if (removed && checkout) return ["Its worktree held no changes, and was removed."];
  if (removed) return ["It changed nothing, so its worktree was removed."];
  if (!changed) return unclosedLines(worktree);
  return [...branchLines(worktree, changed, isListed), ...endedOnLines(worktree), ...leftOutLines(worktree)];
}

function landingLines({ changed }: Worktree, id: string, audience: Audience): string[] {
  const discard = `Discard the worktree: ${howTo(audience, "discard", id)}`;
  if (changed?.length === 0) return [discard];
  return [`See the changes: ${howTo(audience, "diff", id)}`, `Apply them: ${howTo(audience, "apply", id)}`, discard];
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
  ];
}

function branchLines({ path, branch }: Worktree, changed: string[], isListed: boolean): string[] {
  if (changed.length === 0) return [`The branch ${branch} changes no file, but there is more in ${path}.`];
  const where = `Its changes are on the branch ${branch}, in the worktree ${path}.`;
  return isListed ? [where] : [where, `Changed: ${listOf(changed)}`];
}

function endedOnLines({ endedOn }: Worktree): string[] {
  return endedOn ? [`It ended on the branch ${listOf([endedOn])}, which has only what it committed itself.`] : [];
}

/** The work that is not on the job's branch, and so cannot be applied. */
export function leftOutLines(worktree: Worktree): string[] {
  return [...elsewhereLines(worktree), ...onlyInWorktreeLines(worktree)];
}

/** The work that is in git, but not on the job's branch. */
function elsewhereLines({ repository, branch, sideBranch, otherBranches = [], stashes = [] }: Worktree): string[] {
  const lines: string[] = [];
  if (sideBranch) lines.push(`It left its branch, and what it did after that is on ${sideBranch}.`);
  if (otherBranches.length > 0)
    lines.push(`It made commits that ${branch} lacks. They are on: ${listOf(otherBranches)}`);
  for (const stash of stashes.slice(0, LISTED_NAMES))
    lines.push(`It left changes in the repository's stash: ${gitIn(repository)} stash apply ${short(stash)}`);
  return lines;
}

function onlyInWorktreeLines({ nested = [], ignored }: Worktree): string[] {
  const lines: string[] = [];
  if (nested.length > 0) lines.push(`On no branch: the files in the nested repositories ${listOf(nested)}.`);
  if (ignored?.length) lines.push(`On no branch, because git ignores or cannot read them: ${listOf(ignored)}`);
  if (lines.length > 0) lines.push("Removing the worktree deletes those files, so first copy out the ones to keep.");
  // Older records do not list the ignored files.
  if (!ignored) lines.push("Removing the worktree deletes any ignored files in it, which are on no branch.");
  return lines;
}

function gitIn(repository: string): string {
  return `git -C ${shellWord(repository)}`;
}

function short(commit: string): string {
  return commit.slice(0, 12);
}

/** The agent chose these names, so none may start a line of its own or reach the terminal raw. */
export function listOf(names: string[]): string {
  const shown = names.slice(0, LISTED_NAMES).map((name) => printable(name.replaceAll("\n", "\\n")));
  const more = names.length - shown.length;
  return shown.join(", ") + (more > 0 ? ` and ${more} more` : "");
}
