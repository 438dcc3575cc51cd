import { join } from "node:path";
import { vi } from "vitest";
import { GIT_REPOSITORY_VARIABLES } from "../../extensions/subagent/process/git-variables.ts";
import { briefingFor } from "../../extensions/subagent/workspaces/briefing.ts";
import { closeWorktree } from "../../extensions/subagent/workspaces/close.ts";
import { openWorktree } from "../../extensions/subagent/workspaces/open.ts";
import { summarisePaths } from "../../extensions/subagent/workspaces/paths.ts";
import * as report from "../../extensions/subagent/workspaces/report.ts";
import { test as base, expect } from "../support/test.ts";
import { repositoryForDirectCalls } from "./support.ts";

const describeWorktree = (worktree) => report.describeWorktree(worktree, "one", "shell");

/** Runs the real opening and closing around a shell script that stands for the agent. */
const test = base.extend({
  repo: async ({ world }, use) => {
    repositoryForDirectCalls(world);
    const sh = async (script, cwd = world.cwd) => {
      const save = 'save() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1"; }';
      const env = { CHECKOUT: world.cwd };
      const { exitCode, stdout, stderr } = await world.spawn("sh", ["-ec", `${save}\n${script}`], { cwd, env });
      expect(exitCode, stderr).toBe(0);
      return stdout;
    };
    const open = (id, earlier) => openWorktree(world.cwd, join(world.agentDir, "deputy/worktrees", id), id, earlier);
    const job = async (script, earlier, id = earlier ? "two" : "one") => {
      const opened = await open(id, earlier);
      await sh(script, opened.worktree.path);
      return closeWorktree(opened, id);
    };
    await use({ sh, open, job });
    vi.unstubAllEnvs();
  },
});

test.for([
  ["a new branch, then back", "git switch -c feature; save a; git switch -", [], /They are on: feature\n/],
  ["a new branch, to the end", "git switch -c feature; save a; echo > b", ["a", "b"], /ended on the branch feature/],
  ["a renamed branch", "git branch -m better; save a; echo > b", ["a", "b"], /ended on the branch better/],
  ["a branch renamed to deputy", "git branch -m deputy; echo > a", ["a"], /on the branch deputy-one,/],
  ["a renamed branch, then left", "git branch -m better; save a; git switch -d HEAD~", [], /They are on: better\n/],
  ["detached, to the end", "git switch -d; save a", ["a"], /on the branch deputy\/one,/],
  ["a branch kept, then a reset", "save a; git branch kept; git reset --hard HEAD~", [], /They are on: kept\n/],
  ["a branch from elsewhere", "git switch -c fix HEAD~; save a", [], /is on deputy\/one-side\./],
  ["an ignored file beside a change", "echo > a; mkdir out; echo > out/r.log", ["a"], /: out\/r\.log\nRemoving the/],
  ["a nested repository with no commit", "git init new; echo > new/a; echo > b", ["b"], /repositories new\.\nRemoving/],
  ["a name with a line break", "echo > 'a\nb'", ["a\nb"], /Changed: a\\nb\n/],
])("the result says where the work is: %s", async ([, script, changed, said], { world, repo }) => {
  const worktree = await repo.job(script);
  expect(describeWorktree(worktree)).toMatch(said);
  expect(worktree.changed).toEqual(changed);
  for (const file of changed) world.git("cat-file", "-e", `${worktree.branch}:${file}`);
});

test.for([
  ["detached commits", "git switch -d; save z; save a; git switch -"],
  ["a deleted branch", "git switch -c gone; save a; git switch -; git branch -D gone"],
  ["a commit that was reset away", "save a; git reset --hard HEAD~"],
])("commits on no branch are given one, even with reflogs turned off: %s", async ([, script], { world, repo }) => {
  world.git("config", "core.logAllRefUpdates", "false");
  const worktree = await repo.job(script);
  expect(world.git("show", `${/They are on: (.*)/.exec(describeWorktree(worktree))[1]}:a`)).toBe("a");
  expect((await repo.job("true", worktree)).otherBranches).toEqual(worktree.otherBranches);
});

