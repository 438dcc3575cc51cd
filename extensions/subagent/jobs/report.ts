import { LIMITS } from "../common/limits.ts";
import { headAndTail, oneLine, paragraphs } from "../common/text.ts";
import type { Audience } from "../workspaces/wording.ts";
import type { Job } from "./job.ts";
import { failureOf, statusOf } from "./lifecycle.ts";
import { type JobRecord, modelOf, queuedFor } from "./record.ts";
import { remarkTexts } from "./remarks.ts";

const TASK_LENGTH = 300;

export interface Report {
  text: string;
  /** Each job's share of its answer, as it stands in `text`. */
  answers: string[];
}

/** Splits `budget` so that nobody gets more than they need, and the rest get equal shares. */
export function fairShares(needs: number[], budget: number): number[] {
  const shares = [...needs];
  const smallestFirst = [...needs.entries()].sort((a, b) => a[1] - b[1]);
  let left = Math.max(0, budget);
  for (const [rank, [index, need]] of smallestFirst.entries()) {
    shares[index] = Math.min(need, Math.floor(left / (needs.length - rank)));
    left -= shares[index];
  }
  return shares;
}

export function headline(record: JobRecord): string {
  return [oneLine(record.spec.label), statusOf(record.life), record.id, modelOf(record)].join(" · ");
}

export function listLine(record: JobRecord): string {
  const detail =
    record.life.phase === "asking"
      ? `asks: ${record.life.question}`
      : record.life.phase !== "ended" && (queuedFor(record) ?? record.progress.at(-1));
  const parts = [headline(record), oneLine(record.task, 80), overrideLabel(record), detail && oneLine(detail)];
  return parts.filter(Boolean).join(" · ");
}

export function overrideLabel({ override }: JobRecord): string | undefined {
  return override && `override: ${oneLine(override, 80)}`;
}

/** A reader who did not just start the job, or did not start it at all, has to be told what it was for. */
function taskLines({ task, firstTask, continues, userMessages }: JobRecord, namesTasks: boolean): string[] {
  if (!namesTasks && !userMessages) return [];
  if (!continues) return [`Task: ${oneLine(task, TASK_LENGTH)}`];
  const origin = `It continues ${continues}${firstTask ? `, on the task: ${oneLine(firstTask, TASK_LENGTH)}` : "."}`;
  return userMessages ? [origin] : [origin, `Message: ${oneLine(task, TASK_LENGTH)}`];
}

function textHeading({ life }: Job): string {
  const failure = failureOf(life);
  return failure?.outcome === "check_failed" || failure?.kind === "invalid_output"
    ? "Its last answer:"
    : "Partial text:";
}

/** The jobs as a model reads them, in order, within one tool result. */
export function report(
  jobs: Job[],
  { namesTasks = false, audience = "pi's model" }: { namesTasks?: boolean; audience?: Audience } = {},
): Report {
  const budget = LIMITS.resultBytes - 1000;
  const texts = jobs.map((job) => (job.isOver ? job.log.text : ""));
  const fullHeads = jobs.map((job, index) =>
    [
      `## ${headline(job.record)}`,
      ...taskLines(job.record, namesTasks),
      ...remarkTexts(job, audience),
      ...(texts[index] && failureOf(job.life) ? [textHeading(job)] : []),
    ].join("\n"),
  );
  const headShares = fairShares(
    fullHeads.map((head) => Buffer.byteLength(head)),
    budget / 2,
  );
  const heads = fullHeads.map((head, index) => headAndTail(head, headShares[index] ?? 0, " […] "));
  const shares = fairShares(
    texts.map((text) => Buffer.byteLength(text)),
    budget - Buffer.byteLength(heads.join("\n\n\n\n")),
  );
  const answers = jobs.map((job, index) => {
    const text = texts[index] ?? "";
    // With no file to point to, cutting would lose the middle for good.
    if (job.saveError) return text;
    return headAndTail(
      text,
      shares[index] ?? 0,
      `\n\n[… cut to fit. All ${Buffer.byteLength(text)} bytes are in ${job.answerPath} …]\n\n`,
    );
  });
  return { text: paragraphs(...heads.flatMap((head, index) => [head, answers[index]])), answers };
}

/**
 * Presents the report once every path in it exists; short answers do not wait for the disk. It shows the jobs as they
 * are now, since one that ends during the wait has not been marked as delivered, and would be delivered twice.
 */
export async function savedReport<Result>(
  jobs: Job[],
  present: (report: Report) => Result,
  audience?: Audience,
): Promise<Result> {
  const first = report(jobs, { audience });
  const result = present(first);
  const cut = jobs.filter((job, index) => job.isOver && first.answers[index] !== job.log.text);
  await Promise.all(cut.map((job) => job.saved()));
  return cut.some((job) => job.saveError) ? present(report(jobs, { audience })) : result;
}
