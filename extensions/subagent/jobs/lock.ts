import { dirname } from "node:path";
import { lock } from "proper-lockfile";
import { makePrivateFolder } from "../common/files.ts";

/** Runs `change` while no other process changes the file at `path`. */
export async function whileLocked<Result>(path: string, change: () => Promise<Result>): Promise<Result> {
  await makePrivateFolder(dirname(path));
  // A lock is "compromised" when the machine slept through it; the write is atomic all the same.
  const unlock = await lock(path, {
    realpath: false,
    retries: { retries: 200, minTimeout: 10, maxTimeout: 100 },
    onCompromised: () => {},
  });
  try {
    return await change();
  } finally {
    await unlock().catch(() => {});
  }
}
