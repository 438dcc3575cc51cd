import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { call, expect, gate, never, ROOT, test, until } from "../support/test.ts";
import { startSshd } from "./sshd.ts";

const PI_PACKAGE = "node_modules/@earendil-works/pi-coding-agent";

/**
 * A machine behind ssh that has Node and pi, its own /tmp, /srv and models, and none of this one's files but the system's.
 * `mounts` are the folders that it shares with this one all the same.
 */
async function farMachine(world, mounts = {}) {
  const path = (...parts) => join(world.root, "far", ...parts);
  for (const folder of ["tmp", "srv/code", "srv/bin"]) mkdirSync(path(folder), { recursive: true });
  symlinkSync(`/opt/${PI_PACKAGE}/dist/bundle/cli.js`, path("srv/bin/pi"));
  const provider = { baseUrl: `${world.model.url}/v1`, api: "openai-completions", apiKey: "dummy-far" };
  world.write(path("srv/pi/models.json"), {
    providers: { mock: { ...provider, models: [{ id: "main" }, { id: "only-there" }] } },
  });
  world.write(path("srv/pi/settings.json"), { defaultProvider: "mock", defaultModel: "only-there" });
  const system = ["/usr", "/bin", "/lib", "/lib64", "/etc"].filter(existsSync);
  const launcher = await startSshd(world, [
    "bwrap",
    ...system.flatMap((folder) => ["--ro-bind", folder, folder]),
    ...["--proc /proc --dev /dev --bind", path("tmp"), "/tmp --bind", path("srv"), "/srv"],
    ...[PI_PACKAGE, "node_modules/jiti"].flatMap((name) => ["--ro-bind", join(ROOT, name), `/opt/${name}`]),
    ...["--ro-bind", process.execPath, "/opt/bin/node"],
    ...Object.entries(mounts).flatMap(([here, there]) => ["--bind", here, there]),
    "env -u TMPDIR NODE_COMPILE_CACHE=/srv/cache PI_CODING_AGENT_DIR=/srv/pi PATH=/srv/bin:/opt/bin:/usr/bin:/bin",
  ]);
  return {
    path,
    settings: { launcher, folders: { [world.cwd]: "/srv/code", ...mounts } },
    leftovers: () => [...world.children(), ...readdirSync(path("tmp"))],
  };
}

const bash = (command) => call("bash", { command });

test("a far pi inherits the conversation, asks, is steered, is stopped without a trace, and goes on from its history", async ({
  world,
  model,
}) => {
  const far = await farMachine(world);
  world.settings({ backends: { pi: far.settings } });
  world.env.OUR_SECRET = "stays here";
  world.agent("editor", "", "It's $(literal) \\n %s");
  const guard = world.write("guard.ts", "export default () => {};");
  const task = `first'; ${"é\u2028".repeat(50_000)}.`;
  const steered = gate();
  model
    .on(
      "first'",
      bash(`pwd; ls ${ROOT} ${world.cwd}; echo "[$OUR_SECRET]"`),
      call("ask_parent", { question: "Which?" }),
    )
    .on("first'", steered.reply(bash("true")))
    .on("turn left", "Went left.");
  const pi = world.pi(["-e", guard]);
  await pi.prompt("The password is swordfish.");

  const asking = await pi.subagent({ agent: "editor", task, context: "full" });
  expect(asking.text).toContain("Which?");
  await pi.job("message", asking.id, "The blue one.");
  await until(() => model.children().length === 3);
  await pi.job("message", asking.id, "turn left");
  steered.open();
  await until(async () => (await pi.notices()).length === 1);
  await pi.idle();
  const [record] = world.records();
  expect(JSON.stringify(await pi.notices())).toContain("Went left.");
  expect(record.notes).toContain(`It runs behind a launcher, and so without this pi's -e ${guard}.`);
  const { system, all, results } = model.children().at(-1);
  expect([system.includes("It's $(literal) \\n %s"), all.includes(task), all.includes("swordfish")]).toEqual([
    true,
    true,
    true,
  ]);
  expect(results[0]).toMatch(/^\/srv\/code\n/);
  expect([results[0].match(/No such file/g).length, results[0].includes("[]"), results[1]]).toEqual([
    2,
    true,
    "The blue one.",
  ]);
  expect(far.leftovers()).toEqual([]);

  model.on("linger", bash(`setsid sh -c "trap '' TERM; touch up; sleep 600" & sleep 600`));
  await pi.job("message", asking.id, "linger");
  await until(() => world.exists(far.path("srv/code/up")));
  const lingering = world.records()[1];
  await pi.job("stop", lingering.id);
  expect(far.leftovers()).toEqual([]);

  // The history is kept here, so the job can also go on where there is no launcher.
  world.settings({});
  model.on("come home", bash("pwd"), "Home.");
  await pi.job("message", lingering.id, "come home");
  await until(() => model.children("come home").length === 2);
  const home = model.children("come home")[1];
  expect(home.users.map((text) => text.slice(-9))).toEqual([
    task.slice(-9),
    "turn left",
    expect.stringContaining("linger"),
    "come home",
  ]);
  expect([home.all.includes("Went left."), home.results.at(-1).trim()]).toEqual([true, world.cwd]);
});

