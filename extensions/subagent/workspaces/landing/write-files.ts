import { accessSync, constants, lstatSync, readdirSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../../common/errors.ts";
import { git, gitPaths } from "../git.ts";
import { type Change, changesBetween, withIndexOf } from "./merge.ts";

/** Either `written` or `inTheWay` is empty. */
export interface Writing {
  written: string[];
  inTheWay: string[];
}

/**
 * Takes the files in `folder` from the commit `before`, which is a snapshot of them, to the tree `after`. Its index and
 * HEAD stay as they are. Nothing is written when that would destroy anything that the snapshot does not hold.
 */
export async function writeFiles(
  folder: string,
  worktreePath: string,
  before: string,
  after: string,
): Promise<Writing> {
  const changes = await changesBetween(folder, before, after);
  if (changes.length === 0) return { written: [], inTheWay: [] };
  return withIndexOf(folder, before, worktreePath, async (index) => {
    const inTheWay = [...new Set([...obstacles(folder, changes), ...(await unlikeSnapshot(folder, index, changes))])];
    if (inTheWay.length > 0) return { written: [], inTheWay };
    const args = ["read-tree", "-m", "-u", "--no-sparse-checkout", "--no-recurse-submodules", before, after];
    await git(folder, args, { index }).catch((error) => {
      throw new Error(
        `${messageOf(error)}\nSome files in ${folder} may have changed. The commit ${before} holds them as they were.`,
      );
    });
    return { written: changes.map(({ path }) => path), inTheWay };
  });
}

/** The files to change that were edited a moment ago, or whose edits git was told to overlook. */
async function unlikeSnapshot(folder: string, index: string, changes: Change[]): Promise<string[]> {
  const paths = new Set(changes.filter(({ status }) => status !== "A").map(({ path }) => path));
  if (paths.size === 0) return [];
  const input = Array.from(paths, (path) => `:(literal)${path}\0`).join("");
  await git(folder, ["add", "--refresh", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"], {
    index,
    input,
  });
  const args = ["--name-only", "--diff-filter=MT", "--ignore-submodules=all"];
  return (await gitPaths(folder, "diff-files", args, { index })).filter((path) => paths.has(path));
}

/** git would overwrite an ignored file without a word, and would stop halfway at a folder that it cannot write. */
function obstacles(folder: string, changes: Change[]): string[] {
  const statsOf = (path: string): Stats | undefined => {
    try {
      return lstatSync(join(folder, path));
    } catch {
      return undefined;
    }
  };
  // Files are told apart by inode, since some disks give one file for names that differ only in case.
  const deleted = new Set(changes.filter(({ status }) => status === "D").map(({ path }) => statsOf(path)?.ino));
  const survivorsAt = (path: string): string[] => {
    const stats = statsOf(path);
    if (!stats?.isDirectory()) return stats && !deleted.has(stats.ino) ? [path] : [];
    return readdirSync(join(folder, path)).flatMap((name) => survivorsAt(`${path}/${name}`));
  };
  return changes.flatMap(({ path, status }) => {
    const nonFolder = foldersAbove(path).find((above) => !statsOf(above)?.isDirectory());
    const home = dirname(nonFolder ?? path);
    if (!isWritable(join(folder, home))) return [`${home}/`];
    return status === "A" ? survivorsAt(nonFolder ?? path) : [];
  });
}

/** For `a/b/c`, these are `a` and `a/b`. */
function foldersAbove(path: string): string[] {
  return Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
