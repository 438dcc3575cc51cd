import type { Failure } from "../backends/backend.ts";
import { STOPPED } from "../backends/failures.ts";
import type { PiPool } from "../backends/pi/pool.ts";
import { Backends } from "../backends/registry.ts";
import { Refusal } from "../common/errors.ts";
import { readUserSettings } from "../common/settings.ts";
import { until } from "../common/until.ts";
import type { AskUser } from "../jobs/ask-user.ts";
import { HeldWorktree } from "../jobs/held-worktree.ts";
import type { Job } from "../jobs/job.ts";
import { Jobs } from "../jobs/jobs.ts";
import { JobQuota } from "../jobs/quota.ts";
import type { Caller, Starter } from "../plans/caller.ts";
import { countJobs, type Plan, type Step } from "../plans/plan.ts";
import { checkTask, type PreparedPlan, prepareFollowUp, preparePlan } from "../plans/prepare.ts";
import { Run } from "../workflows/run.ts";
import { spawnDetached } from "./detached/spawn.ts";
import { dispatcherFor } from "./dispatcher.ts";
import { asItStands, latestFollowUp, refuseIfInUse } from "./follow-ups.ts";

export interface StartOptions {
  /** The id of a workflow, whose jobs report to it and not to the conversation. */
  workflow?: string;
  /** The run that this one resumes, in whose shared worktree it goes on. */
  resumes?: Run;
  /** Whether the jobs that succeeded in that run stand in for the same steps here. */
  reuseCompleted?: boolean;
}

/** The job that has a message, and a sentence on what became of it. */
export interface Sent {
  job: Job;
  effect: string;
}

function jobCapOf({ phases, settings }: PreparedPlan): number {
  const isOverridden = phases.every(({ steps }) => steps.every(({ override }) => override));
  return isOverridden ? Number.POSITIVE_INFINITY : settings.maxJobsPerSession;
}

/** The one run path. A host holds one for as long as its process lives, and gives it plans. */
export class Runtime {
  readonly jobs: Jobs;
  readonly pool: PiPool;
  /** Set by a host that has a user, for as long as it has one. */
  askUser: AskUser = () => undefined;
  private readonly quota = new JobQuota();
  private readonly runs = new Set<Run>();
  private readonly sharedWorktrees = new WeakMap<Run, HeldWorktree>();
  /** The follow-ups that messages are starting, by the id of the job that each continues. */
  private readonly startingFollowUps = new Map<string, Promise<Job[]>>();

  constructor(agentDir: string, pool: PiPool) {
    this.jobs = new Jobs(agentDir);
    this.pool = pool;
  }

  prepare(plan: Plan, caller: Caller, knownProblems?: string[]): Promise<PreparedPlan> {
    return preparePlan(plan, caller, this.pool, knownProblems);
  }

  start(plan: PreparedPlan, caller: Starter, { workflow, resumes, reuseCompleted }: StartOptions = {}): Run {
    const reserved = countJobs(plan.phases);
    this.quota.reserve(caller.session, reserved, jobCapOf(plan));
    this.pool.limit = plan.settings.concurrency;
    const askUser: AskUser = (...question) => this.askUser(...question);
    const worktree = new HeldWorktree(caller.parent.agentDir, resumes && this.sharedWorktrees.get(resumes));
    const dispatcher = dispatcherFor(this, plan, caller, askUser, workflow, worktree);
    const run = new Run(plan, dispatcher, workflow, reuseCompleted ? resumes : undefined);
    this.sharedWorktrees.set(run, worktree);
    this.runs.add(run);
    void run.finished.then(() => {
      this.runs.delete(run);
      this.quota.giveBack(caller.session, reserved - run.jobsCreated);
    });
    return run;
  }

