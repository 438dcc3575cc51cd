import { lstatSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { messageOf } from "../common/errors.ts";
import { isInside } from "../common/paths.ts";
import { currentBranch } from "./branches.ts";
import { changedFiles, gitPaths } from "./git.ts";
import { summarisePaths } from "./paths.ts";
import type { CheckoutChanges } from "./record.ts";
import { type Snapshot, takeSnapshot } from "./snapshot.ts";

/** A folder such as `node_modules` is too large to read twice for every job, so only its upper levels are compared. */
const ENTRIES_PER_FOLDER = 2000;

/** The user's checkout at one moment. An agent's shell can reach it from a worktree, so we look before and after. */
export interface CheckoutState {
  snapshot: Snapshot;
  branch: string | undefined;
  /** The size and time of each file that a snapshot leaves out, by its path. */
  stamps: Map<string, string>;
}

export async function readCheckout(repository: string, worktreePath: string): Promise<CheckoutState> {
  const snapshot = await takeSnapshot(repository, worktreePath);
  const ignored = await gitPaths(repository, "ls-files", [
    "--others",
    "--ignored",
    "--exclude-standard",
    "--directory",
  ]);
  const stamps = new Map<string, string>();
  for (const path of [...ignored, ...snapshot.nested, ...snapshot.unreadable]) {
    stampFiles(repository, path.replace(/\/$/, ""), stamps);
    await yieldToOthers();
  }
  return { snapshot, branch: await currentBranch(repository), stamps };
}

/** What has changed in the checkout since `before`, whoever changed it. Undefined when nothing has. */
export async function compareCheckout(
  repository: string,
  worktreePath: string,
  before: CheckoutState,
): Promise<CheckoutChanges | undefined> {
  try {
    const after = await readCheckout(repository, worktreePath);
    const inTree = await changedFiles(repository, before.snapshot.tree, after.snapshot.tree);
    const stamped = new Set([...before.stamps.keys(), ...after.stamps.keys()]);
    const outsideTree = [...stamped].filter((path) => before.stamps.get(path) !== after.stamps.get(path));
    // Our own store lies inside the checkout when, for example, the home folder is a repository.
    const store = dirname(dirname(worktreePath));
    const holdsStore = isInside(repository, store);
    const isUsers = (path: string): boolean => !(holdsStore && isInside(store, join(repository, path)));
    const files = [...new Set([...inTree.filter(isUsers), ...summarisePaths(outsideTree.filter(isUsers))])];
    const headMoved = before.snapshot.head !== after.snapshot.head || before.branch !== after.branch;
    return files.length > 0 || headMoved ? { files, headMoved } : undefined;
  } catch (error) {
    return { files: [], headMoved: false, error: messageOf(error) };
  }
}

/** Stamps the file at `start`, or the files in that folder, nearest first. */
function stampFiles(repository: string, start: string, stamps: Map<string, string>): void {
  const paths = [start];
  for (const path of paths) {
    try {
      const stats = lstatSync(join(repository, path));
      if (!stats.isDirectory()) stamps.set(path, `${stats.size} ${stats.mtimeMs}`);
      else if (paths.length < ENTRIES_PER_FOLDER) {
        const names = readdirSync(join(repository, path)).filter((name) => name !== ".git");
        paths.push(...names.slice(0, ENTRIES_PER_FOLDER).map((name) => `${path}/${name}`));
      }
    } catch {
      // A file that has just vanished, or that we may not read, has no stamp.
    }
  }
}
