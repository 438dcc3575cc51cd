import { statSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { lock } from "proper-lockfile";
import { hasCode } from "../common/errors.ts";

/** The holder touches its lock every second, so one that goes untouched for this long has lost its holder. */
const ABANDONED_AFTER_MS = 5000;

export type Unlock = () => Promise<void>;

/** Takes the worktree for one job, against every process. Returns undefined when a living job has it. */
export async function lockWorktree(path: string): Promise<Unlock | undefined> {
  const touchedAt = (): number | undefined => statSync(`${path}.lock`, { throwIfNoEntry: false })?.mtimeMs;
  let unlock = await tryLock(path);
  // Only a living holder touches or releases its lock. Until one does, we wait for the lock to count as abandoned.
  const firstSeen = touchedAt();
  while (!unlock && firstSeen !== undefined) {
    await delay(100);
    if (touchedAt() !== firstSeen) return undefined;
    unlock = await tryLock(path);
  }
  return unlock;
}

async function tryLock(path: string): Promise<Unlock | undefined> {
  try {
    // A lock is "compromised" when the machine slept through it, which is no reason to end the job.
    const options = { realpath: false, stale: ABANDONED_AFTER_MS, update: 1000, onCompromised: () => {} };
    const release = await lock(path, options);
    // A lock that cannot be removed is soon taken for abandoned.
    return () => release().catch(() => {});
  } catch (error) {
    if (hasCode(error, "ELOCKED")) return undefined;
    throw error;
  }
}
