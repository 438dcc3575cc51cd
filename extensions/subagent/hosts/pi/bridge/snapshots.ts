import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { messageOf } from "../../../common/errors.ts";
import { headAndTail } from "../../../common/text.ts";
import type { Jobs } from "../../../jobs/jobs.ts";
import { statusOf } from "../../../jobs/lifecycle.ts";
import { remarksOn } from "../../../jobs/remarks.ts";
import type { Workflow } from "../../../service/bridge-runs.ts";
import type { Snapshot } from "./client.ts";

const OUTPUT_BYTES = 16 * 1024;

function iso(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}

export function snapshotOf({ name, run, plan }: Workflow): Snapshot {
  return {
    id: run.id,
    name,
    status: run.status,
    startedAt: new Date(run.startedAt).toISOString(),
    finishedAt: iso(run.finishedAt),
    error: run.state.failure?.cause,
    phases: run.state.nodes.map(({ label, kind, path, status, startedAt, finishedAt }, index) => {
      const jobs = run.jobs.filter(({ record }) => record.position?.path?.split("/")[0] === path);
      const answers = jobs.map(({ life, log }) => (statusOf(life) === "success" ? log.text : null));
      const output = finishedAt ? (kind === "step" ? jobs[0]?.log.text : JSON.stringify(answers)) : undefined;
      const notes = jobs
        .flatMap((job) => remarksOn(job, "pi's user", { listsChanges: false }))
        .filter(({ kind }) => kind !== "cause" && kind !== "next")
        .map(({ text }) => text);
      const changes = jobs.flatMap(({ id, record }) => (record.changes ? { job: id, ...record.changes } : []));
      return {
        label,
        status: status === "stopped" ? "failed" : status === "skipped" ? "completed" : status,
        output: output && headAndTail(output, OUTPUT_BYTES, "\n[… cut; the jobs hold the whole text …]\n"),
        startedAt: iso(startedAt),
        finishedAt: iso(finishedAt),
        agents:
          plan.phases[index]?.kind === "step"
            ? undefined
            : { done: jobs.filter((job) => job.isOver && job.record.startedAt).length, total: jobs.length },
        jobs: jobs.map((job) => job.id),
        notes: notes.length > 0 ? notes : undefined,
        changes: changes.length > 0 ? changes : undefined,
      };
    }),
  };
}

/** Changes with a run's phases and counts, and is cheap enough to work out on every event. */
export function progressOf({ run }: Workflow): string {
  return JSON.stringify([run.status, run.state.nodes.map(({ status }) => status), run.jobs.map((job) => job.isOver)]);
}

/** Keeps the run's file current until the run ends, whichever session is open by then. */
export function keepSnapshotFile(workflow: Workflow, jobs: Jobs): void {
  const { run, runsDir } = workflow;
  if (!runsDir) return;
  let written = "";
  const write = (): void => {
    if (progressOf(workflow) === written) return;
    written = progressOf(workflow);
    try {
      // The file is written at once, so that a client that hears an update finds it in the file, and so that quitting loses none.
      writeFileAtomic.sync(join(runsDir, `${run.id}.json`), `${JSON.stringify(snapshotOf(workflow), null, 2)}\n`, {
        fsync: false,
      });
    } catch (error) {
      run.jobs.at(-1)?.note(`The run's snapshot could not be written: ${messageOf(error)}`);
    }
  };
  const unsubscribe = jobs.subscribe(write);
  void run.finished.then(unsubscribe);
  write();
}
