import { randomUUID } from "node:crypto";
import { readdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { writePrivate } from "../common/files.ts";

const PREFIX = "worktree-";

/**
 * Frees a worktree's path at once. Deleting `node_modules` can take a minute, so that is left to a process which
 * nobody waits for. It also deletes what an earlier one did not get to.
 */
export async function throwAway(worktreePath: string): Promise<void> {
  const trash = join(dirname(worktreePath), "trash");
  // Our store may lie inside a repository, whose git must not read files that are vanishing.
  await writePrivate(join(trash, ".gitignore"), "*\n");
  const earlier = (await readdir(trash)).filter((name) => name.startsWith(PREFIX)).map((name) => join(trash, name));
  const place = join(trash, PREFIX + randomUUID());
  await rename(worktreePath, place);
  const options = { cwd: trash, detached: true, stdio: "ignore", reject: false } as const;
  execa("rm", ["-rf", "--", place, ...earlier], options).nodeChildProcess.unref();
}
