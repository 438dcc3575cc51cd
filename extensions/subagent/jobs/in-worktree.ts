import type { RunRequest } from "../backends/backend.ts";
import { messageOf } from "../common/errors.ts";
import { storePath } from "../common/paths.ts";
import { closeWorktree, openWorktree } from "../workspaces/worktree.ts";
import type { Job } from "./job.ts";

/** Where a job's child works. */
export interface Workplace extends Pick<RunRequest, "cwd" | "worktree"> {
  /** What the child must be told about the place, just before its task. */
  notice?: string;
}

/** Runs `work` in the job's own folder, or in a worktree whose changes then go on its branch. */
export async function inWorkplace<Result>(
  job: Job,
  agentDir: string,
  work: (place: Workplace) => Promise<Result>,
): Promise<Result> {
  const { record } = job;
  const { brief, isolation } = record.spec;
  if (isolation === "none") return work({ cwd: brief.cwd });
  const path = storePath(agentDir, "worktrees", job.id);
  const { worktree, cwd } = await openWorktree(brief.cwd, path, job.id, record.worktree);
  record.worktree = worktree;
  job.save();
  try {
    return await work({ cwd, worktree: { path: worktree.path, checkout: worktree.repository } });
  } finally {
    try {
      record.worktree = await closeWorktree(worktree, job.id);
    } catch (error) {
      job.note(`Its changes could not be put on its branch: ${messageOf(error)}`);
    }
  }
}
