import { readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { folderToCompare, startComparison } from "../../extensions/subagent/workspaces/changes/compare.ts";
import { describeChanges } from "../../extensions/subagent/workspaces/changes/report.ts";
import { takeSnapshot } from "../../extensions/subagent/workspaces/snapshot.ts";
import { call, expect, failWith, gate, test } from "../support/test.ts";
import { repository } from "./support.ts";

const shell = (command) => call("bash", { command });
const changesIn = ({ remarks, remarkKinds }) => remarks[remarkKinds.indexOf("changes")];
const watch = async (world, cwd = world.cwd) =>
  startComparison({ ...(await folderToCompare(cwd)), isWanted: () => true }, join(world.root, "scratch"));

test("only what changed meanwhile is listed, committed or not, and the repository gains nothing", async ({ world }) => {
  repository(world);
  world.write("moved.txt", "one\ntwo\nthree\n");
  world.write("large.bin", Buffer.alloc(5 * 2 ** 20));
  world.write("old.log", "was ignored\n");
  world.git("init", "nested");
  const gitState = () => [
    readFileSync(join(world.cwd, ".git/index")),
    readdirSync(join(world.cwd, ".git"), { recursive: true }),
  ];
  const before = gitState();
  const compare = await watch(world, join(world.cwd, "sub"));
  expect(await compare()).toEqual({ files: [], gaps: [] });
  world.write("tracked.txt", "uncommitted\nmore\n");
  world.write(".gitignore", "untracked.txt\n");
  world.write("odd\tname\n.bin", "\0\x01");
  world.write("nested/inner.txt", "x");
  world.write("larger.bin", Buffer.alloc(6 * 2 ** 20));
  rmSync(join(world.cwd, "gone.txt"));
  renameSync(join(world.cwd, "moved.txt"), join(world.cwd, "sub/here.txt"));
  const files = [
    { path: ".gitignore", status: "modified", added: 1, removed: 1 },
    { path: "gone.txt", status: "deleted", added: 0, removed: 1 },
    { path: "odd\tname\n.bin", status: "added", binary: true },
    { path: "sub/here.txt", status: "renamed", from: "moved.txt", added: 0, removed: 0 },
    { path: "tracked.txt", status: "modified", added: 1, removed: 0 },
    { path: "larger.bin", status: "added" },
    { path: "nested/inner.txt", status: "added" },
  ];
  expect((await compare()).files).toEqual(files);
  expect(gitState()).toEqual(before);
  world.git("add", "--all", "--", ":!nested", ":!larger.bin");
  world.git("commit", "-m", "Work");
  expect((await compare()).files).toEqual(files);
});

test("a folder that git ignores is walked, up to a limit", async ({ world }) => {
  repository(world);
  for (const name of ["kept", "edited", "removed"]) world.write(`out.log/${name}`, "x");
  const compare = await watch(world, join(world.cwd, "out.log"));
  world.write("out.log/edited", "longer");
  world.write("out.log/deep/new", "x");
  rmSync(join(world.cwd, "out.log/removed"));
  expect(await compare()).toEqual({
    files: [
      { path: "edited", status: "modified" },
      { path: "removed", status: "deleted" },
      { path: "deep/new", status: "added" },
    ],
    gaps: ["no_repository"],
  });
  for (let count = 0; count < 5001; count++) world.write(`out.log/many/${count}`, "");
  expect((await compare()).gaps).toEqual(["no_repository", "too_many_files"]);
});

test("no snapshot runs a filter that is configured in a submodule", async ({ world }) => {
  repository(world);
  world.git("init", "library");
  world.write("library/file.txt", "aaa");
  world.git("-C", "library", "add", ".");
  world.git("-C", "library", "commit", "-m", "First");
  world.git("add", "library");
  const compare = await watch(world);
  world.write("library/.git/info/attributes", "* filter=mark\n");
  world.git("-C", "library", "config", "filter.mark.clean", `touch ${world.root}/ran; cat`);
  world.write("library/file.txt", "bbb");
  expect((await compare()).files).toEqual([{ path: "library/file.txt", status: "modified" }]);
  expect((await takeSnapshot(world.cwd, join(world.root, "copy"))).nested).toEqual(["library"]);
  expect(world.exists(`${world.root}/ran`)).toBe(false);
  world.git("status");
  expect(world.exists(`${world.root}/ran`)).toBe(true);
});

test("a long list is cut, and a name cannot start a line", () => {
  const files = Array.from({ length: 100 }, (_, index) => ({ path: `a\n${index}`, status: "added", added: 2 }));
  const text = describeChanges({ folder: "/p", files, total: 150, gaps: [], exclusive: true, sharedWith: [] });
  expect(text).toMatch(/^It changed 150 files: a\\n0 \(added, \+2\), .*a\\n19 \(added, \+2\) and 130 more\.$/);
});

test("each writer's result has the list, also when it fails or shares the folder", async ({ world, model }) => {
  repository(world);
  const [left, right] = [gate(), gate()];
  model
    .on("left side", right.reply(shell("echo l > l.txt")), () => left.open() ?? "ok")
    .on("right side", () => right.open() ?? left.reply(failWith(400, "no"))())
    .on("apart", shell("echo more >> tracked.txt"), "ok");
  const { text, jobs } = await world.pi().subagent({
    tasks: [
      { agent: "worker", task: "left side" },
      { agent: "worker", task: "right side" },
      { agent: "editor", task: "apart" },
      { agent: "scout", task: "reads" },
    ],
  });
  const shared = (other) =>
    `1 file changed while it ran: l.txt (added, +1). That includes any edits by ${other.id} or anyone else in ${world.cwd}.`;
  expect(jobs.map(changesIn)).toEqual([
    shared(jobs[1]),
    shared(jobs[0]),
    "It changed 1 file: tracked.txt (+1).",
    undefined,
  ]);
  expect(text).toContain(shared(jobs[0]));
});

test("deputy run gives the list as JSON, and a list that cannot be made costs nothing else", async ({
  world,
  model,
}) => {
  repository(world);
  model.on("write", shell("echo a > a.txt"), "ok").on("spoil", shell("echo junk > .git/index"), "the answer");
  const run = async (...args) => JSON.parse((await world.deputy(["run", "--agent", "worker", ...args])).stdout);
  const apart = await run("--prompt", "write", "--isolation", "shared-worktree");
  expect(apart.changes).toMatchObject({ total: 1, files: [{ path: "a.txt", status: "added", added: 1, removed: 0 }] });
  expect(world.exists("a.txt")).toBe(false);
  expect(await run("--prompt", "spoil")).toMatchObject({
    outcome: "success",
    result: "the answer",
    changes: { error: expect.stringContaining("index") },
  });
});