test("an account's far pi holds to tool limits and read-only, has its own models, and is refused the sandbox", async ({
  world,
  model,
}) => {
  const far = await farMachine(world);
  world.settings({
    backends: { pi: { accounts: [{ name: "here" }, { name: "box", explicitOnly: true, ...far.settings }] } },
  });
  world.write(far.path("srv/code/notes"), "far notes");
  world.write(far.path("srv/pi/extensions/theirs.ts"), "export default (_pi: unknown) => {};");
  world.agent("reader", "account: box\npermission: read-only\ndisallowedTools: grep");
  world.agent("confined", "account: box\nsandbox: true");
  world.agent("local", "permission: read-only");
  model.on("look", call("write", { path: "made", content: "x" }), call("read", { path: "notes" }), "Seen.");
  const pi = world.pi();

  const { jobs, text } = await pi.subagent({ agent: "reader", task: "look", model: "only-there" });
  expect(jobs[0], text).toMatchObject({ status: "success", text: "Seen.", model: "mock/only-there" });
  const { tools, results } = model.children("look").at(-1);
  expect(tools.toSorted()).toEqual(["ask_parent", "find", "ls", "message_parent", "read"]);
  expect([results[1], world.exists(far.path("srv/code/made"))]).toEqual(["far notes", false]);
  expect(readdirSync(far.path("tmp/jiti"))).toEqual([expect.stringContaining("theirs")]);

  await pi.subagent({ agent: "local", task: "stay" });
  expect(model.children("stay")[0].tools).toContain("bash");
  expect((await pi.subagent({ agent: "confined", task: "x" })).text).toContain("where the sandbox does not reach");
  expect((await pi.subagent({ agent: "reader", task: "x", cwd: world.home })).text).toContain(
    "none of the launcher's folders",
  );
  expect((await pi.subagent({ agent: "reader", task: "x", model: "other" })).text).toContain(
    "Some that it has: mock/main, mock/only-there.",
  );
});

test("from a shell, a far pi works in a mounted worktree and is checked there, and neither a lost connection nor a killed parent leaves anything", async ({
  world,
  model,
}) => {
  const worktrees = join(world.agentDir, "deputy/worktrees");
  mkdirSync(worktrees, { recursive: true });
  const far = await farMachine(world, { [worktrees]: "/srv/worktrees" });
  world.settings({ backends: { pi: far.settings } });
  world.git("init", "-q");
  world.git("commit", "-q", "--allow-empty", "-m", "Start");
  world.agent("editor", "isolation: worktree\ncheck: pwd > checked");
  const write = (path) => call("write", { path, content: "new" });
  model
    .on("edit", write("/srv/code/escaped"), write("made"), "Made.")
    .on("stall", bash("echo halfway"), never)
    .on("go on", never);

  const { stdout } = await world.deputy(["run", "--agent", "editor", "--prompt", "edit"]);
  expect(JSON.parse(stdout), stdout).toMatchObject({ result: "Made.", model: "mock/only-there" });
  expect(model.children().at(-1).results[0]).toContain("must not change");
  const { branch } = world.records()[0].worktree;
  expect(world.git("show", `${branch}:made`)).toBe("new");
  expect(world.git("show", `${branch}:checked`)).toMatch(/^\/srv\/worktrees\//);

  world.agent("plain");
  const cutOff = world.deputy(["run", "--agent", "plain", "--prompt", "stall"]);
  await until(() => model.children("stall").length === 2);
  // The child's connection is opened before the guard's.
  const connections = world.read(`/proc/${cutOff.pid}/task/${cutOff.pid}/children`).split(" ");
  process.kill(Number(connections[0]), "SIGKILL");
  const { id, error } = JSON.parse((await cutOff).stdout);
  expect([error, far.leftovers()]).toEqual([expect.stringContaining("before it finished"), []]);

  const run = world.deputy(["run", "--resume", id, "--prompt", "go on"]);
  await until(() => model.children("go on").length === 1);
  expect(model.children("go on")[0].results).toEqual(["halfway\n"]);
  expect(far.leftovers()).not.toEqual([]);
  run.kill("SIGKILL");
  await until(() => far.leftovers().length === 0);
});
