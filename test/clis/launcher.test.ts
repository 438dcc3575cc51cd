import { join } from "node:path";
import { expect, test, until } from "../support/test.ts";
import { startSshd } from "./sshd.ts";
import { CLIS, install } from "./support.ts";

/** Other tests have theirs in /tmp too, so a world's own are found in its processes' arguments. */
const scratchFolders = (world) =>
  world.processes().flatMap(({ command }) => command.match(/\/tmp\/deputy-[\w-]+/g) ?? []);

test("through ssh: the folder is mapped, text and keys arrive intact and in no argv, and a stop leaves nothing", async ({
  world,
  model,
}) => {
  const choice = install(world, "glm");
  delete world.env.GLM_API_KEY;
  const far = join(world.root, "far side's $HOME");
  for (const folder of [far, world.cwd]) world.write(join(folder, "sub/marker"), "");
  const launcher = await startSshd(world);

  world.settings({
    spareSeconds: 0,
    backends: {
      glm: {
        launcher,
        folders: { [world.cwd]: far },
        baseUrl: model.url,
        env: { GLM_API_KEY: "dummy-glm-vendor-key" },
      },
    },
  });
  const instructions = 'It\'s `touch expanded` and $(touch expanded)\n"quoted" \\n %s';
  const task = `go'; touch expanded; echo ${"é".repeat(50_000)}`;
  world.agent("editor", "", instructions);
  const scratch = new Set();
  const noteScratch = (reply) => () => {
    for (const folder of scratchFolders(world).filter(world.exists)) scratch.add(folder);
    return reply;
  };
  model.on("go'", noteScratch(CLIS.glm.shell("pwd > where")), "Done over there.");
  const pi = world.pi();
  const result = await pi.subagent({ agent: "editor", task, model: choice, cwd: "sub" });
  expect(result.jobs[0], result.text).toMatchObject({ status: "success", text: "Done over there." });
  expect([
    world.read(join(far, "sub/where")).trim(),
    world.exists("sub/where"),
    world.exists(join(far, "sub/expanded")),
  ]).toEqual([join(far, "sub"), false, false]);
  expect([model.children()[0].system.includes(instructions), model.children()[0].all.includes(task)]).toEqual([
    true,
    true,
  ]);
  expect((await pi.subagent({ agent: "editor", task: "x", model: choice, cwd: world.home })).text).toContain(
    "in none of the launcher's folders",
  );

  world.write(join(far, "linger.sh"), `setsid sh -c "trap '' TERM; touch up; sleep 600" &\nsleep 600`);
  model.on("linger", noteScratch(CLIS.glm.shell("sh linger.sh")));
  const { id } = await pi.subagent({ agent: "editor", task: "linger", model: choice, background: true });
  await until(() => world.exists(join(far, "up")));
  expect(world.processes().filter(({ command }) => command.includes("vendor-key"))).toEqual([]);
  await pi.job("stop", id);
  expect(world.children()).toEqual([]);
  expect([scratch.size, [...scratch].filter(world.exists)]).toEqual([2, []]);
});

test("a launcher that uses no shell works the same, and a program missing on the far side is 127", async ({
  world,
  model,
}) => {
  const choice = install(world, "codex");
  world.settings({ backends: { codex: { launcher: ["env", "--"] }, grok: { launcher: ["env", "--"] } } });
  world.agent("editor", "", `It's "quoted" $HOME`);
  const run = async (model) =>
    JSON.parse((await world.deputy(["run", "--agent", "editor", "--model", model, "--prompt", "go"])).stdout);
  expect((await run(choice)).result).toBe("ok");
  expect(model.children()[0].all).toContain(`It's "quoted" $HOME`);
  expect(await run("grok")).toMatchObject({
    exit_code: 127,
    next: expect.stringContaining("npm install -g @xai-official/grok"),
  });
});
