import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import PQueue from "p-queue";
import type { Failure } from "../backends/backend.ts";
import { failed } from "../backends/failures.ts";
import { NO_USAGE } from "../backends/usage.ts";
import { changesNoFiles } from "../common/access.ts";
import { messageOf, Refusal } from "../common/errors.ts";
import { LIMITS } from "../common/limits.ts";
import { isInside } from "../common/paths.ts";
import type { Settings } from "../common/settings.ts";
import { clip, oneLine } from "../common/text.ts";
import { until } from "../common/until.ts";
import { redactor } from "../process/environment.ts";
import { Job, type JobHooks } from "./job.ts";
import { isUndelivered } from "./lifecycle.ts";
import { inListOrder } from "./list-order.ts";
import { JobLog } from "./log.ts";
import { JOB_ID, type JobRecord, type JobSpec } from "./record.ts";
import { isAlive, JobStore } from "./store.ts";

export function newId(prefix: "job" | "wf"): string {
  return `${prefix}_${randomBytes(5).toString("hex")}`;
}

/** The jobs of this process: one queue for all of them, and the rule that each piece of news is told once. */
export class Jobs {
  readonly store: JobStore;
  /** Jobs leave once they are told and saved, so memory follows the work in hand and not the work done. */
  private readonly live = new Map<string, Job>();
  private readonly queue = new PQueue();
  private readonly listeners = new Set<() => void>();
  private readonly countBySession = new Map<string, number>();
  private concurrency = 1;

  constructor(agentDir: string) {
    this.store = new JobStore(agentDir);
    // Old records that cannot be removed now cost only disk space.
    this.store.expire().catch(() => {});
  }

  /** The jobs that are not over, or whose news is still to be told. */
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

  /** Counts `count` more jobs against the session's limit, or refuses them all. */
  reserve(session: string, count: number, { maxJobsPerSession }: Settings): void {
    const used = this.countBySession.get(session) ?? 0;
    if (used + count > maxJobsPerSession) {
      throw new Refusal(
        "limit",
        `This session has used ${used} of its ${maxJobsPerSession} jobs, and this needs ${count} more. Start a new session, or raise maxJobsPerSession in deputy.json.`,
      );
    }
    this.countBySession.set(session, used + count);
  }

  unreserve(session: string, count: number): void {
    this.countBySession.set(session, (this.countBySession.get(session) ?? 0) - count);
  }

  create(
    spec: JobSpec,
    task: string,
    fields: Pick<JobRecord, "owner" | "notes"> & Partial<JobRecord>,
    settings: Settings,
  ): Job {
    const { env, accounts = [] } = settings.backends?.[spec.backend] ?? {};
    const redactors = [process.env, env, ...accounts.map((account) => account.env)].map((variables) =>
      redactor(variables ?? {}),
    );
    const hooks = this.hooks((text) => redactors.reduce((clean, redact) => redact(clean), text));
    const record: JobRecord = {
      version: 1,
      id: newId("job"),
      spec,
      task: clip(hooks.redact(task), 1000),
      life: { phase: "queued" },
      createdAt: Date.now(),
      usage: NO_USAGE,
      progress: [],
      ...fields,
    };
    const job = new Job(record, hooks);
    this.live.set(job.id, job);
    job.save();
    return job;
  }

  /** Runs `work` when a slot is free, unless the job was stopped first. Whatever `work` does, the job ends. */
  enqueue(job: Job, concurrency: number, work: () => Promise<Failure | undefined>): void {
    this.concurrency = concurrency;
    this.sizeQueue();
    void this.queue.add(async () => {
      if (!job.apply({ type: "start" })) return;
      this.warnOfSharedFolder(job);
      const failure = await work().catch((error) => failed(messageOf(error)));
      job.apply({ type: "finish", failure: failure && { ...failure, cause: job.redact(failure.cause) } });
    });
  }

