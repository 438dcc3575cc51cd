import type { RunRequest } from "../backends/backend.ts";
import { messageOf, Refusal } from "../common/errors.ts";
import { storePath } from "../common/paths.ts";
import type { Settings } from "../common/settings.ts";
import { oneLine } from "../common/text.ts";
import { mapFolder } from "../process/launcher.ts";
import { briefingFor } from "../workspaces/briefing.ts";
import { closeWorktree } from "../workspaces/close.ts";
import { openWorktree } from "../workspaces/open.ts";
import type { Worktree } from "../workspaces/record.ts";
import { recordJobIn } from "../workspaces/workspace.ts";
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
  settings: Settings,
  work: (place: Workplace) => Promise<Result>,
): Promise<Result> {
  const { record } = job;
  const { backend, brief, isolation } = record.spec;
  if (isolation === "none") return work({ cwd: brief.cwd });
  const path = storePath(agentDir, "worktrees", job.id);
  const opened = await openWorktree(brief.cwd, path, job.id, record.worktree);
  if (!opened) refuseAsSecond(job);
  const { worktree, cwd } = opened;
  try {
    record.worktree = worktree;
    record.isWorktreeInherited = undefined;
    // The record names the worktree before the child can write there, in case this process dies.
    job.save();
    await Promise.all([job.saved(), updateWorkspace(job, worktree)]);
    const pathForChild = mapFolder(settings.backends?.[backend] ?? {}, worktree.path);
    return await work({
      cwd,
      worktree: { path: worktree.path, checkout: worktree.repository },
      notice: briefingFor(worktree, pathForChild),
    });
  } finally {
    try {
      record.worktree = await closeWorktree(opened, job.id);
      await updateWorkspace(job, record.worktree);
    } catch (error) {
      job.note(`Its changes could not be put on its branch: ${messageOf(error)}`);
    }
  }
}

function updateWorkspace(job: Job, worktree: Worktree): Promise<void> {
  const title = `${oneLine(job.record.spec.label, 40)} · ${oneLine(job.record.task, 80)}`;
  return recordJobIn(worktree, job.id, title).catch((error) =>
    job.note(`The record of its worktree could not be saved: ${messageOf(error)}`),
  );
}

/** The job gives up what it inherited, so that later follow-ups go on from the job that did run. */
function refuseAsSecond({ record }: Job): never {
  const path = record.worktree?.path;
  record.worktree = undefined;
  record.conversation = undefined;
  throw new Refusal(
    "invalid",
    `Another job is already working in the worktree ${path}. Wait for it to end, then continue ${record.continues} again.`,
  );
}
