import { existsSync } from "node:fs";
import { join } from "node:path";
import { counted } from "../common/text.ts";
import { copyIn, type Mirror } from "./copy.ts";
import { git, gitPaths, idOf } from "./git.ts";
import { findIgnoredFiles, type IgnoredFiles } from "./ignored-files.ts";
import { stampsOf, writeProvided } from "./provided.ts";
import type { Worktree } from "./record.ts";
import { runSetupCommand, type SetupFailure } from "./setup-command.ts";
import { commitSnapshot, takeSnapshot } from "./snapshot.ts";
import { fillSubmodules } from "./submodules.ts";

export interface Preparation {
  /** The set-up command. */
  setup?: string;
  signal: AbortSignal;
  /** Says something in the job's result. */
  note(text: string): void;
  /** Is given the end of the set-up command's output, each time that there is more. */
  onOutput(tail: string): void;
}

/**
 * Makes a new worktree ready to work in: fills its submodules, brings in ignored files and runs the set-up command.
 * This can take minutes, so it stays out of the git queue. It updates `base` and `needsPreparing` in `worktree`.
 */
export async function prepareWorktree(worktree: Worktree, preparation: Preparation): Promise<SetupFailure | undefined> {
  const { setup, signal, note, onOutput } = preparation;
  const mirror = { from: worktree.repository, to: worktree.path };
  const isMissing = (path: string): boolean => !existsSync(join(worktree.path, path));
  let lacks: string[] = [];
  let mayHaveWritten = true;
  try {
    const { filled, empty } = await fillSubmodules(mirror, signal);
    const ignored = await ignoredFilesOf(mirror, filled);
    const problems = await copyIn(mirror, ignored.wanted, signal);
    if (problems.length > 0) note(copyNote(problems));
    const failure = setup && (await runSetupCommand(setup, worktree, signal, onOutput));
    signal.throwIfAborted();
    if (failure) return failure;

    // The set-up command may have supplied what could not be brought in.
    const stillEmpty = empty.filter((path) => isMissing(join(path, ".git")));
    const environments = ignored.environments.filter(isMissing);
    if (stillEmpty.length > 0) note(submoduleNote(stillEmpty));
    if (environments.length > 0) note(environmentNote(environments));
    lacks = [...new Set([...stillEmpty, ...environments, ...ignored.all.filter(isMissing)])];
    mayHaveWritten = Boolean(setup) || filled.length > 0 || ignored.wanted.length > 0;
  } finally {
    // What a failed or stopped preparation leaves behind is not the job's work either.
    const stamps = mayHaveWritten ? await markStartingPoint(worktree) : [];
    await writeProvided(worktree.path, { version: 1, lacks, stamps });
  }
  worktree.needsPreparing = undefined;
  return undefined;
}

/** Those of the checkout, and of each submodule that both it and the worktree have. */
async function ignoredFilesOf({ from }: Mirror, submodules: string[]): Promise<IgnoredFiles> {
  const found = await findIgnoredFiles(from);
  for (const submodule of submodules.filter((path) => existsSync(join(from, path, ".git")))) {
    const inside = await findIgnoredFiles(join(from, submodule));
    for (const list of ["wanted", "all", "environments"] as const)
      found[list] = found[list].concat(inside[list].map((path) => join(submodule, path)));
  }
  return found;
}

/** What git can hold goes into the commit from which the job's changes are counted. Returns stamps for the rest. */
async function markStartingPoint(worktree: Worktree): Promise<string[]> {
  const { path } = worktree;
  const snapshot = await takeSnapshot(path, path);
  // A branch that already has work on it keeps its base, or that work would no longer count.
  if (!worktree.since || worktree.since === worktree.base) {
    const base = await commitSnapshot(path, snapshot, "The worktree as it was set up");
    if (base !== (await idOf(path, "HEAD"))) await git(path, ["reset", "--quiet", base, "--"]);
    worktree.base = base;
    worktree.since &&= base;
  }
  const ignored = await gitPaths(path, "ls-files", ["--others", "--ignored", "--exclude-standard"]);
  return stampsOf(path, [...ignored, ...snapshot.nested]);
}

function copyNote(problems: string[]): string {
  return `${counted(problems.length, "ignored file")} could not be copied to the worktree. The first: ${problems[0]}`;
}

function submoduleNote(paths: string[]): string {
  return `Submodules whose commits are not on this disk are empty in the worktree. Run \`git submodule update --init --recursive\` in the checkout to get them: ${paths.join(", ")}`;
}

function environmentNote(paths: string[]): string {
  return `A Python environment cannot be moved, so the worktree lacks ${paths.join(", ")}. To make one there, set worktree.setup in deputy.json to a command such as "uv sync".`;
}