test.for([
  ["an amended commit", "save a; echo more >> a; git commit -qa --amend -m Better"],
  ["a squash", "save a; save b; git reset --soft HEAD~2; git commit -qm Both"],
  ["a merged branch", "git switch -c feature; save a; git switch -; git merge feature"],
  ["a look at the user's branch", "git switch theirs; git switch -; save a"],
  ["a stash that was taken back", "echo > a; git stash -u; git stash pop"],
])("nothing is said to be elsewhere after %s", async ([, script], { repo }) => {
  await repo.sh("git switch -c theirs; save theirs; echo > old; git add old; git stash -- old; git switch -");
  const worktree = await repo.job(script);
  expect(worktree).toMatchObject({ changed: expect.arrayContaining(["a"]), otherBranches: [], stashes: [] });
});

test.for([
  ["on its branch", "git stash -u"],
  ["with a message", "git stash push -u -m 'for: later'"],
  ["on another branch", "git switch -c some/feature; git stash -u"],
  ["while detached", "git switch -d; git stash -u"],
])("the agent's stash is named, and not one that the user made meanwhile: %s", async ([, stash], { world, repo }) => {
  await repo.sh("git add .; git commit -qm Clean");
  const worktree = await repo.job(`echo a > a; ${stash}; cd "$CHECKOUT"; echo > theirs; git stash -u`);
  expect(worktree.stashes).toHaveLength(1);
  await repo.sh(/stash: (.*)/.exec(describeWorktree(worktree))[1]);
  expect(world.read("a")).toBe("a\n");
});

test.for([
  ["an edit to a file that was already changed", "echo more >> tracked.txt", "in the checkout: tracked.txt\n"],
  ["a new and a deleted file", "echo > new; rm untracked.txt", "in the checkout: new, untracked.txt\n"],
  ["an ignored file", "echo more >> old.log; echo > sub/new.log", "in the checkout: old.log, sub/new.log\n"],
  ["a file in an ignored folder", "rm out.log/deep/a", "in the checkout: out.log/deep/a\n"],
  ["a file in a nested repository", "echo > nested/a", "in the checkout: nested/a\n"],
  ["a commit", "git commit -qam Theirs", "now on another commit or branch"],
  ["a broken index", "echo > .git/index", "changed while it ran is unknown"],
])("a change to the checkout is reported: %s", async ([, script, said], { repo }) => {
  await repo.sh("echo > old.log; mkdir -p out.log/deep; echo > out.log/deep/a; git init nested; cd nested; save n");
  const text = describeWorktree(await repo.job(`cd "$CHECKOUT"; ${script}`));
  expect(text).toContain(said);
  expect(text).not.toContain("changed nothing");
});

test.for([
  ["a branch called deputy", "git branch deputy; git pack-refs --all"],
  ["a nested repository with no commit", "git init 'sub/new one'; echo > 'sub/new one/a'"],
  ["no commit at all", "rm -rf .git; git init"],
  ["strict line endings", "git config core.autocrlf input; git config core.safecrlf true; printf 'a\\r\\n' > dos"],
  ["ignored files", "echo > old.log"],
])("a worktree is made, and removed when unused, in a checkout with %s", async ([, setUp], { world, repo }) => {
  await repo.sh(setUp);
  const before = [world.git("status", "--porcelain"), world.git("branch")];
  const worktree = await repo.job("test -f untracked.txt");
  expect(describeWorktree(worktree)).toBe("It changed nothing, so its worktree was removed.");
  expect([world.git("status", "--porcelain"), world.git("branch")]).toEqual(before);
});

