import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import type { Failure } from "../backends/backend.ts";
import { NO_USAGE } from "../backends/usage.ts";
import { Refusal } from "../common/errors.ts";
import { LIMITS } from "../common/limits.ts";
import type { Settings } from "../common/settings.ts";
import { oneLine } from "../common/text.ts";
import { until } from "../common/until.ts";
import { removeDiscarded } from "../workspaces/landing/inventory.ts";
import type { AccountSeat } from "./account-seat.ts";
import { type Credential, credentialsIn } from "./credentials.ts";
import { Job, type JobHooks } from "./job.ts";
import { isUndelivered } from "./lifecycle.ts";
import { isAlive } from "./owner.ts";
import { JOB_ID, type JobRecord, type JobSpec } from "./record.ts";
import { Scheduler } from "./scheduler.ts";
import { JobSearch } from "./search.ts";
import { warnOfSharedFolder } from "./shared-folder.ts";
import { SharedSlots } from "./slots.ts";
import { JobStore } from "./store.ts";

export function newId(prefix: "job" | "wf"): string {
  return `${prefix}_${randomBytes(5).toString("hex")}`;
}

/** The jobs of this process: one queue for all of them, and the rule that each question and result is delivered once. */
export class Jobs {
  readonly agentDir: string;
  readonly store: JobStore;
  /** Jobs leave once they are delivered and saved, so memory follows the work in hand and not the work done. */
  private readonly live = new Map<string, Job>();
  private readonly scheduler: Scheduler;
  private readonly listeners = new Set<() => void>();

  constructor(agentDir: string) {
    this.agentDir = agentDir;
    this.store = new JobStore(agentDir);
    this.scheduler = new Scheduler(new SharedSlots(agentDir));
    // Old records that cannot be removed now cost only disk space.
    this.store.expire().catch(() => {});
    removeDiscarded(agentDir).catch(() => {});
  }

  /** The jobs that are not over, or whose result is still to be delivered. */
  get current(): Job[] {
    return [...this.live.values()];
  }

  /** Returns the function that unsubscribes. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  announce(): void {
    for (const listener of [...this.listeners]) listener();
  }

  create(
    spec: JobSpec,
    task: string,
    fields: Pick<JobRecord, "owner" | "notes"> & Partial<JobRecord>,
    settings: Settings,
  ): Job {
    const { env, accounts = [] } = settings.backends?.[spec.backend] ?? {};
    const credentials = credentialsIn([process.env, env, ...accounts.map((account) => account.env)]);
    const record: JobRecord = {
      version: 1,
      id: newId("job"),
      spec,
      task: "",
      life: { phase: "queued" },
      createdAt: Date.now(),
      usage: NO_USAGE,
      progress: [],
      isWorktreeInherited: fields.worktree && true,
      ...fields,
    };
    const job = new Job(record, this.hooks(credentials));
    job.recordTask(task);
    record.override &&= job.redact(record.override);
    this.live.set(job.id, job);
    job.save();
    return job;
  }

  /** Runs `work` when the job has a slot and an account, unless it was stopped first. */
  enqueue(job: Job, concurrency: number, work: () => Promise<Failure | undefined>, seat?: AccountSeat): void {
    const begin = (): Promise<Failure | undefined> => {
      warnOfSharedFolder(job, this.current);
      return work();
    };
    this.scheduler.concurrency = concurrency;
    this.scheduler.add({ job, seat, work: begin });
  }

  /** Like `enqueue`, for a job that a running one is waiting for. It would never start if it needed a slot of its own. */
  startBeside(job: Job, work: () => Promise<Failure | undefined>, seat?: AccountSeat): void {
    this.scheduler.add({ job, seat, work, needsNoSlot: true });
  }

  /** A job of this process, or a copy of one from the store, whose result is still delivered to its own conversation. */
  find(id: string): Job {
    const live = this.live.get(id);
    if (live) return live;
    const record = this.store.read(id);
    if (!record) {
      const damaged = JOB_ID.test(id) && existsSync(this.store.folder(id));
      throw new Refusal(
        "not_found",
        damaged
          ? `The record of ${id} is damaged, or from a newer release. What is left of it is in ${this.store.folder(id)}.`
          : `There is no job "${oneLine(id, 60)}". Jobs expire after ${LIMITS.recordDays} days; list them to see the ids.`,
      );
    }
    const answer = this.store.readAnswer(id);
    const job = new Job(record, this.hooks([]), { answer, entries: this.store.readTranscript(id) });
    if (answer === undefined && record.life.phase === "ended" && !record.life.failure)
      job.note(`Its answer file is gone: ${job.answerPath}.`);
    return job;
  }

