import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { call, expect, gate, never, test, until } from "../support/test.ts";

function repository(world) {
  world.git("init");
  for (const [path, text] of Object.entries({
    "tracked.txt": "committed\n",
    "gone.txt": "x",
    "sub/keep.txt": "x",
    ".gitignore": "*.log\n",
  }))
    world.write(path, text);
  world.git("add", ".");
  world.git("commit", "-m", "First");
  world.write("tracked.txt", "uncommitted\n");
  world.write("untracked.txt", "new\n");
  world.agent("editor", "isolation: worktree");
}

const shell = (command) => call("bash", { command });

test("a worktree starts from the checkout as it is, and the printed command applies the job's changes", async ({
  world,
  model,
}) => {
  repository(world);
  world.git("config", "diff.noprefix", "true");
  const before = world.git("status", "--porcelain");
  model.on(
    "edit",
    shell(
      `pwd; cd ..; cat tracked.txt untracked.txt; echo more >> tracked.txt; rm gone.txt; printf '\\0\\1' > "it's new.bin"`,
    ),
    ({ last }) => last,
  );
  const pi = world.pi();
  const result = await pi.subagent({
    tasks: [
      { agent: "editor", task: "edit", cwd: "sub" },
      { agent: "editor", task: "idle" },
    ],
  });
  expect(result.jobs[0].text).toMatch(/worktrees\/job_\w+\/sub\nuncommitted\nnew/);
  expect(result.text).toContain("Changed: gone.txt, it's new.bin, tracked.txt");
  expect(result.text).toContain("changed nothing, so its worktree was removed");
  expect(world.git("status", "--porcelain")).toBe(before);
  expect(world.git("branch", "--list", "deputy/*", "--format=%(refname:short)")).toBe(`deputy/${result.id}`);

  model.on("one more", shell("echo again >> ../tracked.txt"), "done");
  await pi.job("message", result.id, "one more");
  await until(async () => (await pi.notices()).length === 1);
  for (const lead of ["Apply them", "Remove the worktree afterwards"]) {
    expect((await world.spawn("sh", ["-c", new RegExp(`${lead}: (.*)`).exec(result.text)[1]])).exitCode).toBe(0);
  }
  expect([world.read("tracked.txt"), world.read("it's new.bin"), world.exists("gone.txt")]).toEqual([
    "uncommitted\nmore\nagain\n",
    "\0\x01",
    false,
  ]);
});

test("a stopped job's edits, and even ignored files, are kept and their place is reported", async ({
  world,
  model,
}) => {
  repository(world);
  model.on("interrupted", shell("echo wip > wip.txt"), never).on("logs", shell("echo x > run.log"), "done");
  const pi = world.pi();
  const { id } = await pi.subagent({ agent: "editor", task: "interrupted", background: true });
  await until(() => model.children().length === 2);
  const { text } = await pi.job("stop", id);
  expect(world.read(`${/in the worktree (\S+)\./.exec(text)[1]}/wip.txt`)).toBe("wip\n");
  expect(world.git("show", `deputy/${id}:wip.txt`)).toBe("wip");
  const logs = await pi.subagent({ agent: "editor", task: "logs" });
  expect(world.read(`${/there is more in (\S+)\./.exec(logs.text)[1]}/run.log`)).toBe("x\n");
});

test("with no repository it fails rather than use the folder; two writers in one folder get a warning", async ({
  world,
  model,
}) => {
  const pi = world.pi();
  expect((await pi.subagent({ agent: "worker", task: "go", isolation: "worktree" })).text).toContain(
    "needs git and a repository",
  );
  expect(model.children()).toEqual([]);
  const both = gate();
  model.on("first", both.reply("ok")).on("second", () => both.open() ?? "ok");
  const { jobs } = await pi.subagent({
    tasks: [
      { agent: "worker", task: "first" },
      { agent: "scout", task: "reads" },
      { agent: "worker", task: "second" },
    ],
  });
  expect(jobs.map(({ remarks }) => remarks.some((remark) => remark.includes("may also change files")))).toEqual([
    false,
    false,
    true,
  ]);
});

test("files in a submodule, and commits that the agent moved away from, are kept", async ({ world, model }) => {
  repository(world);
  world.git("update-index", "--add", "--cacheinfo", `160000,${world.git("rev-parse", "HEAD")},library`);
  mkdirSync(join(world.cwd, "library"));
  const commit = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm Work";
  model
    .on("in the submodule", shell("echo kept > library/new.txt"), "done")
    .on(
      "commit and look back",
      shell(`echo a > a.txt && ${commit} && git checkout -q HEAD~1 && echo b > b.txt`),
      "done",
    );
  const pi = world.pi();
  const nested = await pi.subagent({ agent: "editor", task: "in the submodule" });
  expect(nested.text).toContain("nested repositories library");
  expect(world.read(`${/there is more in (\S+)\./.exec(nested.text)[1]}/library/new.txt`)).toBe("kept\n");
  const { id, text } = await pi.subagent({ agent: "editor", task: "commit and look back" });
  expect(text).toMatch(/Changed: a\.txt\n[\s\S]*is on deputy\/job_\w+-side/);
  expect([world.git("show", `deputy/${id}:a.txt`), world.git("show", `deputy/${id}-side:b.txt`)]).toEqual(["a", "b"]);
});

test("a follow-up's changes can be applied on top of the first job's", async ({ world, model }) => {
  repository(world);
  model.on("first", shell("echo 1 > one.txt"), "done").on("second", shell("echo 2 > two.txt"), "done");
  const run = async (lead, ...args) => {
    const { id, notes } = JSON.parse((await world.deputy(["run", ...args])).stdout);
    await world.spawn("sh", ["-c", new RegExp(`${lead}: (.*)`).exec(notes.join("\n"))[1]]);
    return id;
  };
  const id = await run("Apply them", "--agent", "editor", "--prompt", "first");
  await run("only the new ones", "--resume", id, "--prompt", "second");
  expect([world.read("one.txt"), world.read("two.txt")]).toEqual(["1\n", "2\n"]);
});
