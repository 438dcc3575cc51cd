import type { AgentToolResult } from "@earendil-works/pi-coding-agent";
import { tokensOf } from "../../../backends/usage.ts";
import { clip, oneLine, paragraphs } from "../../../common/text.ts";
import type { Job } from "../../../jobs/job.ts";
import { failureOf, statusOf } from "../../../jobs/lifecycle.ts";
import { modelOf } from "../../../jobs/record.ts";
import { remarkTexts } from "../../../jobs/remarks.ts";
import { savedReport } from "../../../jobs/report.ts";
import { RESULT_MESSAGE } from "../register/loader.ts";
import type { JobView } from "../views/job-lines.ts";
import type { Details } from "../views/results.ts";
import type { Session } from "./session.ts";

/** Views are redrawn by the clock, so that a child's speed never sets the parent's. */
export const REDRAW_MS = 250;
const SHOWN_CALLS = 20;
const LIVE_TEXT = 2000;

export type JobsResult = AgentToolResult<Details>;

export interface JobsMessage {
  customType: string;
  content: string;
  display: true;
  details: Details;
}

export function viewOf(job: Job, text?: string): JobView {
  const { record, log } = job;
  const calls = log.entries.filter(({ kind }) => kind === "tool").map((entry) => entry.text);
  return {
    id: job.id,
    label: record.spec.label,
    status: statusOf(record.life),
    model: modelOf(record),
    task: oneLine(record.task, 300),
    activity: job.isOver ? undefined : (job.currentTool ?? record.progress.at(-1)),
    elapsedMs: record.startedAt && (record.endedAt ?? Date.now()) - record.startedAt,
    quietMs: record.life.phase === "running" ? Date.now() - job.lastHeardAt : undefined,
    tokens: tokensOf(record.usage),
    cost: record.usage.cost,
    remarks: remarkTexts(job).map((remark) => clip(remark, 2000)),
    callCount: calls.length,
    calls: calls.slice(-SHOWN_CALLS),
    text: text ?? (job.isOver ? clip(log.text, LIVE_TEXT) : job.redact(log.streaming.slice(-LIVE_TEXT))),
  };
}

export function jobsMessage(content: string, jobs: Job[], answers: string[]): JobsMessage {
  return {
    customType: RESULT_MESSAGE,
    content,
    display: true,
    details: { jobs: jobs.map((job, index) => viewOf(job, answers[index])) },
  };
}

export function textResult(text: string): JobsResult {
  return { content: [{ type: "text", text }], details: {} };
}

export function nextSteps(jobs: Job[]): string | undefined {
  const asking = jobs.filter((job) => job.life.phase === "asking").map((job) => job.id);
  const going = jobs.some((job) => !job.isOver && job.life.phase !== "asking");
  return paragraphs(
    asking.length > 0 &&
      `Answer ${asking.join(", ")} with subagent_job (action "message", id, message). It waits until then.`,
    going &&
      'Results of unfinished jobs arrive by themselves. Carry on or end your turn; subagent_job (action "wait") waits for them.',
  );
}

/** `chained` results are an error if any step failed; others only if every job did. */
export function jobsResult(
  session: Session,
  jobs: Job[],
  { lead, chained = false }: { lead?: string; chained?: boolean } = {},
): Promise<JobsResult> {
  // A job may have ended since it was collected, and whatever is shown here must not be told again.
  session.markDelivered(jobs);
  return savedReport(jobs, ({ text, answers }) => {
    const { content, details } = jobsMessage(paragraphs(lead, text, nextSteps(jobs)), jobs, answers);
    const failed = jobs.filter((job) => failureOf(job.life)).length;
    return {
      content: [{ type: "text", text: content }],
      details,
      isError: chained ? failed > 0 : failed === jobs.length,
    };
  });
}

/** Draws the jobs live for as long as `work` lasts. */
export async function whileDrawing<Result>(
  session: Session,
  jobs: Job[],
  draw: (views: JobView[]) => void,
  work: () => Promise<Result>,
): Promise<Result> {
  const redraw = (): void => void (session.ended.aborted || draw(jobs.map((job) => viewOf(job))));
  const timer = setInterval(redraw, REDRAW_MS);
  for (const job of jobs) session.onScreen.add(job);
  redraw();
  try {
    return await work();
  } finally {
    clearInterval(timer);
    for (const job of jobs) session.onScreen.delete(job);
  }
}