  /** A job of this process, or a copy of one from the store, whose news stays with its own conversation. */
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
    const job = new Job(record, this.hooks(String), new JobLog(String, answer, this.store.readTranscript(id)));
    if (answer === undefined && record.life.phase === "ended" && !record.life.failure)
      job.note(`Its answer file is gone: ${job.answerPath}.`);
    return job;
  }

  /** Whether another program is running this job, or still owes its result to a conversation. */
  isElsewhere({ owner, life, createdAt }: JobRecord): boolean {
    return owner.pid !== process.pid && (life.phase !== "ended" || !life.told) && isAlive(owner.pid, createdAt);
  }

  /** Newest first. Damaged records are passed over. */
  records(): JobRecord[] {
    const stored = this.store.ids().flatMap((id) => (this.live.has(id) ? [] : (this.store.read(id) ?? [])));
    return [...stored, ...this.current.map((job) => job.record)].sort((a, b) => b.createdAt - a.createdAt);
  }

  /** Those of this process, this conversation or this folder, with the ones still going first. */
  recordsFor(session: string, cwd: string): JobRecord[] {
    const isNear = ({ owner }: JobRecord): boolean =>
      owner.pid === process.pid || owner.session === session || owner.cwd === cwd;
    return inListOrder(this.records().filter(isNear));
  }

  /** Takes up the results that an earlier process owed to this conversation. */
  loadUndelivered(session: string): void {
    for (const record of this.records())
      if (record.owner.session === session && isUndelivered(record.life) && !this.isElsewhere(record))
        this.live.set(record.id, this.find(record.id));
  }

  /** The jobs with news for this conversation that no call is waiting for. */
  pendingDeliveries(session: string): Job[] {
    return this.current.filter(
      (job) =>
        job.record.owner.session === session &&
        isUndelivered(job.life) &&
        !job.waiters.any &&
        !(job.holds.any && job.isOver),
    );
  }

  /** What "wait for any" waits for: this conversation's jobs that are still going, or have news. */
  unread(session: string): Job[] {
    return this.current.filter(
      ({ record, isOver }) =>
        record.owner.session === session && !record.workflow && (!isOver || isUndelivered(record.life)),
    );
  }

  /** Marks the news of these jobs as told, and returns those that had any. */
  markDelivered(jobs: Job[]): Job[] {
    return jobs.filter((job) => this.live.get(job.id) === job && job.apply({ type: "deliver" }));
  }

  /**
   * Waits until all have ended (or `any` has news), one asks a question, or a signal fires. It never stops a job.
   * Returns the jobs whose news this call is the one to tell: none after `abandon`, which means that nobody is listening.
   */
  async collect(
    jobs: Job[],
    wanted: "all" | "any",
    { interrupt, abandon }: { interrupt?: AbortSignal; abandon?: AbortSignal } = {},
  ): Promise<Job[]> {
    const signal = AbortSignal.any([interrupt, abandon].flatMap((given) => given ?? []));
    const isReady = (): boolean =>
      jobs.every((job) => job.isOver) ||
      jobs.some((job) => job.life.phase === "asking" || (wanted === "any" && isUndelivered(job.life)));
    const releases = jobs.map((job) => job.waiters.take());
    await until(this, isReady, signal);
    const told = abandon?.aborted ? [] : this.markDelivered(jobs);
    for (const release of releases) release();
    this.announce();
    return told;
  }

  async stopAll(reason: Failure): Promise<void> {
    const jobs = this.current;
    await Promise.all(jobs.map((job) => job.stop(reason)));
    await Promise.all(jobs.map((job) => job.saved()));
  }

  /** Jobs that ask may not fill the queue: the parent that would answer them may be waiting for a job behind them. */
  private sizeQueue(): void {
    const asking = this.current.filter((job) => job.life.phase === "asking").length;
    const size = Math.max(this.concurrency, asking + 1);
    if (size !== this.queue.concurrency) this.queue.concurrency = size;
  }

  private hooks(redact: JobHooks["redact"]): JobHooks {
    const changed = (job: Job): void => {
      if (job.isFiled) this.live.delete(job.id);
      this.sizeQueue();
      this.announce();
    };
    return { store: this.store, redact, changed };
  }

  private warnOfSharedFolder(job: Job): void {
    const writesIn = ({ record: { spec }, life }: Job): string | undefined =>
      (life.phase === "running" || life.phase === "asking") &&
      spec.isolation === "none" &&
      !changesNoFiles(spec.brief.access)
        ? spec.brief.cwd
        : undefined;
    const folder = writesIn(job);
    if (!folder) return;
    const other = this.current.find((candidate) => {
      const theirs = candidate === job ? undefined : writesIn(candidate);
      return theirs && (isInside(theirs, folder) || isInside(folder, theirs));
    });
    if (other)
      job.note(
        `${other.id} may also change files in ${folder} at the same time. Use isolation "worktree" to keep writers apart.`,
      );
  }
}
