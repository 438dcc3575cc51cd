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
  const retries = { retries: WAIT_MS / RETRY_MS, factor: 1, minTimeout: RETRY_MS };
  const options = { realpath: false, retries, onCompromised: () => {} };
  const unlock = await lock(storePath(agentDir, "follow-ups"), options).catch((error) => {
    if (!hasCode(error, "ELOCKED")) throw error;
    throw new Refusal("limit", "Other follow-ups have been starting for a minute, so this one did not. Try again.");
  });
  try {
    return await start();
  } finally {
    // A lock that was taken over while this process was suspended is no longer its own to release.
    await unlock().catch(() => {});
  }
}
