import { lutimesSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { removeLeftovers } from "../../extensions/subagent/jobs/leftovers.ts";
import { thisProcess } from "../../extensions/subagent/jobs/owner.ts";
import { JobStore } from "../../extensions/subagent/jobs/store.ts";
import { call, expect, never, test, until } from "../support/test.ts";
import { repository, repositoryForDirectCalls } from "../workspaces/support.ts";

const inStore = (world, ...names) => join(world.agentDir, "deputy", ...names);
const branches = (world) => world.git("branch", "--list", "--format=%(refname:short)", "deputy*");

function letTwoDaysPass(world) {
  const earlier = new Date(Date.now() - 2 * 24 * 3600 * 1000);
  for (const name of readdirSync(inStore(world), { recursive: true }))
    lutimesSync(inStore(world, name), earlier, earlier);
}

async function comeBackLater(world) {
  letTwoDaysPass(world);
  expect((await world.deputy(["jobs"])).exitCode).toBe(0);
}

/** Runs a job whose owner is killed just after the git command with these words. */
async function crashAfter(world, words) {
  const script = `/usr/bin/git "$@"; code=$?\ncase "$*" in *"${words}"*) kill -KILL $PPID;; esac\nexit $code`;
  const git = world.program("git", `#!/bin/sh\n${script}\n`);
  const { signal } = await world.deputy(["run", "--agent", "editor", "--prompt", "Change nothing"]);
  expect(signal).toBe("SIGKILL");
  rmSync(git);
  return lostJob(world);
}

async function crashAfterAnEdit(world) {
  world.model.on("Edit", call("write", { path: "mine.txt", content: "kept" }), never);
  const run = world.deputy(["run", "--agent", "editor", "--prompt", "Edit"]);
  await until(() => world.model.children().length === 2);
  run.kill("SIGKILL");
  return lostJob(world);
}

async function lostJob(world) {
  await until(() => world.processes().length === 0);
  const [record] = world.records();
  return { record, id: record.id, path: inStore(world, "worktrees", record.id) };
}

test.for([
  ["copying the index", "write-tree"],
  ["making the branch", "branch --no-track"],
  ["making the worktree", "worktree add"],
  ["removing the unused worktree", "worktree remove"],
])("a crash after %s leaves nothing behind for good", async ([, words], { world }) => {
  repository(world);
  await crashAfter(world, words);
  await comeBackLater(world);
  expect(branches(world)).toBe("");
  expect(world.git("worktree", "list").split("\n")).toHaveLength(1);
  expect(readdirSync(inStore(world, "worktrees")).filter((name) => !/^trash$|\.json$/.test(name))).toEqual([]);
});

const WORK = {
  "an edit": (world, path) => world.write(join(path, "tracked.txt"), "mine"),
  "an ignored file": (world, path) => world.write(join(path, "mine.log"), "mine"),
  "a new file that git is set not to show"(world, path) {
    world.git("config", "status.showUntrackedFiles", "no");
    world.write(join(path, "mine.txt"), "mine");
  },
  "a commit": (world, path) => world.git("-C", path, "commit", "--allow-empty", "-m", "Mine"),
  "a commit on no branch"(world, path) {
    world.git("-C", path, "checkout", "--detach");
    world.git("-C", path, "commit", "--allow-empty", "-m", "Mine");
    world.git("-C", path, "checkout", "-");
  },
};

test.for(Object.keys(WORK))("a half-made worktree stays when it holds %s", async (work, { world }) => {
  repository(world);
  const { id, path } = await crashAfter(world, "worktree add");
  WORK[work](world, path);
  await comeBackLater(world);
  expect([world.exists(path), world.exists(`${path}.lock`)]).toEqual([true, false]);
  expect(branches(world)).toBe(`deputy/${id}`);
});

test.for([
  ["goes if it holds nothing", false],
  ["stays if it holds a commit", true],
])("the branch of a lost job whose worktree is gone %s", async ([, hasCommit], { world }) => {
  repository(world);
  const { id, path } = await crashAfterAnEdit(world);
  if (hasCommit) WORK["a commit"](world, path);
  world.git("worktree", "remove", "--force", path);
  await comeBackLater(world);
  expect(branches(world)).toBe(hasCommit ? `deputy/${id}` : "");
});

test("a lost job's worktree that the user has moved keeps its branch and what was staged", async ({ world }) => {
  repository(world);
  const { id, path } = await crashAfterAnEdit(world);
  const rescued = join(world.root, "rescued");
  world.git("-C", path, "add", "mine.txt");
  renameSync(path, rescued);
  await comeBackLater(world);
  expect(branches(world)).toBe(`deputy/${id}`);
  expect(world.git("-C", rescued, "status", "--porcelain")).toBe("A  mine.txt");
});

test("a lost job keeps its edits, and loses only its scratch files", async ({ world }) => {
  repository(world);
  const { id } = await crashAfterAnEdit(world);
  const halfWritten = [`jobs/${id}/record.json.1234567`, "slots.json.4294967295", `worktrees/${id}.json.89012`];
  const others = ["slots.json.1", `worktrees/${id}/data.1234567`];
  for (const name of [...halfWritten, ...others]) world.write(inStore(world, name), "{");
  const all = [...halfWritten, `jobs/${id}/comparison`, ...others];
  const left = () => all.filter((name) => world.exists(inStore(world, name)));
  await removeLeftovers(world.agentDir, new JobStore(world.agentDir));
  expect(left()).toEqual(all);

  letTwoDaysPass(world);
  expect((await world.deputy(["apply", id])).exitCode).toBe(0);
  expect(left()).toEqual(others);
  expect(world.read("mine.txt")).toBe("kept");
});

test("nothing is taken from a job whose owner lives, even if that is the process that tidies", async ({ world }) => {
  repositoryForDirectCalls(world);
  const { record, id, path } = await crashAfter(world, "worktree add");
  const scratch = world.write(inStore(world, "jobs", id, "comparison/index"), "");
  const leftWith = async (owner) => {
    world.write(inStore(world, "jobs", id, "record.json"), { ...record, owner });
    letTwoDaysPass(world);
    await removeLeftovers(world.agentDir, new JobStore(world.agentDir));
    return [path, `${path}.lock`, scratch].filter(world.exists);
  };
  expect(await leftWith({ ...record.owner, ...thisProcess() })).toHaveLength(3);
  expect(await leftWith(record.owner)).toEqual([]);
});

test("a lost job's sandbox loses its private folder, and an unknown job's keeps it", async ({ world, model }) => {
  world.agent("looker", "permission: read-only");
  model.on("Look", call("bash", { command: 'touch "$TMPDIR/scratch"' }), never);
  const run = world.deputy(["run", "--agent", "looker", "--prompt", "Look"]);
  await until(() => model.children().length === 2);
  run.kill("SIGKILL");
  await lostJob(world);
  const unknown = "deputy-0123456789abcdef01";
  world.write(join(world.tmp, unknown, "scratch"), "");
  const folders = () => readdirSync(world.tmp).filter((name) => world.exists(join(world.tmp, name, "scratch")));
  expect(folders()).toHaveLength(2);
  await comeBackLater(world);
  expect(folders()).toEqual([unknown]);
});