  /** Starts work that nobody stands waiting for, in a process of its own if the caller or the settings ask for that. */
  async startInBackground(plan: PreparedPlan, caller: Starter, signal?: AbortSignal): Promise<Job[]> {
    if (!(caller.detached ?? plan.settings.detachBackground)) return this.start(plan, caller).jobs;
    const reserved = countJobs(plan.phases);
    this.quota.reserve(caller.session, reserved, jobCapOf(plan));
    try {
      const ids = await spawnDetached(plan, caller, signal);
      return ids.map((id) => this.jobs.find(id));
    } catch (error) {
      this.quota.giveBack(caller.session, reserved);
      throw error;
    }
  }

  /** The plan of a new job with the history of exactly this finished one. Start it at once. */
  async prepareFollowUp(id: string, step: Step, caller: Caller): Promise<PreparedPlan> {
    const { record } = this.jobs.find(id);
    const backends = this.backendsOf(caller);
    const plan = await prepareFollowUp(asItStands(this.jobs, record, backends), step, caller, this.pool);
    // This is looked up only now, since another follow-up may have started while the plan was prepared.
    refuseIfInUse(this.jobs, record, backends);
    return plan;
  }

  /**
   * Answers, steers or continues a job. One that has been continued before goes on from its latest follow-up.
   */
  async message(id: string, text: string, caller: Caller, from: "parent" | "user" = "parent"): Promise<Sent> {
    checkTask(text);
    const named = this.controlled(id);
    const job = named.isOver ? this.controlled(latestFollowUp(this.jobs, named.record).id) : named;
    if (job.isEnding) await job.ended;
    await until(this.jobs, () => !job.isRunClosing());
    const starting = this.startingFollowUps.get(job.id);
    if (starting) {
      // Of two messages sent at once, the second goes to the follow-up that the first is starting.
      await Promise.allSettled([starting]);
      return this.message(id, text, caller, from);
    }
    const sent = job.isOver ? await this.continueJob(job, text, caller) : this.passOn(job, text, caller);
    if (from === "user") sent.job.recordUserMessage(text);
    return job.id === id ? sent : { ...sent, effect: `The latest follow-up of ${id} is ${job.id}. ${sent.effect}` };
  }

  private async continueJob(job: Job, text: string, caller: Caller): Promise<Sent> {
    const starting = this.prepareFollowUp(job.id, { task: text }, caller)
      .then((plan) => this.startInBackground(plan, caller))
      .finally(() => this.startingFollowUps.delete(job.id));
    this.startingFollowUps.set(job.id, starting);
    const [next = job] = await starting;
    return { job: next, effect: `${job.id} had ended, so ${next.id} continues it with its history.` };
  }

  private passOn(job: Job, text: string, caller: Caller): Sent {
    const { id, spec } = job.record;
    const canSteer = this.backendsOf(caller).find(spec.backend)?.supports.steer;
    const effects = {
      answered: `${id} has its answer and goes on.`,
      steered: `${id} will read the message before its next step.`,
      held: canSteer
        ? `${id} will read the message as soon as it has started.`
        : `${spec.backend} cannot be steered, so ${id} gets the message as its next turn.`,
    };
    return { job, effect: effects[job.message(text)] };
  }

  private backendsOf({ agentDir }: Caller): Backends {
    return new Backends(this.pool, readUserSettings(agentDir));
  }

  async stop(id: string, reason: Failure = STOPPED): Promise<Job> {
    const job = this.controlled(id);
    await job.stop(reason);
    await until(this.jobs, () => !job.isRunClosing());
    return job;
  }

  /** A job that this process may act on. */
  controlled(id: string): Job {
    const job = this.jobs.find(id);
    if (!job.isOver && this.jobs.isElsewhere(job.record)) {
      throw new Refusal(
        "invalid",
        `${id} is running in another window or program (process ${job.record.owner.pid}). Act on it there, or ask again once it has ended.`,
      );
    }
    return job;
  }

  /** Stops everything, in a way that follow-ups can take up later. */
  async close(cause: string): Promise<void> {
    const reason = { ...STOPPED, cause };
    await Promise.all([...Array.from(this.runs, (run) => run.stop(reason)), this.jobs.stopAll(reason)]);
    await this.pool.close();
  }
}
