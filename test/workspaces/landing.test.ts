import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { Jobs } from "../../extensions/subagent/jobs/jobs.ts";
import { landJob, patchForModel, unlandedWork } from "../../extensions/subagent/service/landing.ts";
import { closeWorktree } from "../../extensions/subagent/workspaces/close.ts";
import { KEPT_MS } from "../../extensions/subagent/workspaces/landing/actions.ts";
import { catchUpAfterConflict } from "../../extensions/subagent/workspaces/landing/catch-up.ts";
import { describeLanding } from "../../extensions/subagent/workspaces/landing/describe.ts";
import { removeDiscarded } from "../../extensions/subagent/workspaces/landing/inventory.ts";
import { openWorktree } from "../../extensions/subagent/workspaces/open.ts";
import { readWorkspace, recordJobIn, writeWorkspace } from "../../extensions/subagent/workspaces/workspace.ts";
import { test as base, expect, until } from "../support/test.ts";
import { repositoryForDirectCalls } from "./support.ts";

const ONE = "job_0000000001";
const TWO = "job_0000000002";

/** A shell script stands for the agent. No job has a record, so all of this also holds after jobs have expired. */
const test = base.extend({
  repo: async ({ world }, use) => {
    repositoryForDirectCalls(world);
    const sh = async (script, cwd = world.cwd) => {
      const { exitCode, stdout, stderr } = await world.spawn("sh", ["-ec", script], { cwd });
      expect(exitCode, stderr).toBe(0);
      return stdout;
    };
    await sh("seq 1 20 > lines; git add lines; git commit -qm Lines");
    const pathOf = (id = ONE) => join(world.agentDir, "deputy/worktrees", id);
    const open = async (id = ONE) => {
      const opened = await openWorktree(world.cwd, pathOf(id), id, readWorkspace(pathOf(id))?.worktree);
      opened.worktree = { ...opened.worktree, ...(await catchUpAfterConflict(opened.worktree))?.commits };
      await recordJobIn(opened.worktree, id, "a task");
      return opened;
    };
    const job = async (script, id = ONE) => {
      const opened = await open(id);
      await sh(script, pathOf(id));
      await recordJobIn(await closeWorktree(opened, id), id, "a task");
    };
    const jobs = new Jobs(world.agentDir);
    const land = (action, id = ONE) => landJob(jobs, action, id);
    const unlanded = async () => (await unlandedWork(jobs, world.cwd)).map(({ id }) => id);
    const files = () => sh("find . -path ./.git -prune -o -type f -exec cksum {} + | sort; cksum .git/index .git/HEAD");
    await use({ sh, pathOf, open, job, land, unlanded, files });
    vi.unstubAllEnvs();
  },
});

test("every kind of change lands under awkward settings, beside the user's own work", async ({ world, repo }) => {
  await repo.job(`
    sed -i 's/^2$/two  /' lines; git commit -qam Own
    printf '\\0\\1\\r\\n' > "it's *.bin"; git mv gone.txt ./-moved; chmod +x tracked.txt; ln -s lines link
    rm -r sub; echo file > sub; echo more >> untracked.txt`);
  await repo.sh("sed -i 's/^19$/staged/' lines; git add lines; sed -i 's/^10$/unstaged/' lines; echo mine > mine");
  const ran = join(world.tmp, "ran");
  world.program(join(world.tmp, "differ"), `#!/bin/sh\ntouch '${ran}'\n`);
  for (const setting of [
    ...["apply.whitespace=error", "core.autocrlf=input", "core.safecrlf=true", "diff.noprefix=true", "color.ui=always"],
    ...[`diff.external=${world.tmp}/differ`, "merge.renames=false", "submodule.recurse=true"],
  ])
    world.git("config", ...setting.split("="));
  const gitState = () => repo.sh("cksum .git/index; git rev-parse HEAD; git stash list");
  const before = await gitState();

  const { patch } = await repo.land("diff");
  expect(patch).toMatch(/^\+\+\+ b\/lines\n[\s\S]*^\+two {2}$/m);
  expect(patch).not.toContain("\x1b");
  expect((await repo.land("apply")).status).toBe("applied");
  expect(world.read("lines")).toMatch(/^1\ntwo {2}\n[\s\S]*\nunstaged\n[\s\S]*\nstaged\n/);
  expect(["it's *.bin", "-moved", "sub", "untracked.txt", "mine"].map((path) => world.read(path))).toEqual([
    ...["\0\x01\r\n", "x", "file\n", "new\nmore\n", "mine\n"],
  ]);
  expect([world.exists("gone.txt"), world.exists(ran)]).toEqual([false, false]);
  expect(readlinkSync(join(world.cwd, "link"))).toBe("lines");
  expect(lstatSync(join(world.cwd, "tracked.txt")).mode & 0o100).toBe(0o100);
  expect(await gitState()).toBe(before);
});

