import PQueue from "p-queue";
import type { Failure } from "../backends/backend.ts";
import { messageOf } from "../common/errors.ts";
import type { Job } from "../jobs/job.ts";
import { newId } from "../jobs/jobs.ts";
import { failureOf } from "../jobs/lifecycle.ts";
import type { AgentPhase as Phase } from "../plans/plan.ts";
import type { PreparedPlan, PreparedStep } from "../plans/prepare.ts";
import { tasksOf, UnusableOutput } from "./tasks.ts";
import { describeTemplate } from "./templates.ts";

/** How a run makes and starts its jobs. */
export interface Dispatcher {
  create(step: PreparedStep, task: string, position: Job["record"]["position"]): Job;
  start(job: Job, step: PreparedStep, task: string): void;
  /** Says that these steps come after the `current` jobs, so that their processes can start early. */
  expect(steps: PreparedStep[], current: Job[]): void;
  /** Releases what the run holds, once its last job has ended. Never rejects. */
  close(): Promise<void>;
  changed(): void;
}

export interface PhaseState {
  label: string;
  status: "pending" | "running" | "completed" | "failed";
  startedAt?: number;
  finishedAt?: number;
  output?: string;
  /** Known from the start, except in a fan-out. */
  jobs: Job[];
}

interface Source {
  phase: number;
  slot?: number;
}

/** One execution of a plan. */
export class Run {
  readonly id: string;
  readonly phases: PhaseState[];
  readonly startedAt = Date.now();
  /** Never rejects. */
  readonly finished: Promise<void>;
  status: "running" | "completed" | "failed" | "stopped" = "running";
  finishedAt: number | undefined;
  error: string | undefined;
  readonly plan: PreparedPlan;
  private readonly dispatcher: Dispatcher;
  private readonly outputs = new Map<string, string>();
  private readonly holds: (() => void)[] = [];
  /** Where each named output was made. A phase's own output has no slot. */
  private readonly sources = new Map<string, Source>();
  /** The output that a fan-out could not use. */
  private unusable: Source | undefined;
  private stopReason: Failure | undefined;
  /** Set by `pause`. */
  private move: Promise<unknown> | undefined;
  private readonly rest = Promise.withResolvers<void>();

  /** Jobs that succeeded in `earlier` stand in for the same steps here. */
  constructor(plan: PreparedPlan, dispatcher: Dispatcher, id: string = newId("wf"), earlier?: Run) {
    this.id = id;
    this.plan = plan;
    this.dispatcher = dispatcher;
    const shownTask = ({ task }: PreparedStep): string => (plan.chained ? describeTemplate(task, plan.task) : task);
    this.phases = this.agentPhases.map((phase, index) => ({
      label: phase.label ?? [...new Set(phase.steps.map(({ spec }) => spec.label))].join(", "),
      status: "pending",
      jobs:
        phase.kind === "fan-out"
          ? []
          : phase.steps.map((step, slot) => earlier?.successAt(index, slot) ?? this.createJob(step, shownTask(step))),
    }));
    this.finished = this.execute(earlier);
  }

  private get agentPhases(): Phase<PreparedStep>[] {
    return this.plan.phases.filter((phase) => "steps" in phase);
  }

  get jobs(): Job[] {
    return this.phases.flatMap((phase) => phase.jobs);
  }

  get jobsCreated(): number {
    return this.holds.length;
  }

  stop(reason: Failure): Promise<void> {
    if (this.status === "running") this.stopReason ??= reason;
    for (const job of this.jobs) stopQuietly(job, job.record.startedAt ? reason : notStarted(reason.cause));
    return this.finished;
  }

  /** Whether there is work left that another process could take up. */
  get canPause(): boolean {
    return !this.stopReason && !this.move && this.jobs.some((job) => !job.isOver);
  }

  /**
   * Brings the work to a standstill without ending any job, and resolves with the jobs in the order they were made. The
   * run keeps their results back until `move` resolves, and does nothing more after that.
   */
  async pause(move: Promise<unknown>): Promise<Job[]> {
    this.move = move;
    for (const job of this.jobs) job.pause(move);
    await this.rest.promise;
    return this.jobs.toSorted((a, b) => (a.record.position?.index ?? 0) - (b.record.position?.index ?? 0));
  }

  /** The jobs of one run wake the main agent together, so each result is held back until the run has ended. */
  private createJob(step: PreparedStep, task: string): Job {
    const job = this.dispatcher.create(step, task, { run: this.id, index: this.holds.length });
    this.holds.push(job.holds.take());
    return job;
  }

