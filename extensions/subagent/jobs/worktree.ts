import { existsSync } from "node:fs";
import { copyFile, mkdir, realpath, rm, stat, utimes } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { execa } from "execa";
import PQueue from "p-queue";
import { Refusal } from "../common/errors.ts";
import { makePrivateFolder } from "../common/files.ts";
import { shellWord } from "../common/text.ts";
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
    if (earlier && existsSync(earlier.path)) worktree = { ...earlier, changed: undefined, removed: undefined };
    else {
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

/** Puts the job's changes on its branch. Only a worktree with nothing of its own, ignored files included, is removed. */
export function closeWorktree(worktree: Worktree, id: string): Promise<Worktree> {
  const { repository, path, branch, base } = worktree;
  return oneAtATime.add(async () => {
    const tip = await snapshot(path, `${path}.index`, `Changes by ${id}`);
    const branchTip = await git(path, ["rev-parse", branch]);
    const onBranch = (await git(path, ["branch", "--show-current"])) === branch;
    await git(path, onBranch ? ["reset", "--quiet", tip] : ["branch", "--force", branch, tip]);
    const changed = (await git(path, ["diff", "--name-only", "--no-renames", "-z", base, tip]))
      .split("\0")
      .filter(Boolean);
    if (tip !== base || branchTip !== base || (await git(path, ["status", "--porcelain", "--ignored"])))
      return { ...worktree, changed };
    await git(repository, ["worktree", "remove", "--force", path]);
    await git(repository, ["branch", "-D", branch]);
    return { ...worktree, changed, removed: true };
  });
}

export function describeWorktree({ repository, path, branch, base, changed, removed }: Worktree): string {
  if (removed) return "It changed nothing, so its worktree was removed.";
  if (!changed) return `Its edits are in the worktree ${path}, on the branch ${branch}.`;
  const inRepository = `git -C ${shellWord(repository)}`;
  const discard = `Remove the worktree afterwards: ${inRepository} worktree remove --force ${shellWord(path)} && ${inRepository} branch -D ${branch}`;
  if (changed.length === 0)
    return `It changed no tracked file, but left commits or ignored files in ${path} (branch ${branch}).\n${discard}`;
  const files = changed.slice(0, 30).join(", ") + (changed.length > 30 ? ` and ${changed.length - 30} more` : "");
  // `diff-tree` ignores the user's diff settings, any of which could spoil the patch.
  const apply = `${inRepository} diff-tree -p --binary ${base.slice(0, 12)} ${branch} | ${inRepository} apply`;
  return `Its changes are on the branch ${branch}, in the worktree ${path}.\nChanged: ${files}\nApply them: ${apply}\n${discard}`;
}
