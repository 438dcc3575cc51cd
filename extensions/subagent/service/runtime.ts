import { setTimeout as delay } from "node:timers/promises";
import type { Failure } from "../backends/backend.ts";
import { STOPPED } from "../backends/failures.ts";
import type { PiPool } from "../backends/pi/pool.ts";
import { Backends } from "../backends/registry.ts";
import { Refusal } from "../common/errors.ts";
import { readUserSettings } from "../common/settings.ts";
import { type AskUser, execute } from "../jobs/execute.ts";
import type { Job } from "../jobs/job.ts";
import { Jobs } from "../jobs/jobs.ts";
import type { JobRecord } from "../jobs/record.ts";
import type { Caller } from "../plans/caller.ts";
import { countJobs, type Plan, type Step } from "../plans/plan.ts";
import { checkTask, type PreparedPlan, prepareFollowUp, preparePlan } from "../plans/prepare.ts";
import { type Dispatcher, Run } from "../workflows/run.ts";

export interface StartOptions {
  /** The id of a workflow, whose jobs report to it and not to the conversation. */
  workflow?: string;
  reuse?: Run;
}

/** The one run path. A host holds one for as long as its process lives, and gives it plans. */
export class Runtime {
  readonly jobs: Jobs;
  readonly pool: PiPool;
  /** Set by a host that has a user, for as long as it has one. */
  askUser: AskUser = () => undefined;
  private readonly runs = new Set<Run>();

  constructor(agentDir: string, pool: PiPool) {
    this.jobs = new Jobs(agentDir);
    this.pool = pool;
  }

  prepare(plan: Plan, caller: Caller, knownProblems?: string[]): Promise<PreparedPlan> {
    return preparePlan(plan, caller, this.pool, knownProblems);
  }

  start(plan: PreparedPlan, { session, cwd, parent, canAnswer }: Caller, { workflow, reuse }: StartOptions = {}): Run {
    const { jobs, pool } = this;
    const { settings } = plan;
    let unused = countJobs(plan.phases);
    jobs.reserve(session, unused, settings);
    pool.limit = settings.concurrency;
    const dispatcher: Dispatcher = {
      create: (step, task, position) => {
        const job = jobs.create(
          step.spec,
          task,
          { ...step.inherited, owner: { pid: process.pid, session, cwd }, workflow, position, notes: [] },
          settings,
        );
        for (const note of step.notes) job.note(note);
        unused--;
        return job;
      },
      start: (job, { backend, history }, task) => {
        const askUser: AskUser = (...question) => this.askUser(...question);
        const execution = {
          task,
          history,
          backend,
          settings,
          parent,
          canAnswer,
          askUser,
          folder: jobs.store.folder(job.id),
        };
        jobs.enqueue(job, settings.concurrency, () => execute(job, execution));
      },
      expect: (steps) => {
        const onPi = steps.filter(
          ({ spec }) => spec.backend === "pi" && spec.isolation === "none" && !settings.backends?.pi?.accounts,
        );
        const brief = onPi[0]?.spec.brief;
        const setup = brief && {
          ...brief,
          origin: brief.cwd,
          parent,
          settings: settings.backends?.pi ?? {},
          spareSeconds: settings.spareSeconds,
        };
        // After the running phase has taken its children, so that it does not take these.
        // Whatever fails here fails again in the job itself, where it is reported.
        if (setup)
          delay(50, undefined, { ref: false })
            .then(() => run.status === "running" && pool.warm(setup, onPi.length, brief.model))
            .catch(() => {});
      },
      changed: () => jobs.announce(),
    };
    const run = new Run(plan, dispatcher, workflow, reuse);
    this.runs.add(run);
    void run.finished.then(() => {
      this.runs.delete(run);
      jobs.unreserve(session, unused);
    });
    return run;
  }

  /** Starts a new job with the history of a finished one. */
  async followUp(id: string, step: Step, caller: Caller): Promise<Run> {
    const { record } = this.jobs.find(id);
    const latest = this.newestSharer(record);
    const standing = {
      ...record,
      worktree: latest.worktree,
      conversation: (record.spec.backend === "pi" ? record : latest).conversation,
    };
    const plan = await prepareFollowUp(standing, step, caller, this.pool);
    // Again, since another follow-up may have started meanwhile.
    const rival = this.newestSharer(record);
    if (rival.life.phase !== "ended")
      throw new Refusal("invalid", `${rival.id} is already continuing ${id}. Send the message to ${rival.id}.`);
    return this.start(plan, caller);
  }

  /** Follow-ups share their job's worktree. They also share its conversation and running total, except on pi. */
  private newestSharer(record: JobRecord): JobRecord {
    const place = record.worktree?.path;
    const conversation = record.spec.backend === "pi" ? undefined : record.conversation?.id;
    if (!place && !conversation) return record;
    const shares = (other: JobRecord): unknown =>
      (place && other.worktree?.path === place) || (conversation && other.conversation?.id === conversation);
    return this.jobs.records().find(shares) ?? record;
  }

  /** Answers, steers or continues a job. Returns the job that has the message, and a sentence on what became of it. */
  async message(
    id: string,
    text: string,
    caller: Caller,
    from: "parent" | "user" = "parent",
  ): Promise<{ job: Job; effect: string }> {
    checkTask(text);
    const job = this.controlled(id);
    if (job.life.phase === "stopping") await job.ended;
    if (job.isOver) {
      const [next = job] = (await this.followUp(id, { task: text }, caller)).jobs;
      if (from === "user") next.recordUserMessage(text);
      return { job: next, effect: `${id} had ended, so ${next.id} continues it with its history.` };
    }
    const { backend } = job.record.spec;
    const canSteer = new Backends(this.pool, readUserSettings(caller.agentDir)).find(backend)?.supports.steer;
    const effects = {
      answered: `${id} has its answer and goes on.`,
      steered: `${id} will read the message before its next step.`,
      held: canSteer
        ? `${id} will read the message as soon as it has started.`
        : `${backend} cannot be steered, so ${id} gets the message as its next turn.`,
    };
    if (from === "user") job.recordUserMessage(text);
    return { job, effect: effects[job.message(text)] };
  }

  async stop(id: string, reason: Failure = STOPPED): Promise<Job> {
    const job = this.controlled(id);
    await job.stop(reason);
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
