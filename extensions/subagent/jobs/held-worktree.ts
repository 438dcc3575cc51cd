import { aborted } from "node:util";
import PQueue from "p-queue";
import type { Failure } from "../backends/backend.ts";
import { changesNoFiles } from "../common/access.ts";
import { messageOf, Refusal } from "../common/errors.ts";
import { storePath } from "../common/paths.ts";
import { oneLine } from "../common/text.ts";
import { checkpointWorktree, closeWorktree } from "../workspaces/close.ts";
import { catchUpAfterConflict } from "../workspaces/landing/catch-up.ts";
import { type OpenWorktree, openWorktree } from "../workspaces/open.ts";
import type { Worktree } from "../workspaces/record.ts";
import { readWorkspace, recordJobIn } from "../workspaces/workspace.ts";
import type { Job } from "./job.ts";
import { readyWorktree } from "./ready-worktree.ts";

/**
 * A worktree from its opening to its closing, held for one job or for all the steps of a run. The first job to enter
 * opens it, and it stays locked against everybody else until `close`.
 */
export class HeldWorktree {
  /** What its agents are told when the checkout was merged into it, after an apply met a conflict. */
  mergeNotice: string | undefined;
  private readonly agentDir: string;
  private readonly inTurn = new PQueue({ concurrency: 1 });
  /** The jobs that have entered, in that order. */
  private readonly visitors: Job[] = [];
  private readonly atWork = new Set<Job>();
  private preparing: Promise<unknown> | undefined;
  private opened: OpenWorktree | undefined;
  /** The state at the last checkpoint, unless a job has entered since. */
  private checkpoint: Worktree | undefined;

  constructor(agentDir: string) {
    this.agentDir = agentDir;
  }

  get isOpen(): boolean {
    return this.opened !== undefined;
  }

  /** Counts in a job that worked here before its run moved to this process, or was resumed. */
  remember(job: Job): void {
    this.visitors.push(job);
  }

  /** Returns the worktree as the job finds it. */
  enter(job: Job): Promise<Worktree> {
    return this.inTurn.add(async () => {
      this.opened ??= await this.open(job);
      if (this.atWork.size === 0) await this.catchUp(this.opened, job);
      const { worktree } = this.opened;
      this.checkpoint = undefined;
      this.visitors.push(job);
      this.atWork.add(job);
      job.record.worktree = worktree;
      job.record.isWorktreeInherited = undefined;
      // The record names the worktree before the child can write there, in case this process dies.
      job.save();
      await Promise.all([job.saved(), updateWorkspace(job, worktree)]);
      return worktree;
    });
  }

  /** Makes the worktree that `job` has entered ready to work in. Of steps side by side, one does so while the rest wait. */
  async prepare(job: Job, worktree: Worktree): Promise<Failure | undefined> {
    while (this.preparing) {
      await Promise.race([this.preparing, aborted(job.signal, job)]);
      job.signal.throwIfAborted();
    }
    if (!worktree.needsPreparing) return undefined;
    const done = Promise.withResolvers<void>();
    this.preparing = done.promise;
    try {
      return await readyWorktree(job, worktree);
    } finally {
      // After a crash, a worktree that an agent has worked in must not be taken for a new one.
      job.save();
      await Promise.all([job.saved(), updateWorkspace(job, worktree)]);
      this.preparing = undefined;
      done.resolve();
    }
  }

  /**
   * Commits a step's work to the branch. That rewrites the worktree's index, which a step still at work may be using,
   * so of several steps side by side the last to leave commits for all.
   */
  leave(job: Job): Promise<void> {
    return this.inTurn.add(async () => {
      this.atWork.delete(job);
      job.record.isWorktreeReportedLater = true;
      const { opened } = this;
      if (!opened || this.atWork.size > 0) return;
      try {
        this.checkpoint = await checkpointWorktree(opened, job.id);
        const { branch, sideBranch, otherBranches } = this.checkpoint;
        opened.worktree = { ...opened.worktree, branch, sideBranch, otherBranches };
        job.record.worktree = this.checkpoint;
        await updateWorkspace(job, this.checkpoint);
      } catch (error) {
        noteUncommitted(job, error);
      }
    });
  }

  /** Gathers the work and releases the worktree. The result of the job that entered last describes it. */
  close(): Promise<void> {
    return this.inTurn.add(async () => {
      const { opened, visitors } = this;
      const last = visitors.at(-1);
      if (!opened || !last) return;
      let { worktree } = opened;
      try {
        worktree = await closeWorktree(opened, last.id, this.checkpoint);
        await updateWorkspace(last, worktree);
      } catch (error) {
        noteUncommitted(last, error);
      }
      for (const job of visitors) {
        job.record.worktree = worktree;
        job.record.isWorktreeReportedLater = job === last ? undefined : true;
        job.save();
      }
      await Promise.all(visitors.map((job) => job.saved()));
      this.opened = undefined;
    });
  }

  private async catchUp(opened: OpenWorktree, job: Job): Promise<void> {
    const canResolve = !changesNoFiles(job.record.spec.brief.access);
    const merge = canResolve ? await catchUpAfterConflict(opened.worktree) : undefined;
    this.mergeNotice = merge?.notice;
    if (!merge) return;
    opened.worktree = { ...opened.worktree, ...merge.commits };
    job.note(merge.note);
  }

  private async open(job: Job): Promise<OpenWorktree> {
    const known = job.record.worktree ?? this.visitors.at(-1)?.record.worktree;
    const earlier = known && (readWorkspace(known.path)?.worktree ?? known);
    const newPath = storePath(this.agentDir, "worktrees", job.id);
    // If this process dies halfway, only the job's record leads the clean-up to the repository.
    await job.savedOnce();
    const opened = await openWorktree(job.record.spec.brief.cwd, newPath, job.id, earlier);
    return opened ?? refuseAsSecond(job, earlier?.path ?? newPath);
  }
}

function noteUncommitted(job: Job, error: unknown): void {
  job.note(`Its changes could not be put on its branch: ${messageOf(error)}`);
}

function updateWorkspace(job: Job, worktree: Worktree): Promise<void> {
  const title = `${oneLine(job.record.spec.label, 40)} · ${oneLine(job.record.task, 80)}`;
  return recordJobIn(worktree, job.id, title).catch((error) =>
    job.note(`The record of its worktree could not be saved: ${messageOf(error)}`),
  );
}

/** The job gives up what it inherited, so that later follow-ups go on from the job that did run. */
function refuseAsSecond({ record }: Job, path: string): never {
  record.worktree = undefined;
  record.conversation = undefined;
  const retry = record.continues ? `continue ${record.continues}` : "resume the workflow";
  throw new Refusal(
    "invalid",
    `Another job is already working in the worktree ${path}. Wait for it to end, then ${retry} again.`,
  );
}
