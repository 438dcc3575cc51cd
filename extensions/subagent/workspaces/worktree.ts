import { existsSync, readdirSync } from "node:fs";
import { copyFile, mkdir, realpath, rm, stat, utimes } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { execa } from "execa";
import PQueue from "p-queue";
import { Refusal } from "../common/errors.ts";
import { isFolder, makePrivateFolder } from "../common/files.ts";
import type { Worktree } from "./record.ts";

/** These commits are bookkeeping: they need none of the user's identity, signing or hooks. */
const BOOKKEEPING = [
  "user.name=pi-deputy",
  "user.email=pi-deputy@localhost",
  "commit.gpgSign=false",
  "core.hooksPath=/dev/null",
].flatMap((option) => ["-c", option]);

/** git does not expect worktrees to be added and removed side by side. */
const oneAtATime = new PQueue({ concurrency: 1 });

async function git(cwd: string, args: string[], env: Record<string, string> = {}): Promise<string> {
  const result = await execa("git", [...BOOKKEEPING, ...args], { cwd, env, reject: false, stdin: "ignore" });
  if (result.failed) throw new Error(`git ${args[0]} failed: ${result.stderr || result.shortMessage}`);
  return result.stdout;
}

export async function repositoryOf(cwd: string): Promise<string> {
  return git(cwd, ["rev-parse", "--show-toplevel"]).catch(() => {
    throw new Refusal(
      "invalid",
      `Isolation "worktree" needs git and a repository, and ${cwd} is in none. Run \`git init\` there, or leave isolation out.`,
    );
  });
}

/** Commits the folder as it is, untracked files included, and leaves its index, HEAD and branches alone. */
async function snapshot(folder: string, index: string, message: string): Promise<string> {
  const env = { GIT_INDEX_FILE: index };
  const ownIndex = resolve(folder, await git(folder, ["rev-parse", "--git-path", "index"]));
  try {
    if (existsSync(ownIndex)) {
      // git trusts a file's recorded size and time only if the index is newer, so the copy keeps the index's age.
      const { atime, mtime } = await stat(ownIndex);
      await copyFile(ownIndex, index);
      await utimes(index, atime, mtime);
    }
    await git(folder, ["add", "--all"], env);
    const tree = await git(folder, ["write-tree"], env);
    const head = await git(folder, ["rev-parse", "--verify", "--quiet", "HEAD"]).catch(() => undefined);
    if (head && tree === (await git(folder, ["rev-parse", "HEAD^{tree}"]))) return head;
    return await git(folder, ["commit-tree", tree, ...(head ? ["-p", head] : []), "-m", message]);
  } finally {
    await rm(index, { force: true });
  }
}

/** A follow-up goes on in `earlier`, or in a new worktree at the same path, which its history speaks of. */
export function openWorktree(
  cwd: string,
  path: string,
  id: string,
  earlier?: Worktree,
): Promise<{ worktree: Worktree; cwd: string }> {
  return oneAtATime.add(async () => {
    const repository = await repositoryOf(cwd);
    let worktree: Worktree;
    if (earlier && existsSync(earlier.path)) {
      const since = await git(repository, ["rev-parse", earlier.branch]);
      worktree = { ...earlier, changed: undefined, removed: undefined, since };
    } else {
      const place = earlier?.path ?? path;
      await makePrivateFolder(dirname(place));
      const base = await snapshot(repository, `${place}.index`, `The checkout as ${id} found it`);
      worktree = { repository, path: place, branch: `deputy/${id}`, base };
      await git(repository, ["worktree", "add", "--force", "--quiet", "-b", worktree.branch, place, base]);
    }
    const inside = join(worktree.path, relative(repository, await realpath(cwd)));
    await mkdir(inside, { recursive: true });
    return { worktree, cwd: inside };
  });
}

async function isAncestor(folder: string, older: string, newer: string): Promise<boolean> {
  return (await git(folder, ["rev-list", "--max-count=1", `${newer}..${older}`])) === "";
}

/** git sees nothing of what is written into the folder of a submodule that is not checked out. */
async function filledSubmodules(path: string, commit: string): Promise<string[]> {
  const entries = (await git(path, ["ls-tree", "-r", "-d", "-z", commit])).split("\0");
  return entries
    .flatMap((entry) => /^160000 \S+ \S+\t(.*)/s.exec(entry)?.[1] ?? [])
    .filter((folder) => isFolder(join(path, folder)) && readdirSync(join(path, folder)).length > 0);
}

/** Puts the job's changes on its branch. Only a worktree with nothing of its own, ignored files included, is removed. */
export function closeWorktree(worktree: Worktree, id: string): Promise<Worktree> {
  const { repository, path, branch, base } = worktree;
  return oneAtATime.add(async () => {
    const state = await snapshot(path, `${path}.index`, `Changes by ${id}`);
    const branchTip = await git(path, ["rev-parse", branch]);
    let { sideBranch } = worktree;
    // The agent may have checked out something else, and its commits on the branch must not be lost to that.
    if ((await git(path, ["branch", "--show-current"])) === branch) await git(path, ["reset", "--quiet", state]);
    else if (await isAncestor(path, branchTip, state)) await git(path, ["branch", "--force", branch, state]);
    else if (!(await isAncestor(path, state, branchTip))) {
      sideBranch = `deputy/${id}-side`;
      await git(path, ["branch", "--force", sideBranch, state]);
    }
    const changed = (await git(path, ["diff", "--name-only", "--no-renames", "-z", base, branch]))
      .split("\0")
      .filter(Boolean);
    const nested = await filledSubmodules(path, state);
    const hasMoved = state !== base || branchTip !== base || nested.length > 0;
    if (hasMoved || (await git(path, ["status", "--porcelain", "--ignored"])))
      return { ...worktree, changed, nested, sideBranch };
    await git(repository, ["worktree", "remove", "--force", path]);
    await git(repository, ["branch", "-D", branch]);
    return { ...worktree, changed, removed: true };
  });
}
