import type { PiPool } from "../backends/pi/pool.ts";
import { Backends } from "../backends/registry.ts";
import { until } from "../common/until.ts";
import { seatFor } from "../jobs/account-seat.ts";
import type { AskUser } from "../jobs/ask-user.ts";
import { execute } from "../jobs/execute.ts";
import { prepareToGoOn } from "../jobs/go-on.ts";
import type { HeldWorktree } from "../jobs/held-worktree.ts";
import type { Job } from "../jobs/job.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { failureOf } from "../jobs/lifecycle.ts";
import { thisProcess } from "../jobs/owner.ts";
import type { PausedJob } from "../jobs/paused.ts";
import type { Starter } from "../plans/caller.ts";
import { historySource } from "../plans/history.ts";
import type { PreparedPlan } from "../plans/prepare.ts";
import type { Dispatcher } from "../workflows/run.ts";
import { reviewerFor } from "./reviews.ts";
import { startAhead } from "./start-ahead.ts";

/**
 * Makes and starts the jobs of one run. With `workflow`, they report to it and not to the conversation. `paused` holds
 * the jobs that the run had made in another process, in that order, and they are taken up instead of made again.
 */
export function dispatcherFor(
  { jobs, pool }: { jobs: Jobs; pool: PiPool },
  { settings, chained, conversation }: PreparedPlan,
  { session, cwd, parent, canAnswer, detached }: Starter,
  askUser: AskUser,
  workflow: string | undefined,
  runsWorktree: HeldWorktree,
  paused: PausedJob[] = [],
): Dispatcher {
  const backends = new Backends(pool, settings);
  const historyFor = conversation && historySource(conversation);
  const created: Job[] = [];
  const isRunClosing = (): boolean => {
    if (!runsWorktree.isOpen) return false;
    // After a failure, the steps of a chain that are still queued are about to be stopped.
    const isCutShort = chained && created.some(({ life }) => failureOf(life));
    return created.every(({ isOver, life }) => isOver || (isCutShort && life.phase === "queued"));
  };
  return {
    create(step, task, position) {
      const owner = { ...thisProcess(), session, cwd };
      const fields = { ...step.inherited, owner, workflow, position, detached: detached || undefined, notes: [] };
      const earlier = paused[created.length];
      const job = earlier
        ? jobs.takeUp(earlier, owner, settings)
        : jobs.create(step.spec, task, { ...fields, override: step.override }, settings);
      if (earlier?.record.worktree && step.spec.isolation === "shared-worktree") runsWorktree.remember(job);
      for (const note of step.notes) job.note(note);
      if (step.isUsersMessage && !earlier) job.recordUserMessage(task);
      job.isRunClosing = isRunClosing;
      created.push(job);
      return job;
    },
    start(job, step, task) {
      const backend = backends.get(step.spec.backend);
      const history = step.history && historyFor?.(step.history);
      const hadStarted = job.record.startedAt !== undefined;
      const goOn = hadStarted ? prepareToGoOn(job, backend.supports.resume, step.inherited?.conversation) : undefined;
      const seat = seatFor(job, settings, parent.agentDir);
      const folder = jobs.store.folder(job.id);
      const askReviewer = reviewerFor(job, seat, { jobs, pool, settings, parent });
      const approvers = { sandbox: settings.sandbox, askUser, askReviewer };
      const execution = { task, history, backend, settings, parent, canAnswer, askUser, approvers, seat, folder };
      const sharedWorktree = job.record.spec.isolation === "shared-worktree" ? runsWorktree : undefined;
      jobs.enqueue(job, settings.concurrency, () => execute(job, { ...execution, sharedWorktree, goOn }), seat);
    },
    async expect(steps, current) {
      // The current jobs take their own children first, or they would take the ones meant for these steps.
      await until(jobs, () => current.every((job) => job.isOver || job.record.conversation));
      if (current.some((job) => !job.isOver)) startAhead(steps, backends, parent, settings);
    },
    close: () => runsWorktree.close(),
    changed: () => jobs.announce(),
  };
}
