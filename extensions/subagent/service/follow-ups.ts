import type { Backends } from "../backends/registry.ts";
import { Refusal } from "../common/errors.ts";
import type { Jobs } from "../jobs/jobs.ts";
import type { JobRecord } from "../jobs/record.ts";

/** The newest job that continues this one, directly or through others. With no follow-up, the job itself. */
export function latestFollowUp(jobs: Jobs, record: JobRecord): JobRecord {
  const line = new Set([record.id]);
  let latest = record;
  for (const other of jobs.records().toReversed()) {
    // A follow-up that never started, or was turned away from its worktree, has nothing to add to the history.
    const isVoid = other.life.phase === "ended" && (!other.startedAt || !other.conversation);
    if (!other.continues || !line.has(other.continues) || isVoid) continue;
    line.add(other.id);
    latest = other;
  }
  return latest;
}

/** The newest job in this job's conversation. Follow-ups share that, unless the backend copies histories. */
function newestInConversation(jobs: Jobs, record: JobRecord, backends: Backends): JobRecord {
  const id = record.conversation?.id;
  if (!id || backends.get(record.spec.backend).supports.copiesHistory) return record;
  return jobs.records().find((other) => other.conversation?.id === id) ?? record;
}

/** The follow-ups and the steps of a run that share this job's worktree, newest first. */
function jobsInWorktree(jobs: Jobs, { worktree }: JobRecord): JobRecord[] {
  return worktree ? jobs.records().filter((other) => other.worktree?.path === worktree.path) : [];
}

/** A follow-up cannot start while another job is at work in its conversation or its worktree. */
export function refuseIfInUse(jobs: Jobs, record: JobRecord, backends: Backends): void {
  const sharers = [newestInConversation(jobs, record, backends), ...jobsInWorktree(jobs, record)];
  const rival = sharers.find(({ life }) => life.phase !== "ended");
  if (!rival) return;
  const { id } = record;
  const isOtherStep = record.spec.isolation === "shared-worktree" && rival.continues !== id;
  throw new Refusal(
    "invalid",
    isOtherStep
      ? `${rival.id} is working in the worktree that it shares with ${id}. Wait for its run to end, then continue ${id}.`
      : `${rival.id} is already continuing ${id}. Send the message to ${rival.id}.`,
  );
}

/** The record with whatever it shares brought up to date, which is where a follow-up starts. */
export function asItStands(jobs: Jobs, record: JobRecord, backends: Backends): JobRecord {
  const { conversation } = newestInConversation(jobs, record, backends);
  const [{ worktree } = record] = jobsInWorktree(jobs, record);
  return { ...record, worktree, conversation };
}
