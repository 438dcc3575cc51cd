import { readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type Static, Type } from "@sinclair/typebox";
import { isFolder, readStored, writePrivate } from "../common/files.ts";
import { storePath } from "../common/paths.ts";
import { Worktree } from "./record.ts";

const SUFFIX = ".json";

/**
 * A workspace is one worktree with all the jobs that have worked in it. Its record, format 1, lies beside the worktree
 * and outlives the records of those jobs. Times are milliseconds since 1970.
 */
export const Workspace = Type.Object({
  version: Type.Literal(1),
  /** As the last job has it. */
  worktree: Worktree,
  /** The ids of the jobs, in the order in which they worked here. */
  jobs: Type.Array(Type.String()),
  /** The first job's agent and task, by which a person knows the work again. */
  title: Type.String(),
  updatedAt: Type.Number(),
  /** The commit of the branch up to which the work has been applied to the checkout. */
  applied: Type.Optional(Type.String()),
  /** A commit of the checkout as it was when an apply last met a conflict, for the agent to merge. */
  offered: Type.Optional(Type.String()),
  discardedAt: Type.Optional(Type.Number()),
  /** Where the branch stood then. */
  discardedTip: Type.Optional(Type.String()),
});
export type Workspace = Static<typeof Workspace>;

/** `path` is the worktree's. Undefined when the record is damaged, or the worktree is from a release that kept none. */
export function readWorkspace(path: string): Workspace | undefined {
  return readStored(Workspace, path + SUFFIX);
}

export function writeWorkspace(workspace: Workspace): Promise<void> {
  return writePrivate(workspace.worktree.path + SUFFIX, JSON.stringify(workspace));
}

/** Where a diff that is too long for a model is saved. */
export function patchPathOf(path: string): string {
  return `${path}.diff`;
}

export async function removeWorkspaceRecord(path: string): Promise<void> {
  await rm(patchPathOf(path), { force: true });
  await rm(path + SUFFIX, { force: true });
}

/** Every workspace that has a record, newest first. */
export function listWorkspaces(agentDir: string): Workspace[] {
  const root = storePath(agentDir, "worktrees");
  const names = isFolder(root) ? readdirSync(root).filter((name) => name.endsWith(SUFFIX)) : [];
  const workspaces = names.flatMap((name) => readStored(Workspace, join(root, name)) ?? []);
  return workspaces.sort((a, b) => b.updatedAt - a.updatedAt);
}

/** Notes that the job `id` has opened or closed `worktree`. Going on with discarded work takes the discard back. */
export function recordJobIn(worktree: Worktree, id: string, title: string): Promise<void> {
  const earlier = readWorkspace(worktree.path);
  // What was applied counts from the base, which is new once the worktree is remade or has merged the checkout.
  // One that started again holds none of the earlier work, even if it started from the same commit.
  const sameWork = earlier?.worktree.base === worktree.base && !worktree.restarted ? earlier : undefined;
  return writeWorkspace({
    ...sameWork,
    version: 1,
    worktree,
    jobs: [...(earlier?.jobs ?? []).filter((other) => other !== id), id],
    title: earlier?.title ?? title,
    updatedAt: Date.now(),
    discardedAt: undefined,
  });
}
