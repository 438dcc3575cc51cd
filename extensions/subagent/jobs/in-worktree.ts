import type { Failure, RunRequest } from "../backends/backend.ts";
import type { Settings } from "../common/settings.ts";
import { paragraphs } from "../common/text.ts";
import { mapFolder } from "../process/launcher.ts";
import { briefingFor } from "../workspaces/briefing.ts";
import { earlierWorkBriefing, visitorsBriefing } from "../workspaces/earlier-work.ts";
import { folderIn } from "../workspaces/open.ts";
import { listingChanges } from "./changed-files.ts";
import { HeldWorktree } from "./held-worktree.ts";
import type { Job } from "./job.ts";

/** Where a job's child works. */
export interface Workplace extends Pick<RunRequest, "cwd" | "worktree"> {
  /** What the child must be told about the place, just before its task. */
  notice?: string;
}

export interface Surroundings {
  parent: { agentDir: string };
  settings: Settings;
  /** The worktree of the job's run, when the job shares it. The run closes it. */
  sharedWorktree?: HeldWorktree;
}

/** Runs `work` in the job's own folder, or in a worktree whose changes then go on its branch. */
export async function inWorkplace<Result>(
  job: Job,
  { parent: { agentDir }, settings, sharedWorktree }: Surroundings,
  work: (place: Workplace) => Promise<Result>,
): Promise<Result | Failure> {
  const { backend, brief, isolation } = job.record.spec;
  const workIn = (place: Workplace): Promise<Result> =>
    listingChanges(job, place.cwd, { agentDir, settings }, () => work(place));
  if (isolation === "none") return workIn({ cwd: brief.cwd, notice: await visitorsBriefing(agentDir, brief.cwd) });
  const held = sharedWorktree ?? new HeldWorktree(agentDir);
  const worktree = await held.enter(job);
  try {
    const pathForChild = mapFolder(settings.backends?.[backend] ?? {}, worktree.path);
    const setupFailure = await held.prepare(job, worktree);
    if (setupFailure) return setupFailure;
    const earlierWork = isolation === "shared-worktree" && (await earlierWorkBriefing(worktree));
    const briefing = briefingFor(worktree, pathForChild);
    return await workIn({
      cwd: await folderIn(worktree, brief.cwd),
      worktree: { path: worktree.path, checkout: worktree.repository, briefing },
      notice: paragraphs(briefing, earlierWork, held.mergeNotice),
    });
  } finally {
    await (sharedWorktree ? held.leave(job) : held.close());
  }
}
