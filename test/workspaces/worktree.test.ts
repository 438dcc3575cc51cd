import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { lockWorktree } from "../../extensions/subagent/workspaces/lock.ts";
import { call, expect, gate, never, ROOT, test, until } from "../support/test.ts";
import { repository } from "./support.ts";

const shell = (command) => call("bash", { command });

test("a worktree starts from the checkout as it is, and the call that its result gives applies the job's changes", async ({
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
  expect(result.text).toMatch(/It changed 3 files: gone\.txt \(.*\), it's new\.bin \(.*\), tracked\.txt \(/);
  expect(result.text).not.toContain("Changed:");
  expect(result.text).toContain("changed nothing, so its worktree was removed");
  expect(world.git("status", "--porcelain")).toBe(before);
  expect(world.git("branch", "--list", "deputy/*", "--format=%(refname:short)")).toBe(`deputy/${result.id}`);

  model.on("one more", shell("echo again >> ../tracked.txt"), "done");
  await pi.job("message", result.id, "one more");
  await until(async () => (await pi.notices()).length === 1);
  await pi.idle();
  for (const lead of ["Apply them", "Discard the worktree"]) {
    const { action, id } = JSON.parse(new RegExp(`${lead}: subagent_job (.*)`).exec(result.text)[1]);
    expect((await pi.job(action, id)).isError).toBeFalsy();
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
  const run = async (...args) => {
    const { id, notes } = JSON.parse((await world.deputy(["run", ...args])).stdout);
    await world.deputy(/Apply them: deputy (.*)/.exec(notes.join("\n"))[1].split(" "));
    return id;
  };
  const id = await run("--agent", "editor", "--prompt", "first");
  await run("--resume", id, "--prompt", "second");
  expect([world.read("one.txt"), world.read("two.txt")]).toEqual(["1\n", "2\n"]);
});

const run = async (world, ...args) => JSON.parse((await world.deputy(["run", ...args])).stdout);
const worktreeOf = (world, id) => join(world.agentDir, "deputy/worktrees", id);

test("a job started by a pre-commit hook during `git commit -a` leaves that commit as the user made it", async ({
  world,
  model,
}) => {
  repository(world);
  model.on("from the hook", shell("echo job > job.txt"), "done");
  const output = join(world.tmp, "result.json");
  world.program(
    join(world.cwd, ".git/hooks/pre-commit"),
    `#!/bin/sh\n'${ROOT}/bin/deputy.js' run --agent editor --prompt 'from the hook' > '${output}'\n`,
  );
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  const commit = await world.spawn("git", [...identity, "commit", "-a", "-m", "Second"], { stdin: "ignore" });
  expect(commit.exitCode, commit.stderr).toBe(0);
  expect(world.git("show", "--name-only", "--format=", "HEAD")).toBe("tracked.txt");
  expect(world.git("status", "--porcelain")).toBe("?? untracked.txt");
  const { id, notes } = JSON.parse(world.read(output));
  expect(notes.join("\n")).toContain("Changed: job.txt\n");
  expect(world.git("show", `deputy/${id}:tracked.txt`)).toBe("uncommitted");
});

test("the agent is told where it is after the history, and a change to the checkout is reported", async ({
  world,
  model,
}) => {
  repository(world);
  model.on("Stray outside", shell(`echo stray >> ${world.cwd}/tracked.txt`), "done");
  const pi = world.pi();
  await pi.prompt("An earlier remark.");
  const { id, text } = await pi.subagent({ agent: "editor", task: "Stray outside", context: "full" });
  const [{ system, users }] = model.children();
  const [history, rest] = users.at(-1).split("</background>");
  expect(history).toContain("An earlier remark.");
  expect(rest).toContain(`A path under ${world.cwd} means the same path under ${worktreeOf(world, id)}`);
  expect(rest).toMatch(/Your task:\nStray outside$/);
  expect(system + history).not.toContain("You work in a git worktree");
  expect(text).toContain("Changed in the checkout: tracked.txt\n");
  expect(text).not.toContain("changed nothing");
});

test("in an awkward repository, work on another branch and in ignored files is named", async ({ world, model }) => {
  repository(world);
  world.git("branch", "deputy");
  world.git("init", "scratch");
  const commit = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm Work";
  const script = `git switch -c feature && echo a > a.txt && ${commit} && git switch - && mkdir out && echo r > out/report.log`;
  model.on("Wander", shell(script), "done");
  const { outcome, notes } = await run(world, "--agent", "editor", "--prompt", "Wander");
  expect(outcome).toBe("success");
  expect(notes.join("\n")).toMatch(
    /They are on: feature\n.*: out\/report\.log\nRemoving the worktree deletes those files/,
  );
});

test("a lost job's result says that its edits are not on the branch, and a follow-up puts them there", async ({
  world,
  model,
}) => {
  repository(world);
  model.on("Crash", shell("echo wip > wip.txt"), never);
  const crashing = world.pi();
  const { id } = await crashing.subagent({ agent: "editor", task: "Crash", background: true });
  await until(() => model.children().length === 2 && world.records()[0].conversation);
  crashing.process.kill("SIGKILL");
  await until(() => world.processes().length === 0);

  const [{ content }] = await world.pi(["--continue"]).notices();
  expect(content).toContain("· lost ·");
  expect(content).toContain(`in the worktree ${worktreeOf(world, id)}. They have not been committed`);
  expect(content).toContain(`See the changes: subagent_job {"action":"diff","id":"${id}"}`);
  expect(world.git("-C", worktreeOf(world, id), "status", "--porcelain")).toBe("?? wip.txt");
  expect((await run(world, "--resume", id, "--prompt", "Go on")).outcome).toBe("success");
  expect(world.git("show", `deputy/${id}:wip.txt`)).toBe("wip");
});

test("a follow-up goes on from the branch when the user has removed the worktree", async ({ world, model }) => {
  repository(world);
  model.on("Begin", shell("echo earlier > one.txt"), "done").on("Go on", shell("cat one.txt"), ({ last }) => last);
  const { id } = await run(world, "--agent", "editor", "--prompt", "Begin");
  world.git("worktree", "remove", worktreeOf(world, id));
  expect((await run(world, "--resume", id, "--prompt", "Go on")).result.trim()).toBe("earlier");
});

test("of two follow-ups started at once, one is refused", async ({ world, model }) => {
  repository(world);
  const held = gate();
  model.on("Begin", shell("echo 1 > one.txt"), "done").on("Race", held.reply("won"), "also ran");
  const { id } = await run(world, "--agent", "editor", "--prompt", "Begin");
  const both = [1, 2].map(() => run(world, "--resume", id, "--prompt", "Race"));
  expect((await Promise.race(both)).error).toMatch(/is already (continuing|working in)/);
  held.open();
  expect((await Promise.all(both)).filter(({ result }) => result === "won")).toHaveLength(1);
  expect(model.children("Race")).toHaveLength(1);
});

test("a follow-up is refused while another process holds the worktree, and can be sent again", async ({
  world,
  model,
}) => {
  repository(world);
  model.on("Begin", shell("echo earlier > one.txt"), "done").on("Go on", shell("cat one.txt"), ({ last }) => last);
  const { id } = await run(world, "--agent", "editor", "--prompt", "Begin");
  const unlock = await lockWorktree(worktreeOf(world, id));
  const refused = await run(world, "--resume", id, "--prompt", "Go on");
  await unlock();
  expect(refused).toMatchObject({
    status: "error",
    error: expect.stringContaining("is already working in"),
  });
  expect(refused.notes.join()).not.toContain("branch");
  expect(model.children("Go on")).toEqual([]);
  expect((await run(world, "--resume", id, "--prompt", "Go on")).result.trim()).toBe("earlier");
});
