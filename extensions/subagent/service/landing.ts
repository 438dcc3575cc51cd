import { basename } from "node:path";
import { changesNoFiles } from "../common/access.ts";
import { Refusal } from "../common/errors.ts";
import { writePrivate } from "../common/files.ts";
import { LIMITS } from "../common/limits.ts";
import { isInside, storePath } from "../common/paths.ts";
import { headAndTail, oneLine } from "../common/text.ts";
import { CHILD_MARKER, type LandingAction } from "../common/vocabulary.ts";
import { completeId } from "../jobs/ids.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { JOB_ID, type JobRecord } from "../jobs/record.ts";
import type { JobSearch } from "../jobs/search.ts";
import { realPathOf } from "../process/real-path.ts";
import { land } from "../workspaces/landing/actions.ts";
import type { Named } from "../workspaces/landing/describe.ts";
import { isUnlanded, recoverWorkspace, worktreeIds } from "../workspaces/landing/inventory.ts";
import { isWorktree } from "../workspaces/open.ts";
import { listWorkspaces, patchPathOf, readWorkspace, type Workspace } from "../workspaces/workspace.ts";

/** Work that has been neither applied nor discarded. */
export interface Unlanded {
  id: string;
  title: string;
  checkout: string;
  worktree: string;
  updatedAt: string;
}

/** Shows, applies or discards the work of the worktree in which a job ran, even when that job has expired. */
export async function landJob(jobs: Jobs, action: LandingAction, written: string): Promise<Named> {
  if (process.env[CHILD_MARKER])
    throw new Refusal("limit", `A subagent cannot ${action} a job's work. Leave that to whoever gave you the task.`);
  const id = completeId(written, () => [
    ...jobs.store.ids(),
    ...listWorkspaces(jobs.agentDir).flatMap((workspace) => workspace.jobs),
  ]);
  const search = jobs.search();
  const workspace = await workspaceOf(id, search, jobs.agentDir);
  if (!workspace) refuseWithoutWorktree(jobs.find(id).record, action);
  const sharers = search.all({ worktree: workspace.worktree.path });
  const running = sharers.find(({ life }) => life.phase !== "ended");
  if (running) refuseAsRunning(running);
  // In a shared worktree, the job that was named may be a reviewer, who could not resolve a conflict.
  const writers = sharers.filter(({ spec }) => !changesNoFiles(spec.brief.access));
  const resumable = writers.find((record) => record.id === id) ?? writers[0];
  return { ...(await land(action, workspace)), id, resumable: resumable?.id };
}

function refuseWithoutWorktree(record: JobRecord, action: LandingAction): never {
  if (record.life.phase !== "ended") refuseAsRunning(record);
  throw new Refusal(
    "invalid",
    `${record.id} had no worktree, so there is nothing to ${action}. Any edits that it made are already in ${record.spec.brief.cwd}.`,
  );
}

function refuseAsRunning({ id }: JobRecord): never {
  throw new Refusal("invalid", `${id} has not ended. Wait for it to end, or stop it, and then try again.`);
}

/** A worktree from a release that kept no record of it is known from its jobs' records, and after those from git. */
async function workspaceOf(id: string, search: JobSearch, agentDir: string): Promise<Workspace | undefined> {
  if (!JOB_ID.test(id)) return undefined;
  const named = search.record(id);
  if (named && !named.worktree) return undefined;
  const path = named?.worktree?.path ?? storePath(agentDir, "worktrees", id);
  const stored = readWorkspace(path) ?? listWorkspaces(agentDir).find(({ jobs }) => jobs.includes(id));
  if (stored) return stored;
  const sharers = search.all({ worktree: path });
  const [newest] = sharers;
  if (!newest?.worktree) return isWorktree(path) ? recoverWorkspace(agentDir, id) : undefined;
  return {
    version: 1,
    worktree: newest.worktree,
    jobs: sharers.map((record) => record.id).reverse(),
    title: `${oneLine(newest.spec.label, 40)} · ${oneLine(newest.firstTask ?? newest.task, 80)}`,
    updatedAt: newest.endedAt ?? newest.createdAt,
  };
}

/** Newest first, however old. With `cwd`, only the work for the checkout that holds that folder. */
export async function unlandedWork(jobs: Jobs, cwd?: string): Promise<Unlanded[]> {
  const { agentDir } = jobs;
  const search = jobs.search();
  const inUse = new Set(search.unfinished().map(({ worktree }) => worktree?.path));
  const workspaces = listWorkspaces(agentDir);
  const recorded = new Set(workspaces.map(({ worktree }) => basename(worktree.path)));
  for (const id of worktreeIds(agentDir).filter((id) => !recorded.has(id))) {
    // A folder that git no longer takes for a worktree has nothing that could be applied.
    const workspace = await workspaceOf(id, search, agentDir).catch(() => undefined);
    if (workspace) workspaces.push(workspace);
  }
  const found: Unlanded[] = [];
  for (const workspace of workspaces.sort((a, b) => b.updatedAt - a.updatedAt)) {
    const { repository, path } = workspace.worktree;
    if (cwd && !isInside(repository, realPathOf(cwd))) continue;
    if (inUse.has(path)) continue;
    // When git cannot tell, the work is listed, since hiding it could lose it.
    if (!(await isUnlanded(workspace).catch(() => true))) continue;
    const { title, jobs: ids, updatedAt } = workspace;
    const id = ids.at(-1) ?? basename(path);
    found.push({ id, title, checkout: repository, worktree: path, updatedAt: new Date(updatedAt).toISOString() });
  }
  return found;
}

export function unlandedLines(unlanded: Unlanded[]): string[] {
  return unlanded.length > 0 ? ["Work that has not been applied or discarded", ...unlanded.map(unlandedLine)] : [];
}

function unlandedLine({ id, title, checkout, updatedAt }: Unlanded): string {
  return oneLine([id, title, updatedAt.slice(0, 10), checkout].join(" · "), 600);
}

/** The patch within the size of a tool result. One that has to be cut is also saved whole. */
export async function patchForModel({ patch, worktree }: Named): Promise<string | undefined> {
  const budget = LIMITS.resultBytes * 0.8;
  if (!patch || Buffer.byteLength(patch) <= budget) return patch;
  const path = patchPathOf(worktree.path);
  await writePrivate(path, patch);
  return headAndTail(patch, budget, `\n\n[… cut to fit. The whole diff is in ${path} …]\n\n`);
}
