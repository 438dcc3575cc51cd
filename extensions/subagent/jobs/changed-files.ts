import { rm } from "node:fs/promises";
import { join } from "node:path";
import { changesNoFiles } from "../common/access.ts";
import { messageOf } from "../common/errors.ts";
import { isInside, storePath } from "../common/paths.ts";
import type { Settings } from "../common/settings.ts";
import { realPathOf } from "../process/real-path.ts";
import { folderToCompare, startComparison } from "../workspaces/changes/compare.ts";
import type { Changes, Gap } from "../workspaces/changes/record.ts";
import type { Job } from "./job.ts";

const STORED_FILES = 100;

interface Watch {
  id: string;
  top: string;
  sharedWith: Set<string>;
}

/** The writers of this process that are at work. */
const watches = new Set<Watch>();

/** Runs `work`, and records which files changed meanwhile in `cwd` or the repository around it. A reader is not watched. */
export async function listingChanges<Result>(
  job: Job,
  cwd: string,
  { agentDir, settings }: { agentDir: string; settings: Settings },
  work: () => Promise<Result>,
): Promise<Result> {
  const { record } = job;
  if (changesNoFiles(record.spec.brief.access)) return work();
  const scratch = join(storePath(agentDir, "jobs", job.id), "comparison");
  const unlisted = (error: unknown): Changes => {
    return { folder: cwd, files: [], total: 0, gaps: [], exclusive: false, sharedWith: [], error: messageOf(error) };
  };
  const finish = await startWatching(job, cwd, agentDir, scratch).catch((error) => () => Promise.reject(error));
  try {
    return await work();
  } finally {
    const changes = await finish().catch(unlisted);
    record.changes = { ...changes, gaps: [...changes.gaps, ...gapsOfJob(job, settings)] };
    // The process that takes a paused job up compares with the same first look.
    if (!job.isPaused) await rm(scratch, { recursive: true, force: true }).catch(() => {});
  }
}

async function startWatching(
  job: Job,
  cwd: string,
  agentDir: string,
  scratch: string,
): Promise<() => Promise<Changes>> {
  const { top, isRepository } = await folderToCompare(cwd);
  // Our records and pi's sessions change during every job, and lie in the folder when that is, for example, the home.
  const records = ["deputy", "sessions"].map((name) => join(realPathOf(agentDir), name));
  const skipped = records.filter((folder) => isInside(top, folder));
  const isWanted = (path: string): boolean => !skipped.some((folder) => isInside(folder, join(top, path)));
  const compare = await startComparison({ top, isRepository, isWanted }, scratch, job.groundwork.baseline);
  const watch = joinWatches(job.id, top);
  return async () => {
    const { files, gaps } = await compare().finally(() => watches.delete(watch));
    const sharedWith = [...watch.sharedWith];
    const exclusive = job.record.spec.isolation !== "none" && sharedWith.length === 0;
    return { folder: top, files: files.slice(0, STORED_FILES), total: files.length, gaps, exclusive, sharedWith };
  };
}

function joinWatches(id: string, top: string): Watch {
  const watch: Watch = { id, top, sharedWith: new Set() };
  for (const other of watches) {
    if (isInside(other.top, top)) other.sharedWith.add(id);
    if (isInside(top, other.top)) watch.sharedWith.add(other.id);
  }
  watches.add(watch);
  return watch;
}

function gapsOfJob({ record: { spec } }: Job, settings: Settings): Gap[] {
  const gaps: Gap[] = [];
  if (spec.brief.addDirs?.length) gaps.push("added_folders");
  if (settings.backends?.[spec.backend]?.launcher) gaps.push("launcher");
  return gaps;
}
