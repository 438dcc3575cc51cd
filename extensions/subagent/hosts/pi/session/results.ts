import type { AgentToolResult } from "@earendil-works/pi-coding-agent";
import { paragraphs } from "../../../common/text.ts";
import type { Job } from "../../../jobs/job.ts";
import { failureOf } from "../../../jobs/lifecycle.ts";
import { savedReport } from "../../../jobs/report.ts";
import type { Details } from "../views/results.ts";
import { viewOf } from "../views/view-of.ts";
import type { Deliveries } from "./deliveries.ts";
import { RESULT_MESSAGE } from "./entry-types.ts";

export type JobsResult = AgentToolResult<Details>;

export interface JobsMessage {
  customType: string;
  content: string;
  display: true;
  details: Details;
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
  deliveries: Deliveries,
  jobs: Job[],
  { lead, chained = false }: { lead?: string; chained?: boolean } = {},
): Promise<JobsResult> {
  // A job may have ended since it was collected, and whatever is shown here must not be delivered again.
  deliveries.markDelivered(jobs);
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
