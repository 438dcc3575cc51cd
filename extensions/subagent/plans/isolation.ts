import { Refusal } from "../common/errors.ts";
import type { Isolation } from "../common/vocabulary.ts";
import type { JobSpec } from "../jobs/record.ts";
import { repositoryOf } from "../workspaces/git.ts";

/** A run has one shared worktree, which is a copy of one repository. */
export async function checkSharedRepository(specs: JobSpec[]): Promise<void> {
  const folders = new Set(
    specs.filter(({ isolation }) => isolation === "shared-worktree").map(({ brief }) => brief.cwd),
  );
  if (folders.size < 2) return;
  const repositories = new Set(await Promise.all([...folders].map(repositoryOf)));
  if (repositories.size < 2) return;
  throw new Refusal(
    "invalid",
    `The steps cannot share a worktree, since they are in different repositories: ${[...repositories].join(", ")}. Make one call for each.`,
  );
}

/** Says which steps of a chain see each other's changes, unless all of them do. The steps are numbered from 1. */
export function whoSeesWhat(isolations: Isolation[]): string | undefined {
  const kinds = new Set(isolations);
  if (isolations.length < 2 || (kinds.size === 1 && !kinds.has("worktree"))) return undefined;
  const advice =
    'With isolation "shared-worktree" for the whole chain, every step sees the changes of those before it.';
  if (kinds.size === 1) return `Each step has a worktree of its own, and sees no other step's changes. ${advice}`;
  const places: Record<Isolation, string> = {
    none: "In the checkout",
    "shared-worktree": "In the shared worktree",
    worktree: "Each in a worktree of its own",
  };
  const groups = [...kinds].map((kind) => {
    const numbers = isolations.flatMap((isolation, index) => (isolation === kind ? index + 1 : []));
    return `${places[kind]}: ${numbers.length > 1 ? "steps" : "step"} ${numbers.join(", ")}.`;
  });
  return `Changes made in a worktree are seen only by steps in that same worktree. ${groups.join(" ")} ${advice}`;
}