test("none of git's repository variables reaches our git", async ({ world, repo }) => {
  for (const name of GIT_REPOSITORY_VARIABLES) vi.stubEnv(name, join(world.tmp, "elsewhere"));
  expect((await repo.job("echo > a")).changed).toEqual(["a"]);
  expect(world.exists(join(world.tmp, "elsewhere"))).toBe(false);
});

test.for([
  ["removed the worktree", 'git worktree remove "$W"', "deputy/one"],
  ["deleted its folder", 'rm -rf "$W"', "deputy/one"],
  ["renamed the branch", "git branch -m deputy/one mine", "deputy/two"],
  ["checked the branch out", 'git worktree remove "$W"; git stash -u; git switch deputy/one', "deputy/two"],
])("a follow-up has the earlier files after the user %s", async ([, script, branch], { world, repo }) => {
  const first = await repo.job("echo > a");
  await repo.sh(`W='${first.path}'; ${script}`);
  const head = world.git("rev-parse", "HEAD");
  const second = await repo.job("test -f a; echo > b", first);
  expect(second).toMatchObject({ path: first.path, branch, changed: ["a", "b"] });
  expect(world.git("diff", "--name-only", second.since, branch)).toBe("b");
  expect(world.git("rev-parse", "HEAD")).toBe(head);
});

test("a follow-up builds on a job that ended on another branch", async ({ repo }) => {
  const second = await repo.job("echo > c", await repo.job("git switch -c feature; save a; echo > b"));
  expect(second).toMatchObject({ changed: ["a", "b", "c"], sideBranch: undefined });
});

test("a branch that the user checks out while the agent is away from it does not move", async ({ world, repo }) => {
  const worktree = await repo.job('git switch -d; echo a > a; cd "$CHECKOUT"; git stash -u; git switch deputy/one');
  expect(world.git("rev-parse", "HEAD")).toBe(worktree.base);
  expect(world.git("show", `${worktree.sideBranch}:a`)).toBe("a");
});

test("a follow-up that has to start again says so, unless there was nothing to lose", async ({ repo }) => {
  const unused = await repo.job("true");
  const second = await repo.job("echo > a", unused);
  expect(describeWorktree(second)).not.toContain("started again");
  await repo.sh(`git worktree remove '${second.path}'; git branch -D ${second.branch}`);
  const third = await repo.job("test ! -f a", second, "three");
  expect(describeWorktree(third)).toContain("started again from the checkout");
  expect(briefingFor(third, third.path)).toContain("Your earlier worktree was removed");
});

test("a record with only the first release's fields is described and continued", async ({ repo }) => {
  const { repository, path, branch, base, changed } = await repo.job("echo > a; echo > a.log");
  const stored = { repository, path, branch, base, changed, nested: [] };
  expect(describeWorktree(stored)).toMatch(/Changed: a\n[\s\S]*deletes any ignored files/);
  expect(await repo.job("echo > b", stored)).toMatchObject({ changed: ["a", "b"], ignored: ["a.log"] });
});

test("a worktree is held by one job at a time, and released even when closing fails", async ({ repo }) => {
  const first = await repo.job("echo > a");
  const opened = (await Promise.all([repo.open("two", first), repo.open("three", first)])).filter(Boolean);
  expect(opened).toHaveLength(1);
  await repo.sh(`rm -rf '${first.path}'`);
  await expect(closeWorktree(opened[0], "two")).rejects.toThrow("is no longer a git worktree");
  expect(describeWorktree(opened[0].worktree)).toContain("is gone");
  expect((await repo.job("true", first, "four")).changed).toEqual(["a"]);
});

test("a crowded folder stands for its files, and does not hide its neighbours", () => {
  const many = (folder) => Array.from({ length: 11 }, (_, index) => `${folder}/${index}/index.js`);
  const files = [...many("node_modules"), ...many("out/cache"), "out/report.md", "run.log"];
  expect(summarisePaths(files)).toEqual(["node_modules/", "run.log", "out/cache/", "out/report.md"]);
});
