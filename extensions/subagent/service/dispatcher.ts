import type { PiPool } from "../backends/pi/pool.ts";
import { until } from "../common/until.ts";
import { seatFor } from "../jobs/account-seat.ts";
import type { AskUser } from "../jobs/ask-user.ts";
import { execute } from "../jobs/execute.ts";
import type { Jobs } from "../jobs/jobs.ts";
import { thisProcess } from "../jobs/owner.ts";
import type { Caller } from "../plans/caller.ts";
import type { PreparedPlan } from "../plans/prepare.ts";
import type { Dispatcher } from "../workflows/run.ts";
import { reviewerFor } from "./reviews.ts";
import { startAhead } from "./start-ahead.ts";

/** Makes and starts the jobs of one run. With `workflow`, they report to it and not to the conversation. */
export function dispatcherFor(
  { jobs, pool }: { jobs: Jobs; pool: PiPool },
  { settings }: PreparedPlan,
  { session, cwd, parent, canAnswer }: Caller,
  askUser: AskUser,
  workflow: string | undefined,
): Dispatcher {
  return {
    create(step, task, position) {
      const owner = { ...thisProcess(), session, cwd };
      const job = jobs.create(step.spec, task, { ...step.inherited, owner, workflow, position, notes: [] }, settings);
      for (const note of step.notes) job.note(note);
      return job;
    },
    start(job, { backend, history }, task) {
      const seat = seatFor(job, settings, parent.agentDir);
      const folder = jobs.store.folder(job.id);
      const askReviewer = reviewerFor(job, seat, { jobs, pool, settings, parent });
      const approvers = { sandbox: settings.sandbox, askUser, askReviewer };
      const execution = { task, history, backend, settings, parent, canAnswer, askUser, approvers, seat, folder };
      jobs.enqueue(job, settings.concurrency, () => execute(job, execution), seat);
    },
    async expect(steps, current) {
      // The current jobs take their own children first, or they would take the ones meant for these steps.
      await until(jobs, () => current.every((job) => job.isOver || job.record.conversation));
      if (current.some((job) => !job.isOver)) startAhead(steps, parent, settings);
    },
    changed: () => jobs.announce(),
  };
}