  /** The job that a later run may reuse. An answer that could not be used is made again, and so is all that came after it. */
  private successAt(phase: number, slot: number): Job | undefined {
    const { unusable } = this;
    const isSource = phase === unusable?.phase && (unusable.slot ?? slot) === slot;
    if (isSource || (unusable && phase > unusable.phase)) return undefined;
    const job = this.phases[phase]?.jobs[slot];
    return job && hasSucceeded(job) ? job : undefined;
  }

  private async execute(earlier: Run | undefined): Promise<void> {
    let previous = "";
    for (const [index, phase] of this.agentPhases.entries()) {
      const state = this.phases[index];
      if (!state || this.error || this.stopReason || this.move) break;
      state.status = "running";
      state.startedAt = Date.now();
      try {
        const values = { task: this.plan.task, previous, outputs: this.outputs };
        const tasks = this.plan.chained ? tasksOf(phase, values) : phase.steps.map(({ task }) => task);
        if (phase.kind === "fan-out")
          state.jobs = tasks.map(
            (task, slot) => earlier?.successAt(index, slot) ?? this.createJob(phase.steps[0], task),
          );
        this.dispatcher.changed();
        await this.runJobs(phase, state, tasks, this.agentPhases[index + 1]);
      } catch (error) {
        if (error instanceof UnusableOutput) this.unusable = this.sources.get(error.output);
        this.fail(`Phase "${state.label}" failed: ${messageOf(error)}`);
      }
      state.output = outputOf(phase, state.jobs, ({ log }) => log.text);
      state.status = this.error ? "failed" : "completed";
      state.finishedAt = Date.now();
      previous = outputOf(phase, state.jobs, ({ log }) => log.exactText);
      this.nameOutputs(phase, index, state.jobs, previous);
    }
    await this.dispatcher.close();
    this.rest.resolve();
    if (this.move) await this.move;
    this.conclude();
  }

  private nameOutputs(phase: Phase<PreparedStep>, index: number, jobs: Job[], whole: string): void {
    const name = (as: string | undefined, text: string, slot?: number): void => {
      if (!as) return;
      this.outputs.set(as, text);
      this.sources.set(as, { phase: index, slot });
    };
    if (phase.kind !== "step") name(phase.as, whole);
    if (phase.kind === "fan-out") return;
    for (const [slot, job] of jobs.entries()) name(phase.steps[slot]?.as, job.log.exactText, slot);
  }

  private conclude(): void {
    const completed = this.phases.every(({ status }) => status === "completed");
    if (completed) this.status = "completed";
    else this.status = this.stopReason ? "stopped" : "failed";
    if (this.status === "stopped") this.error = this.stopReason?.cause;
    this.finishedAt = Date.now();
    for (const release of this.holds) release();
    this.dispatcher.changed();
  }

  private async runJobs(
    phase: Phase<PreparedStep>,
    state: PhaseState,
    tasks: string[],
    next: Phase<PreparedStep> | undefined,
  ): Promise<void> {
    const queue = new PQueue({ concurrency: (phase.kind !== "step" && phase.concurrency) || Number.POSITIVE_INFINITY });
    const running = state.jobs.map((job, slot) =>
      queue.add(async () => {
        if (!job.isOver && !job.isPaused)
          this.dispatcher.start(job, phase.steps[slot] ?? phase.steps[0], tasks[slot] ?? "");
        await job.atRest;
        const failure = failureOf(job.life);
        if (failure)
          this.fail(
            `Phase "${state.label}" failed: ${job.record.spec.agent} (${job.id}) ended with ${failure.outcome}: ${failure.cause}`,
          );
      }),
    );
    if (next) this.dispatcher.expect(next.steps, state.jobs);
    await Promise.all(running);
  }

  /** Jobs that are running go on, so that their answers are kept. */
  private fail(error: string): void {
    this.error ??= error;
    if (!this.plan.chained) return;
    for (const job of this.jobs)
      if (job.life.phase === "queued") stopQuietly(job, notStarted("An earlier step failed."));
  }
}

/** A job that has moved to another process may be out of reach, and then goes on showing as it is. */
function stopQuietly(job: Job, reason: Failure): void {
  job.stop(reason).catch(() => {});
}

function notStarted(why: string): Failure {
  return { outcome: "stopped", cause: `Not started. ${why}`, next: "Run it again if it is still wanted." };
}

function hasSucceeded(job: Job): boolean {
  return job.isOver && !failureOf(job.life);
}

/** One step's text, or a JSON array of several steps' answers with null for each that failed. */
function outputOf({ kind }: Phase<PreparedStep>, jobs: Job[], textOf: (job: Job) => string): string {
  if (kind === "step") return jobs.map(textOf).join("");
  return JSON.stringify(jobs.map((job) => (hasSucceeded(job) ? textOf(job) : null)));
}
