import { setTimeout as delay } from "node:timers/promises";
import { lock } from "proper-lockfile";
import { hasCode, Refusal } from "../../common/errors.ts";
import { storePath } from "../../common/paths.ts";

const RETRY_MS = 100;
const WAIT_MS = 60_000;

/**
 * Follow-ups start one at a time across all processes, so that each sees those before it. `start` must resolve only once
 * the new job is stored. One lock serves every job, since several jobs can share a conversation or a worktree.
 */
export async function withFollowUpLock<Result>(agentDir: string, start: () => Promise<Result>): Promise<Result> {
  const unlock = await takeLock(storePath(agentDir, "follow-ups"));
  try {
    return await start();
  } finally {
    // A lock that was taken over while this process was suspended is no longer its own to release.
    await unlock?.().catch(() => {});
  }
}

/** Undefined when the store cannot be written to, which must not keep a job in memory from being continued. */
async function takeLock(path: string): Promise<(() => Promise<void>) | undefined> {
  for (const deadline = Date.now() + WAIT_MS; Date.now() < deadline; await delay(RETRY_MS)) {
    try {
      return await lock(path, { realpath: false, onCompromised: () => {} });
    } catch (error) {
      if (!hasCode(error, "ELOCKED")) return undefined;
    }
  }
  throw new Refusal("limit", "Other follow-ups have been starting for a minute, so this one did not. Try again.");
}
