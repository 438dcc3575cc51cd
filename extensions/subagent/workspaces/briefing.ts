import { readProvided } from "./provided.ts";
import type { Worktree } from "./record.ts";

const NAMED_PATHS = 20;

/**
 * What an agent is told about its worktree, since its task and history were written with the checkout's paths in mind.
 * `path` is where the agent sees the worktree, which differs behind a launcher. What differs between jobs comes last.
 */
export function briefingFor(worktree: Worktree, path: string): string {
  const { repository, branch, restarted } = worktree;
  const sentences = [
    `You work in a git worktree, your own copy of the user's checkout at ${repository}. Change nothing in the checkout.`,
    whatItLacks(readProvided(worktree.path)?.lacks),
    `A path under ${repository} means the same path under ${path}: use that one. That is your worktree, on the branch ${branch}.`,
  ];
  if (restarted)
    sentences.push(
      "Your earlier worktree was removed, so this one has your earlier changes only if the user applied them.",
    );
  return sentences.join(" ");
}

/** A worktree from a release that prepared none has no list. */
function whatItLacks(lacks: string[] | undefined): string {
  if (!lacks)
    return "The copy was made without the files that git ignores, and without the contents of submodules and nested repositories.";
  const provided =
    "Any node_modules in it is your own copy too. It lacks the contents of nested repositories other than submodules.";
  if (lacks.length === 0) return provided;
  const named = lacks.slice(0, NAMED_PATHS).map((path) => JSON.stringify(path));
  const more = lacks.length > named.length ? ` and ${lacks.length - named.length} more` : "";
  return `${provided} It was also made without these ignored files or submodules: ${named.join(", ")}${more}.`;
}