test("with autocrlf, a file keeps its Windows line ends", async ({ world, repo }) => {
  await repo.sh("git config core.autocrlf true; rm lines; git checkout lines");
  await repo.job("sed -i 's/^2\\r/two\\r/' lines");
  await repo.sh("sed -i 's/^20\\r/last\\r/' lines");
  expect((await repo.land("apply")).files).toEqual(["lines"]);
  expect(world.read("lines")).toMatch(/^1\r\ntwo\r\n[\s\S]*\r\nlast\r\n$/);
});

test.for([
  ["edited", "sed -i 's/^two$/mine/' lines", "mine"],
  ["reverted", "git checkout lines", "2"],
  ["committed", "git commit -qam Landed", "two"],
])("after the user %s what was applied, only new changes land", async ([, script, line], { world, repo }) => {
  await repo.job("sed -i 's/^2$/two/' lines");
  await repo.land("apply");
  await repo.sh(script);
  const before = await repo.files();
  expect((await repo.land("apply")).status).toBe("nothing_new");
  expect(await repo.files()).toBe(before);
  expect(await repo.unlanded()).toEqual([]);
  await repo.job("echo 21 >> lines");
  expect(await repo.unlanded()).toEqual([ONE]);
  expect((await repo.land("diff")).patch).not.toContain("+two");
  await repo.land("apply");
  expect(world.read("lines")).toMatch(new RegExp(`^1\n${line}\n[^]*\n21\n$`));
});

test("applies that start together take turns", async ({ world, repo }) => {
  await repo.job("sed -i 's/^2$/two/' lines");
  await repo.job("echo 21 >> lines", TWO);
  const runs = await Promise.all([ONE, TWO, ONE].map((id) => repo.land("apply", id)));
  expect(runs.map(({ status }) => status).sort()).toEqual(["applied", "applied", "nothing_new"]);
  expect(world.read("lines")).toMatch(/^1\ntwo\n[\s\S]*\n21\n$/);
});

test.for([
  ["the same line", "echo job >> lines", "echo user >> lines", "conflict", "lines"],
  ["a deleted file", "echo job >> lines", "rm lines", "conflict", "lines"],
  ["an untracked file", "echo job > new", "echo user > new", "conflict", "new"],
  ["an untracked file where a folder goes", "mkdir d; echo > d/a", "echo user > d", "conflict", "d"],
  ["an ignored file", "echo job > a.log; git add -f a.log", "echo user > a.log", "blocked", "a.log"],
  [
    "an ignored file where a folder goes",
    "mkdir a.log; echo > a.log/a; git add -f .",
    "echo > a.log",
    "blocked",
    "a.log",
  ],
  ["an ignored file in a replaced folder", "rm -r sub; echo > sub", "echo > sub/a.log", "blocked", "sub/a.log"],
  [
    "a hidden edit",
    "echo job >> lines",
    "git update-index --assume-unchanged lines; echo >> lines",
    "blocked",
    "lines",
  ],
])("nothing changes when the work meets %s", async ([, work, edit, status, file], { repo }) => {
  await repo.job(`${work}; echo > harmless`);
  await repo.sh(edit);
  const before = await repo.files();
  expect(await repo.land("apply")).toMatchObject({ status, files: [file] });
  expect(await repo.files()).toBe(before);
  expect(await repo.unlanded()).toEqual([ONE]);
});

test("a follow-up gets the conflict as markers, and none of them lands", async ({ world, repo }) => {
  await repo.job("echo job >> lines; echo > a");
  await repo.sh("echo user >> lines");
  await repo.land("apply");
  await repo.sh("echo later > later");
  await repo.job("test -f later");
  expect(await repo.land("apply")).toMatchObject({ status: "unresolved", files: ["lines"] });
  await repo.job("sed -i '/^[<=>]/d' lines");
  await repo.sh("rm later");
  expect(await repo.land("apply")).toMatchObject({ status: "applied", files: ["a", "lines"] });
  expect(world.read("lines")).toMatch(/\n20\nuser\njob\n$/);
});

test("the agent is told whose side each conflict marker stands for", async ({ world, repo }) => {
  await repo.job("echo job >> lines");
  await repo.sh("echo user >> lines");
  await repo.land("apply");
  const { notice } = await catchUpAfterConflict(readWorkspace(repo.pathOf()).worktree);
  const [, first, last] = /after "(.*?)" is the checkout's, and the side before "(.*?)" is yours/.exec(notice);
  expect(world.read(join(repo.pathOf(), "lines"))).toContain(`${first}\nuser\n=======\njob\n${last}\n`);
});

test("a file that the agent only took out of git stays in the checkout", async ({ world, repo }) => {
  await repo.sh("echo secret > .env");
  await repo.job("echo .env >> .gitignore; git rm -q --cached .env; rm lines");
  expect(await repo.land("apply")).toMatchObject({ files: [".gitignore", "lines"], worktree: { ignored: [".env"] } });
  expect([world.read(".env"), world.exists("lines")]).toEqual(["secret\n", false]);
});

