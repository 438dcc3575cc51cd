import type { Failure } from "../../../backends/backend.ts";
import { STOPPED } from "../../../backends/failures.ts";
import type { Job } from "../../../jobs/job.ts";
import type { JobView } from "../views/job-lines.ts";
import { REDRAW_MS, viewOf } from "../views/view-of.ts";

export const CANCELLED: Failure = { ...STOPPED, cause: "The user cancelled it." };

/** The jobs that a tool or a command is drawing, and that the widget therefore leaves out. */
export class Foreground {
  private readonly jobs = new Set<Job>();
  private readonly sessionEnded: AbortSignal;

  constructor(sessionEnded: AbortSignal) {
    this.sessionEnded = sessionEnded;
  }

  has(job: Job): boolean {
    return this.jobs.has(job);
  }

  /** Draws the jobs live until `work` settles. */
  async show<Result>(jobs: Job[], draw: (views: JobView[]) => void, work: Promise<Result>): Promise<Result> {
    const redraw = (): void => {
      if (!this.sessionEnded.aborted) draw(jobs.map((job) => viewOf(job)));
    };
    const timer = setInterval(redraw, REDRAW_MS);
    for (const job of jobs) this.jobs.add(job);
    try {
      redraw();
      return await work;
    } finally {
      clearInterval(timer);
      for (const job of jobs) this.jobs.delete(job);
    }
  }
}
