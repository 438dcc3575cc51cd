import PQueue from "p-queue";
import type { Failure } from "../backends/backend.ts";
import { messageOf } from "../common/errors.ts";
import type { Job } from "../jobs/job.ts";
import { newId } from "../jobs/jobs.ts";
import { failureOf } from "../jobs/lifecycle.ts";
import type { Phase } from "../plans/plan.ts";
import { checkTask, type PreparedPlan, type PreparedStep } from "../plans/prepare.ts";
import { arrayAt, describeTemplate, fillTemplate, type TemplateValues } from "./templates.ts";

/** How a run makes and starts its jobs. */
export interface Dispatcher {
  create(step: PreparedStep, task: string, position: Job["record"]["position"]): Job;
  start(job: Job, step: PreparedStep, task: string): void;
  /** Says that these steps come next, so that their processes can start early. */
  expect(steps: PreparedStep[]): void;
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
  private readonly plan: PreparedPlan;
  private readonly dispatcher: Dispatcher;
  private readonly outputs = new Map<string, string>();
  private readonly holds: (() => void)[] = [];
  private stopReason: Failure | undefined;

  /** Jobs that succeeded in `earlier` stand in for the same steps here. */
  constructor(plan: PreparedPlan, dispatcher: Dispatcher, id: string = newId("wf"), earlier?: Run) {
    this.id = id;
    this.plan = plan;
    this.dispatcher = dispatcher;
    const shownTask = ({ task }: PreparedStep): string => (plan.chained ? describeTemplate(task, plan.task) : task);
    this.phases = plan.phases.map((phase, index) => ({
      label: phase.label ?? [...new Set(phase.steps.map(({ spec }) => spec.label))].join(", "),
      status: "pending",
      jobs:
        phase.kind === "fan-out"
          ? []
          : phase.steps.map((step, slot) => earlier?.successAt(index, slot) ?? this.createJob(step, shownTask(step))),
    }));
    this.finished = this.execute(earlier);
  }

  get jobs(): Job[] {
    return this.phases.flatMap((phase) => phase.jobs);
  }

  stop(reason: Failure): Promise<void> {
    if (this.status === "running") this.stopReason ??= reason;
    for (const job of this.jobs) void job.stop(job.life.phase === "queued" ? notStarted(reason.cause) : reason);
    return this.finished;
  }

  /** The jobs of one run wake the main agent together, so each result is held back until the run has ended. */
  private createJob(step: PreparedStep, task: string): Job {
    const job = this.dispatcher.create(step, task, { run: this.id, index: this.holds.length });
    this.holds.push(job.holds.take());
    return job;
  }

  private successAt(phase: number, slot: number): Job | undefined {
    const job = this.phases[phase]?.jobs[slot];
    return job?.isOver && !failureOf(job.life) ? job : undefined;
  }

  private async execute(earlier: Run | undefined): Promise<void> {
    let previous = "";
    for (const [index, phase] of this.plan.phases.entries()) {
      const state = this.phases[index];
      if (!state || this.error || this.stopReason) break;
      state.status = "running";
      state.startedAt = Date.now();
      try {
        const tasks = this.tasksOf(phase, { task: this.plan.task, previous, outputs: this.outputs });
        if (phase.kind === "fan-out")
          state.jobs = tasks.map(
            (task, slot) => earlier?.successAt(index, slot) ?? this.createJob(phase.steps[0], task),
          );
        this.dispatcher.changed();
        await this.runJobs(phase, state, tasks, this.plan.phases[index + 1]);
      } catch (error) {
        this.fail(`Phase "${state.label}" failed: ${messageOf(error)}`);
      }
      // A failed phase keeps the answers that it has, with null for the others.
      const answers = state.jobs.map((job) => (job.isOver && !failureOf(job.life) ? job.log.text : null));
      state.output = phase.kind === "step" ? state.jobs[0]?.log.text : JSON.stringify(answers);
      state.status = this.error ? "failed" : "completed";
      state.finishedAt = Date.now();
      previous = state.output ?? "";
      if (phase.kind !== "step" && phase.as) this.outputs.set(phase.as, previous);
      if (phase.kind !== "fan-out")
        for (const [slot, { as }] of phase.steps.entries()) if (as) this.outputs.set(as, answers[slot] ?? "");
    }
    const completed = this.phases.every(({ status }) => status === "completed");
    this.status = completed ? "completed" : this.stopReason ? "stopped" : "failed";
    if (this.status === "stopped") this.error = this.stopReason?.cause;
    this.finishedAt = Date.now();
    for (const release of this.holds) release();
    this.dispatcher.changed();
  }

  private tasksOf(phase: Phase<PreparedStep>, values: TemplateValues): string[] {
    if (!this.plan.chained) return phase.steps.map(({ task }) => task);
    let tasks: string[];
    if (phase.kind !== "fan-out") tasks = phase.steps.map(({ task }) => fillTemplate(task, values));
    else {
      const { from, path, item, maxItems } = phase.expand;
      const items = arrayAt(this.outputs.get(from) ?? "", path);
      if (!items)
        throw new Error(`The output "${from}" holds no JSON array at ${path}. Have that step answer with one.`);
      if (items.length > maxItems)
        throw new Error(`The output "${from}" has ${items.length} items at ${path}, over maxItems (${maxItems}).`);
      tasks = items.map((value) => fillTemplate(phase.steps[0].task, { ...values, item: { name: item, value } }));
    }
    tasks.forEach(checkTask);
    return tasks;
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
        if (!job.isOver) this.dispatcher.start(job, phase.steps[slot] ?? phase.steps[0], tasks[slot] ?? "");
        await job.ended;
        const failure = failureOf(job.life);
        if (failure)
          this.fail(
            `Phase "${state.label}" failed: ${job.record.spec.agent} (${job.id}) ended with ${failure.outcome}: ${failure.cause}`,
          );
      }),
    );
    if (next) this.dispatcher.expect(next.steps);
    await Promise.all(running);
  }

  /** Jobs that are running go on, so that their answers are kept. */
  private fail(error: string): void {
    this.error ??= error;
    if (!this.plan.chained) return;
    for (const job of this.jobs) if (job.life.phase === "queued") void job.stop(notStarted("An earlier step failed."));
  }
}

function notStarted(why: string): Failure {
  return { outcome: "stopped", cause: `Not started. ${why}`, next: "Run it again if it is still wanted." };
}
