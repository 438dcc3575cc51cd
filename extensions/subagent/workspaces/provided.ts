import { lstatSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { type Static, Type } from "@sinclair/typebox";
import { digestOf, readStored, writePrivate } from "../common/files.ts";
import { gitFolderOf } from "../process/git-variables.ts";
import { walk } from "./walk.ts";

const STAMPS_AT_ONCE = 500;

/** What a worktree was given before its first agent started, and which is therefore no job's work. */
const Provided = Type.Object({
  version: Type.Literal(1),
  /** The ignored files and the submodules that the checkout has and the worktree does not. */
  lacks: Type.Array(Type.String()),
  /** A stamp for each ignored file and each nested repository. */
  stamps: Type.Array(Type.String()),
});
export type Provided = Static<typeof Provided>;

/** It lies in git's own folder for the worktree, so it goes when the worktree does, whoever removes that. */
function recordPath(worktree: string): string {
  const gitFolder = gitFolderOf(worktree);
  if (!gitFolder) throw new Error(`${worktree} is no longer a git worktree.`);
  return join(gitFolder, "deputy-provided.json");
}

export function readProvided(worktree: string): Provided | undefined {
  return gitFolderOf(worktree) ? readStored(Provided, recordPath(worktree)) : undefined;
}

export function writeProvided(worktree: string, provided: Provided): Promise<void> {
  return writePrivate(recordPath(worktree), JSON.stringify(provided));
}

/** Those of `paths` that an agent has made or changed. Without a record, that is all of them. */
export async function withoutProvided(worktree: string, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  const provided = new Set(readProvided(worktree)?.stamps);
  const stamps = await stampsOf(worktree, paths);
  return paths.filter((_, index) => !provided.has(stamps[index] ?? ""));
}

/** A stamp is a path with its size and time, and changes when the file, or anything in the repository, is written. */
export async function stampsOf(worktree: string, paths: string[]): Promise<string[]> {
  const stamps: string[] = [];
  for (const path of paths) {
    const state = stateOf(join(worktree, path));
    stamps.push(`${state === "folder" ? await stateOfRepository(join(worktree, path)) : state} ${path}`);
    if (stamps.length % STAMPS_AT_ONCE === 0) await yieldToOthers();
  }
  return stamps;
}

function stateOf(path: string): string {
  try {
    const stats = lstatSync(path);
    return stats.isDirectory() ? "folder" : `${stats.size} ${stats.mtimeMs}`;
  } catch {
    return "unreadable";
  }
}

/**
 * It does not ask git, which would obey whatever an agent had configured there. Commits and stashes show as files in
 * `.git`. The index is left out, because even `git status` rewrites it.
 */
async function stateOfRepository(folder: string): Promise<string> {
  const entries = await walk(folder, () => {});
  const files = entries.filter(({ path, kind }) => !kind.isDirectory() && !path.endsWith("/.git/index"));
  const stamps = await stampsOf("/", files.map(({ path }) => path).sort());
  return digestOf(stamps.join("\0"));
}
