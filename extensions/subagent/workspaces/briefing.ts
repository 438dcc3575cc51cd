import type { Worktree } from "./record.ts";

/**
 * What an agent is told about its worktree, since its task and history were written with the checkout's paths in mind.
 * `path` is where the agent sees the worktree, which differs behind a launcher.
 */
export function briefingFor({ repository, branch, restarted }: Worktree, path: string): string {
  const sentences = [
    `You work in a git worktree at ${path}, on the branch ${branch}.`,
    `It is your own copy of the user's checkout at ${repository}.`,
    `A path under ${repository} means the same path under ${path}: use that one, and change nothing in the checkout.`,
    "The copy was made without the files that git ignores, and without the contents of submodules and nested repositories.",
  ];
  if (restarted)
    sentences.push(
      "Your earlier worktree was removed, so this one has your earlier changes only if the user applied them.",
    );
  return sentences.join(" ");
}
