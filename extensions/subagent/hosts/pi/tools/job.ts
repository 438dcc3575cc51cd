import type { AgentToolUpdateCallback, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Refusal } from "../../../common/errors.ts";
import { listLine } from "../../../jobs/report.ts";
import { loadSettings } from "../../../plans/project.ts";
import { type JobsResult, jobsResult, REDRAW_MS, textResult, whileDrawing } from "../session/results.ts";
import type { Session } from "../session/session.ts";
import type { Details } from "../views/results.ts";
import type { JobParameters } from "./parameters.ts";

const LISTED = 30;

export async function actOnJob(
  session: Session,
  ctx: ExtensionContext,
  { action, id: written, message }: JobParameters,
  signal: AbortSignal | undefined,
  onUpdate: AgentToolUpdateCallback<Details> | undefined,
): Promise<JobsResult> {
  const { runtime } = session;
  const id = written?.trim();
  if (action === "list") return textResult(listJobs(session, ctx.cwd));
  if (action === "wait") return wait(session, ctx, id, signal, onUpdate);
  if (!id || (action === "message" && !message)) {
    const example = JSON.stringify({ action, id: "job_…", message: action === "message" ? "…" : undefined });
    throw new Refusal("invalid", `"${action}" needs ${id ? "a message" : "an id"}. A valid call is ${example}.`);
  }
  if (action === "message" && message) {
    session.mark();
    const { effect } = await runtime.message(id, message, session.caller(ctx, { signal }));
    return textResult(`${effect} Its result arrives by itself, or use action "wait".`);
  }
  const job = runtime.controlled(id);
  const lead = job.isOver ? `${id} had already ended.` : undefined;
  void runtime.stop(id);
  await session.collect([job], "all");
  return { ...(await jobsResult(session, [job], { lead })), isError: false };
}

export function listJobs({ runtime, id }: Session, cwd: string): string {
  const records = runtime.jobs.recordsFor(id, cwd);
  const lines = records.slice(0, LISTED).map((record) => {
    const where = runtime.jobs.isElsewhere(record)
      ? " · in another window"
      : record.owner.session === id
        ? ""
        : " · from another conversation";
    return listLine(record) + where;
  });
  if (records.length > LISTED) lines.push(`… and ${records.length - LISTED} older.`);
  return lines.join("\n") || "There are no jobs in this folder.";
}

async function wait(
  session: Session,
  ctx: ExtensionContext,
  id: string | undefined,
  signal: AbortSignal | undefined,
  onUpdate: AgentToolUpdateCallback<Details> | undefined,
): Promise<JobsResult> {
  const { runtime } = session;
  const { settings } = await loadSettings(session.caller(ctx, { mayAsk: false }));
  const jobs = id ? [runtime.controlled(id)] : runtime.jobs.unread(session.id);
  if (jobs.length === 0)
    return textResult(
      'No job of this conversation is running or unread. Use action "list" to find one, and give its id to read it again.',
    );
  const interrupt = new AbortController();
  const deadline = Date.now() + settings.waitSeconds * 1000;
  const watch = setInterval(() => {
    if (Date.now() >= deadline || session.ended.aborted || ctx.hasPendingMessages()) interrupt.abort();
  }, REDRAW_MS);
  const interrupted = AbortSignal.any([interrupt.signal, ...(signal ? [signal] : [])]);
  const told = await whileDrawing(
    session,
    jobs,
    (views) => onUpdate?.({ content: [], details: { jobs: views } }),
    () => session.collect(jobs, "any", interrupted),
  );
  clearInterval(watch);
  const shown = jobs.filter((job) => id || told.includes(job) || !job.isOver);
  if (shown.length === 0) return textResult("Those jobs have ended, and another call has their results.");
  const isEarly = shown.every((job) => !job.isOver && job.life.phase !== "asking");
  return jobsResult(session, shown, { lead: isEarly ? "The wait is over, but nothing was stopped." : undefined });
}
