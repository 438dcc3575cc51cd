import type { Backends } from "../backends/registry.ts";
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

function sharesConversation(record: JobRecord, backends: Backends): boolean {
  return !backends.get(record.spec.backend).supports.copiesHistory;
}

/** Follow-ups share their job's worktree. They share its conversation too, unless the backend copies histories. */
export function newestSharer(jobs: Jobs, record: JobRecord, backends: Backends): JobRecord {
  const place = record.worktree?.path;
  const conversation = sharesConversation(record, backends) ? record.conversation?.id : undefined;
  if (!place && !conversation) return record;
  const shares = (other: JobRecord): boolean =>
    (place !== undefined && other.worktree?.path === place) ||
    (conversation !== undefined && other.conversation?.id === conversation);
  return jobs.records().find(shares) ?? record;
}

/** The record with whatever it shares brought up to date, which is where a follow-up starts. */
export function asItStands(jobs: Jobs, record: JobRecord, backends: Backends): JobRecord {
  const latest = newestSharer(jobs, record, backends);
  const { conversation } = sharesConversation(record, backends) ? latest : record;
  return { ...record, worktree: latest.worktree, conversation };
}
