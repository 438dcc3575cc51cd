import type { BoundaryResult, BoundaryState, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { UNANSWERED } from "../../../backends/parent-tools.ts";
import { oneLine, paragraphs } from "../../../common/text.ts";
import type { Job } from "../../../jobs/job.ts";
import { headline, report } from "../../../jobs/report.ts";
import { type JobsMessage, jobsMessage, nextSteps } from "./results.ts";
import type { Session } from "./session.ts";

/** Notices that come within this time of the first make one message. */
const MERGE_MS = 200;

/**
 * Tells the main agent of results and questions that no call is waiting for. Nothing goes through pi's queues, from
 * which a message can neither be taken back nor be saved from Esc: news is marked told as it enters the conversation.
 */
export class Notices {
  private readonly session: Session;
  private readonly ctx: ExtensionContext;
  private readonly cleanups: (() => void)[];
  private readonly mentioned = new WeakSet<Job>();
  private timer: NodeJS.Timeout | undefined;

  constructor(session: Session, ctx: ExtensionContext) {
    this.session = session;
    this.ctx = ctx;
    const { pi, runtime } = session;
    this.cleanups = [
      runtime.jobs.subscribe(() => this.schedule()),
      pi.on("turn_end", (event) => this.atBoundary(event)),
      pi.on("agent_before_settle", (event) => this.atBoundary(event)),
      pi.on("agent_end", (_event, current) => (current.hasUI ? undefined : this.awaitJobs(current.signal))),
      // The user has just pressed Esc, and would not want the agent to start again.
      pi.on("agent_settled", ({ aborted }) => (aborted ? this.deliverQuietly() : this.schedule())),
    ];
  }

  close(): void {
    clearTimeout(this.timer);
    for (const cleanup of this.cleanups) cleanup();
  }

  deliverQuietly(): void {
    const message = this.take();
    if (message) this.session.pi.sendMessage(message, { triggerTurn: false });
  }

  private schedule(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.mentionOthers();
      // While the agent runs, the next boundary delivers. Compaction has no boundary, so look again.
      if (!this.ctx.isIdle())
        return void (this.session.runtime.jobs.pendingDeliveries(this.session.id).length > 0 && this.schedule());
      const message = this.take();
      if (message) this.session.pi.sendMessage(message, { triggerTurn: true });
    }, MERGE_MS).unref();
  }

  private atBoundary({ entries, outcome }: BoundaryState): BoundaryResult | undefined {
    const message = outcome === "completed" && !this.ctx.signal?.aborted && this.take();
    return message ? { entries: [...entries, { type: "custom_message", ...message }], continue: true } : undefined;
  }

  private take(): JobsMessage | undefined {
    const told = this.session.markDelivered(this.session.runtime.jobs.pendingDeliveries(this.session.id));
    const ours = told.filter((job) => !job.record.workflow).sort((a, b) => a.record.createdAt - b.record.createdAt);
    if (ours.length === 0) return undefined;
    const { text, answers } = report(ours);
    return jobsMessage(
      paragraphs("News from subagent jobs (not a message from the user):", text, nextSteps(ours)),
      ours,
      answers,
    );
  }

  /** Print and JSON modes exit when the agent settles, so it may not settle while its jobs run. */
  private async awaitJobs(signal: AbortSignal | undefined): Promise<void> {
    const { jobs } = this.session.runtime;
    const done = Promise.withResolvers<void>();
    const check = (): void => {
      const open = jobs.current.filter((job) => job.record.owner.session === this.session.id && !job.isOver);
      // The agent has heard this question, and ended its turn without an answer.
      for (const job of open) if (job.life.phase === "asking" && job.life.told) job.message(UNANSWERED);
      const hasNews = jobs.pendingDeliveries(this.session.id).some((job) => !job.record.workflow);
      const isBusy =
        open.length > 0 || jobs.current.some((job) => job.holds.any) || this.session.workflows.running.length > 0;
      if (signal?.aborted || hasNews || !isBusy) done.resolve();
    };
    const unsubscribe = jobs.subscribe(check);
    signal?.addEventListener("abort", check);
    check();
    await done.promise;
    unsubscribe();
    signal?.removeEventListener("abort", check);
  }

  /** A result stays out of a conversation that did not ask for it, but the user hears that it is there. */
  private mentionOthers(): void {
    for (const job of this.session.runtime.jobs.current) {
      const { owner, workflow, life } = job.record;
      if (
        owner.session === this.session.id ||
        workflow ||
        life.phase !== "ended" ||
        life.told ||
        this.mentioned.has(job)
      )
        continue;
      this.mentioned.add(job);
      this.ctx.ui.notify(`${oneLine(headline(job.record))} ended in another conversation. /jobs shows it.`);
    }
  }
}
