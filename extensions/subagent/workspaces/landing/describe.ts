import { LIMITS } from "../../common/limits.ts";
import { counted, shellWord } from "../../common/text.ts";
import { leftOutLines, listOf } from "../report.ts";
import { type Audience, howTo, howToFollowUp } from "../wording.ts";
import type { Landing } from "./actions.ts";

/** The follow-up that has an agent resolve a conflict. */
export const RESOLVE_MESSAGE = "Resolve the conflicts with the checkout, keeping the intent of both sides.";

/** `id` is the job as the caller named it. `resumable` is the one to send a follow-up to, unless all have expired. */
export interface Named extends Landing {
  id: string;
  resumable?: string;
}

export function hasFailed({ status }: Landing): boolean {
  return ["conflict", "unresolved", "blocked"].includes(status);
}

/** Everything but the patch. */
export function describeLanding(landing: Named, audience: Audience): string {
  const leftOut = landing.status === "discarded" ? [] : leftOutLines(landing.worktree);
  const heading = leftOut.length > 0 ? [`An apply leaves out the following, from ${landing.worktree.path}.`] : [];
  return [...statusLines(landing, audience), ...heading, ...leftOut].join("\n");
}

function statusLines(landing: Named, audience: Audience): string[] {
  const { id, status, files, worktree, keptUntil = 0 } = landing;
  const { repository, path, branch, removed } = worktree;
  const again = `Then apply again: ${howTo(audience, "apply", id)}`;
  switch (status) {
    case "pending":
      return [`${id} has changes to ${counted(files.length, "file")} that have not been applied to ${repository}.`];
    case "nothing_new":
      if (removed) return [`${id} changed nothing, and its worktree was removed.`];
      return [`${id} has nothing new for ${repository}. Whatever it changed on ${branch} has been applied before.`];
    case "applied":
      return [
        `Applied ${id} to ${repository}, without staging or committing: ${listOf(files)}`,
        `The worktree stays for follow-ups. When it is no longer needed: ${howTo(audience, "discard", id)}`,
      ];
    case "conflict":
      return [
        `Nothing was changed: ${id} conflicts with the checkout in ${listOf(files)}`,
        ...waysOut(landing, audience),
        again,
      ];
    case "unresolved":
      return [
        `Nothing was changed: ${id} has left conflict markers in ${listOf(files)}`,
        ...waysOut(landing, audience),
        again,
      ];
    case "blocked":
      return [
        `Nothing was changed: these are in the way in ${repository}: ${listOf(files)}`,
        "Each is a file that git ignores or has not seen as it is now, or a folder that cannot be written. Move such a file away, or make the folder writable.",
        again,
      ];
    case "discarded":
      return [
        `Discarded ${id}. The checkout was not changed.`,
        `Its worktree and branch are deleted after ${LIMITS.recordDays} days, on ${new Date(keptUntil).toISOString().slice(0, 10)}.`,
        `Until then all its files, the ignored ones too, are in ${path}, and this recovers its changes: ${howTo(audience, "apply", id)}`,
      ];
  }
}

function waysOut({ resumable, offered, worktree: { path } }: Named, audience: Audience): string[] {
  const byHand = offered
    ? `To resolve it by hand, run \`git -C ${shellWord(path)} merge ${offered}\`, edit and commit there.`
    : `To resolve it by hand, edit those files in ${path}.`;
  if (!resumable) return [byHand];
  return [byHand, `To have the agent resolve it: ${howToFollowUp(audience, resumable, RESOLVE_MESSAGE)}`];
}

/** A landing as programs read it. */
export function landingJson(landing: Named, audience: Audience): object {
  const { id, status, files, worktree, patch, resumable, keptUntil } = landing;
  const {
    repository,
    path,
    branch,
    ignored = [],
    nested = [],
    sideBranch,
    otherBranches = [],
    stashes = [],
  } = worktree;
  const needsFollowUp = resumable && (status === "conflict" || status === "unresolved");
  return {
    id,
    status,
    files,
    message: describeLanding(landing, audience),
    checkout: repository,
    worktree: path,
    branch,
    leftOut: { ignored, nested, branches: [sideBranch ?? [], otherBranches].flat(), stashes },
    followUp: needsFollowUp ? { id: resumable, message: RESOLVE_MESSAGE } : undefined,
    keptUntil: keptUntil && new Date(keptUntil).toISOString(),
    patch,
  };
}