  /** Whether another program is running this job, or has yet to deliver its result. */
  isElsewhere({ owner, life, createdAt }: JobRecord): boolean {
    return owner.pid !== process.pid && (life.phase !== "ended" || !life.told) && isAlive(owner, createdAt);
  }

  /** Looks through the jobs of every process, as they are now. */
  search(): JobSearch {
    return new JobSearch(
      this.store,
      this.current.map((job) => job.record),
    );
  }

  /**
   * Loads the results that an earlier process had yet to deliver to this conversation. `shown` names those that the
   * conversation holds all the same, because that process died before it could store that it had delivered them.
   */
  loadUndelivered(session: string, shown: ReadonlySet<string> = new Set()): void {
    for (const record of this.search().all({ undeliveredTo: session })) {
      if (record.owner.session !== session || !isUndelivered(record.life) || this.isElsewhere(record)) continue;
      const job = this.find(record.id);
      this.live.set(job.id, job);
      if (job.isOver && shown.has(job.id)) this.markDelivered([job]);
    }
  }

  /** The jobs with a question or result for this conversation that no call is waiting for. */
  pendingDeliveries(session: string): Job[] {
    return this.current.filter(
      (job) =>
        job.record.owner.session === session &&
        isUndelivered(job.life) &&
        !job.waiters.any &&
        !(job.holds.any && job.isOver),
    );
  }

  /** What "wait for any" waits for: this conversation's jobs that are still going, or whose result is undelivered. */
  unread(session: string): Job[] {
    return this.current.filter(
      ({ record, isOver }) =>
        record.owner.session === session && !record.workflow && (!isOver || isUndelivered(record.life)),
    );
  }

  /** Marks these jobs' questions and results as delivered, and returns the jobs that had one to deliver. */
  markDelivered(jobs: Job[]): Job[] {
    return jobs.filter((job) => this.live.get(job.id) === job && job.apply({ type: "deliver" }));
  }

  /**
   * Waits until all have ended (or `any` has a result), one asks a question, or a signal fires. It never stops a job.
   * Returns the jobs whose question or result this call is to deliver: none after `abandon`, which means that nobody is listening.
   */
  async collect(
    jobs: Job[],
    wanted: "all" | "any",
    { interrupt, abandon }: { interrupt?: AbortSignal; abandon?: AbortSignal } = {},
  ): Promise<Job[]> {
    const signal = AbortSignal.any([interrupt, abandon].flatMap((given) => given ?? []));
    const isAsking = (job: Job): boolean => job.life.phase === "asking";
    // A question that was already delivered ends a wait for any only when nothing else can happen without its answer.
    const isReady = (): boolean =>
      jobs.every((job) => job.isOver) ||
      (wanted === "any" && jobs.some((job) => isUndelivered(job.life))) ||
      (jobs.some(isAsking) && (wanted === "all" || !jobs.some((job) => this.canGoOn(job))));
    const releases = jobs.map((job) => job.waiters.take());
    await until(this, () => isReady() && !jobs.some((job) => job.isRunClosing()), signal);
    const delivered = abandon?.aborted ? [] : this.markDelivered(jobs);
    for (const release of releases) release();
    this.announce();
    return delivered;
  }

  async stopAll(reason: Failure): Promise<void> {
    const jobs = this.current;
    await Promise.all(jobs.map((job) => job.stop(reason)));
    await Promise.all(jobs.map((job) => job.saved()));
  }

  private canGoOn(job: Job): boolean {
    return job.life.phase === "running" || job.life.phase === "stopping" || this.scheduler.isWaiting(job);
  }

  private hooks(credentials: Credential[]): JobHooks {
    const changed = (job: Job): void => {
      if (job.isDoneWith) this.live.delete(job.id);
      if (job.life.phase === "asking" || job.record.detached) this.scheduler.reconsider();
      this.announce();
    };
    return { store: this.store, credentials, changed };
  }
}
