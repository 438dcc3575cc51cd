import { join } from "node:path";
import { agentFile, expect, test } from "../../support/test.ts";

const json = async (world, args, options) => JSON.parse((await world.deputy(args, options)).stdout);

test("without `run`, the named folder comes first, is relative to the process, and is all that is listed", async ({
  world,
  model,
}) => {
  world.write("defs/twin.md", "From the named folder.");
  world.write("sub/defs/twin.md", "From below --cwd.");
  world.write("sub/.pi/agents/twin.md", agentFile("twin", "", "From pi's folder."));
  const env = { SUB_AGENTS_DIR: "defs" };
  const args = ["--agent", "twin", "--prompt", "go", "--cwd", "sub"];
  await world.deputy(args, { env });
  await world.deputy(["run", ...args], { env });
  expect(model.children().map(({ system }) => /From [^.]+\./.exec(system)[0])).toEqual([
    "From the named folder.",
    "From pi's folder.",
  ]);

  const listed = {
    agents: [{ name: "twin", description: "From the named folder." }],
    agents_dir: join(world.cwd, "defs"),
  };
  expect((await world.deputy(["--list", "--agents-dir", "defs"])).stdout).toBe(JSON.stringify(listed));
  expect(await json(world, ["--list", "--cwd", "sub"], { env })).toEqual(listed);
  expect((await json(world, ["--list"])).agents).toEqual([]);
  expect((await json(world, ["run", "--list", "--agents-dir", "defs"])).agents.map(({ name }) => name)).toContain(
    "scout",
  );
});

test("without `run`, a CLI gets the file's model and effort as written, and its exit code is reported", async ({
  world,
}) => {
  world.program("codex", `#!/bin/sh\necho "$@" > ${world.cwd}/args\ncat > /dev/null\nexit 3`);
  world.write(".agents/a.md", "---\nrun-agent: claude\nmodel: my-model\neffort: ultra\n---\nDoes a.");
  const args = ["--agent", "a", "--cli", "codex", "--prompt", "go"];
  const script = await world.deputy(args);
  expect(world.read("args")).toContain("my-model");
  expect(world.read("args")).toMatch(/model_reasoning_effort="?ultra/);
  expect(script.stdout).not.toMatch(/\n|is ignored/);

  const own = await world.deputy(["run", ...args]);
  expect(world.read("args")).not.toMatch(/my-model|ultra/);
  expect(own.stdout).toMatch(/^\{\n.*my-model, is for another backend.*is ignored/s);
  expect([own.exitCode, JSON.parse(own.stdout).exit_code]).toEqual([1, 1]);
  expect([script.exitCode, JSON.parse(script.stdout).exit_code]).toEqual([1, 3]);
});