test("work that is done again from the same commit is not taken for applied", async ({ world, repo }) => {
  await repo.sh("git add -A; git commit -qm Clean");
  await repo.job("echo a > a");
  await repo.land("apply");
  await repo.sh(`rm a; git worktree remove '${repo.pathOf()}'; git branch -D deputy/${ONE}`);
  await repo.job("echo a > a");
  expect(await repo.unlanded()).toEqual([ONE]);
  expect((await repo.land("apply")).status).toBe("applied");
  expect(world.read("a")).toBe("a\n");
});

test("a conflict can be resolved by hand, with the command that is given", async ({ world, repo }) => {
  await repo.job("echo job >> lines");
  await repo.sh("echo user >> lines");
  const [, command] = /run `(.*)`/.exec(describeLanding(await repo.land("apply"), "shell"));
  await repo.sh(`! ${command}`);
  await expect(repo.land("apply")).rejects.toThrow("A git merge is under way");
  await repo.sh("sed -i '/^[<=>]/d' lines; git commit -qam Merged", repo.pathOf());
  expect((await repo.land("apply")).status).toBe("applied");
  expect(world.read("lines")).toMatch(/\n20\njob\nuser\n$/);
});

test("work that was never gathered, and edits by hand, land too; work in hand does not", async ({ world, repo }) => {
  const { unlock } = await repo.open();
  await repo.sh("echo lost > lost", repo.pathOf());
  await expect(repo.land("apply")).rejects.toThrow("A job is working in");
  await unlock();
  expect((await repo.land("apply")).files).toEqual(["lost"]);
  await repo.sh("echo hand > hand", repo.pathOf());
  expect(await repo.unlanded()).toEqual([ONE]);
  expect((await repo.land("apply")).files).toEqual(["hand"]);
  expect([world.read("lost"), world.read("hand")]).toEqual(["lost\n", "hand\n"]);
});

test("what cannot land is named", async ({ world, repo }) => {
  await repo.job(`
    git switch -qc other; echo > o; git add o; git commit -qm Other; git switch -q -
    echo > a; echo > out.log; git init -q inner; cd inner; echo > i; git add i; git commit -qm Inner`);
  const landing = await repo.land("apply");
  expect(landing.files).toEqual(["a"]);
  expect(describeLanding(landing, "shell")).toMatch(/They are on: other\n.*repositories inner\.\n.*: out\.log/);
  expect(world.exists("inner")).toBe(false);
});

test("a worktree with no record of any kind is listed and lands", async ({ world, repo }) => {
  await repo.job("echo > a");
  await repo.sh(`rm '${repo.pathOf()}.json'; git checkout tracked.txt`);
  expect(await repo.unlanded()).toEqual([ONE]);
  expect((await repo.land("apply")).files).toEqual(["a"]);
  expect([world.read("tracked.txt"), await repo.unlanded()]).toEqual(["committed\n", []]);
});

test("work lands from its branch when the worktree is gone, and is refused when both are", async ({ repo }) => {
  await repo.job("echo > a");
  await repo.sh(`git worktree remove '${repo.pathOf()}'`);
  expect((await repo.land("apply")).files).toEqual(["a"]);
  await repo.sh(`git branch -D deputy/${ONE}`);
  await expect(repo.land("apply")).rejects.toThrow("are gone");
});

test("discarded work can be recovered until it expires, and later edits keep it", async ({ world, repo }) => {
  const expire = async (id) => {
    const workspace = readWorkspace(repo.pathOf(id));
    await writeWorkspace({ ...workspace, discardedAt: workspace.discardedAt - KEPT_MS - 1 });
    await removeDiscarded(world.agentDir);
  };
  await repo.job("echo > a; echo kept > out.log");
  await repo.land("discard");
  await removeDiscarded(world.agentDir);
  expect([await repo.unlanded(), world.read(join(repo.pathOf(), "out.log"))]).toEqual([[], "kept\n"]);
  expect((await repo.land("apply")).files).toEqual(["a"]);
  expect(readWorkspace(repo.pathOf()).discardedAt).toBeUndefined();

  await repo.land("discard");
  await repo.sh("echo > afterthought", repo.pathOf());
  await expire(ONE);
  expect(await repo.unlanded()).toEqual([ONE]);
  await repo.land("discard");
  await expire(ONE);
  expect(await repo.sh(`ls '${repo.pathOf()}'* 2>/dev/null || true; git branch --list 'deputy/*'`)).toBe("");
  expect(world.git("worktree", "list").split("\n")).toHaveLength(1);
});

test("an unchanged worktree's files are deleted, with any that an earlier deletion left", async ({ world, repo }) => {
  const trash = repo.pathOf("trash");
  world.write(join(trash, "worktree-earlier/file"), "left");
  await repo.job("true");
  expect([world.exists(repo.pathOf()), await repo.unlanded()]).toEqual([false, []]);
  await until(() => readdirSync(trash).join() === ".gitignore");
});

test("a diff that is too long for a model is cut, and saved whole", async ({ world, repo }) => {
  await repo.job("seq 1 30000 > long");
  const landing = await repo.land("diff");
  const shown = await patchForModel(landing);
  expect(shown.length).toBeLessThan(50_000);
  expect(world.read(/The whole diff is in (\S+)/.exec(shown)[1])).toBe(landing.patch);
});
