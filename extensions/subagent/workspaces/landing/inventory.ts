import { readdirSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { isFolder } from "../../common/files.ts";
import { storePath } from "../../common/paths.ts";
import { isCheckedOut, tipOf } from "../branches.ts";
import { changedFiles, git, idOf, isAncestor } from "../git.ts";
import { isWorktree } from "../open.ts";
import { readReflog } from "../stray-work.ts";
import { listWorkspaces, readWorkspace, removeWorkspaceRecord, type Workspace, writeWorkspace } from "../workspace.ts";
import { holding, KEPT_MS } from "./actions.ts";
import { pendingIn } from "./pending.ts";

/** The ids of the worktrees on disk, with or without a record. */
export function worktreeIds(agentDir: string): string[] {
  const root = storePath(agentDir, "worktrees");
  return isFolder(root) ? readdirSync(root).filter((name) => isWorktree(join(root, name))) : [];
}

/** Works out from git what no record says any more. */
export async function recoverWorkspace(agentDir: string, id: string): Promise<Workspace> {
  const path = storePath(agentDir, "worktrees", id);
  const [main = ""] = (await git(path, ["worktree", "list", "--porcelain", "-z"])).split("\0");
  const repository = main.replace("worktree ", "");
  const branch = (await tipOf(path, `deputy-${id}`)) ? `deputy-${id}` : `deputy/${id}`;
  const [first] = await readReflog(path, `refs/heads/${branch}`);
  const wasCreatedThen = first?.action.startsWith("branch: Created");
  const base = first && wasCreatedThen ? first.commit : await git(path, ["merge-base", "HEAD", "main-worktree/HEAD"]);
  const worktree = { repository, path, branch, base };
  return { version: 1, worktree, jobs: [id], title: "an expired job", updatedAt: statSync(path).mtimeMs };
}

/** Whether a workspace holds work that was neither applied, nor merged with git, nor discarded. It changes nothing. */
export async function isUnlanded(workspace: Workspace): Promise<boolean> {
  const { repository, path, removed, base } = workspace.worktree;
  if (removed || workspace.discardedAt) return false;
  if (!isFolder(repository)) return isFolder(path);
  if (await hasUncommittedEdits(path)) return true;
  const pending = await pendingIn(workspace);
  if (!pending) return isWorktree(path);
  const { from, tip } = pending;
  // With nothing on its branch, the worktree was kept for work that lies elsewhere, such as ignored files.
  if (tip === base) return !workspace.applied && isWorktree(path);
  const head = await idOf(repository, "HEAD");
  if (head && (await isAncestor(repository, tip, head))) return false;
  return (await changedFiles(repository, from, tip)).length > 0;
}

async function hasUncommittedEdits(path: string): Promise<boolean> {
  const args = ["--no-optional-locks", "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=all"];
  return isWorktree(path) && (await git(path, args)) !== "";
}

/** Deletes the workspaces that were discarded, or found unused, longer ago than a job is kept. */
export async function removeDiscarded(agentDir: string): Promise<void> {
  const isDue = ({ discardedAt, updatedAt, worktree }: Workspace): boolean =>
    (worktree.removed ? updatedAt : (discardedAt ?? Number.POSITIVE_INFINITY)) < Date.now() - KEPT_MS;
  for (const { worktree } of listWorkspaces(agentDir).filter(isDue)) {
    // One that is in use or cannot be removed now is tried again the next time.
    await holding(worktree, async () => {
      const workspace = readWorkspace(worktree.path);
      if (workspace && isDue(workspace)) await remove(workspace);
    }).catch(() => {});
  }
}

async function remove(workspace: Workspace): Promise<void> {
  const { repository, path, branch, removed } = workspace.worktree;
  if (removed) return removeWorkspaceRecord(path);
  if (isFolder(repository)) {
    const tip = await tipOf(repository, branch);
    // What somebody did there after the discard was never discarded.
    if ((tip && tip !== workspace.discardedTip) || (await hasUncommittedEdits(path)))
      return writeWorkspace({ ...workspace, discardedAt: undefined });
    if (isWorktree(path)) await git(repository, ["worktree", "remove", "--force", path]);
    // git's own `branch -D` refuses a branch whose worktree was deleted by hand.
    if (tip && !(await isCheckedOut(repository, branch)))
      await git(repository, ["update-ref", "-d", `refs/heads/${branch}`]);
  }
  await rm(path, { recursive: true, force: true });
  await removeWorkspaceRecord(path);
}
