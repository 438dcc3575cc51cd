import { constants } from "node:fs";
import { copyFile, lstat, mkdir, readlink, realpath, symlink, utimes } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { hasCode, messageOf } from "../common/errors.ts";
import { isInside } from "../common/paths.ts";
import { realPathOf } from "../process/real-path.ts";
import { type Entry, walk } from "./walk.ts";

const FILES_AT_ONCE = 32;
/** A reflink shares a file's blocks until either side writes. On a disk that has none, this makes a plain copy. */
const REFLINK_AND_NEVER_REPLACE = constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL;

/** A folder, and the one that stands for it in the worktree. */
export interface Mirror {
  from: string;
  to: string;
}

/** Copies the files and folders at `paths` from the checkout to the worktree. Returns why any could not be copied. */
export async function copyIn(checkout: Mirror, paths: string[], signal: AbortSignal): Promise<string[]> {
  const problems: string[] = [];
  const noteProblem = (error: unknown): void => {
    if (!hasCode(error, "EEXIST")) problems.push(messageOf(error));
  };
  for (const path of paths) await copyTree(checkout, path, noteProblem, signal).catch(noteProblem);
  signal.throwIfAborted();
  return problems;
}

async function copyTree(
  checkout: Mirror,
  path: string,
  noteProblem: (error: unknown) => void,
  signal: AbortSignal,
): Promise<void> {
  signal.throwIfAborted();
  const named = join(checkout.from, path);
  // If `node_modules` is itself a link, the same link would let an install in the worktree alter the checkout's.
  const from = basename(path) === "node_modules" ? await realpath(named) : named;
  const tree = { from, to: join(checkout.to, path) };
  const root = { path: from, kind: await lstat(from) };
  const entries = root.kind.isDirectory() ? [root, ...(await walk(from, noteProblem))] : [root];

  await makeParent(tree.to, checkout.to);
  for (const folder of entries.filter(({ kind }) => kind.isDirectory()))
    await mkdir(mirrored(tree, folder.path)).catch(noteProblem);
  for (let start = 0; start < entries.length; start += FILES_AT_ONCE) {
    signal.throwIfAborted();
    const batch = entries.slice(start, start + FILES_AT_ONCE);
    await Promise.all(batch.map((entry) => copyEntry(entry, tree, checkout).catch(noteProblem)));
  }
}

/** A branch may have a link where the checkout has a folder, and the copy must not follow it out of the worktree. */
async function makeParent(path: string, worktree: string): Promise<void> {
  if (!isInside(realPathOf(worktree), realPathOf(path))) throw new Error(`${path} leads out of the worktree`);
  await mkdir(dirname(path), { recursive: true });
}

/** Sockets and pipes are left out, and so is a `.git` file, which would lead git back to the checkout. */
async function copyEntry({ path, kind }: Entry, tree: Mirror, checkout: Mirror): Promise<void> {
  const copy = mirrored(tree, path);
  if (kind.isSymbolicLink()) return symlink(await linkTarget(path, copy, [tree, checkout]), copy);
  if (!kind.isFile() || basename(path) === ".git") return;
  const { atime, mtime } = await lstat(path);
  await copyFile(path, copy, REFLINK_AND_NEVER_REPLACE);
  // With a new time, an old build would look newer than its sources.
  await utimes(copy, atime, mtime);
}

/** A link into the checkout, by whatever route, leads to the same place in the worktree. Any other keeps its target. */
async function linkTarget(link: string, copy: string, mirrors: Mirror[]): Promise<string> {
  const written = resolve(dirname(link), await readlink(link));
  const mirrorOf = (path: string): Mirror | undefined => mirrors.find(({ from }) => isInside(from, path));
  const target = mirrorOf(written) ? written : realPathOf(written);
  const mirror = mirrorOf(target);
  return mirror ? relative(dirname(copy), mirrored(mirror, target)) || "." : written;
}

function mirrored({ from, to }: Mirror, path: string): string {
  return join(to, relative(from, path));
}
