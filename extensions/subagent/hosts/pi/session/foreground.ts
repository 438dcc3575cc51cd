import { STOPPED } from "../../../backends/failures.ts";
import type { Run } from "../../../workflows/run.ts";
import type { JobView } from "../views/job-lines.ts";
import { whileDrawing } from "./results.ts";
import type { Session } from "./session.ts";

/** Waits until the run ends or a job asks a question. `signal` stops the run, and keeps the answers already made. */
export async function awaitRun(
  session: Session,
  run: Run,
  signal: AbortSignal | undefined,
  draw: (views: JobView[]) => void,
): Promise<void> {
  const stop = (): void => void run.stop({ ...STOPPED, cause: "The user cancelled it." });
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  await whileDrawing(session, run.jobs, draw, () => session.collect(run.jobs, "all"));
  signal?.removeEventListener("abort", stop);
}
