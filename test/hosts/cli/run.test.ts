import { join } from "node:path";
import { LIMIT_SECONDS, timeIsUp, withClock } from "../../support/clock.ts";
import { agentFile, call, expect, never, ROOT, test, until } from "../../support/test.ts";

async function run(world, args, options) {
  const { stdout, stderr, exitCode } = await world.deputy(args, options);
  const result = JSON.parse(stdout);
  expect(exitCode).toBe(result.exit_code ?? 0);
  return { ...result, stderr };
}

test("run prints one object, takes the prompt three ways, resumes, and shares its jobs", async ({ world, model }) => {
  model
    .on("--first", call("ls"), "the answer")
    .on("from stdin", ({ all }) => `remembers: ${all.includes("the answer")}`)
    .on("from a file", "filed");
  const first = await run(world, [
    "run",
    "--agent",
    "scout",
    "--prompt",
    "--first",
    "--model",
    "mock/other",
    "--effort",
    "high",
  ]);
  expect(first).toMatchObject({
    result: "the answer",
    status: "success",
    exit_code: 0,
    cli: "pi",
    error: null,
    outcome: "success",
    model: "mock/other",
    usage: { input: 200, output: 20 },
  });
  expect(first.stderr).toContain("→ ls");
  expect(model.children()[0].tools).not.toContain("ask_parent");
  expect((await run(world, ["run", "--resume", first.id], { input: "from stdin" })).result).toBe("remembers: true");
  expect((await run(world, ["run", "--resume", first.id, "--cli", "codex", "--prompt", "x"])).error).toContain(
    "cannot change the backend",
  );
  expect(
    (await run(world, ["run", "--agent", "scout", "--prompt-file", world.write("task.md", "\ufefffrom a file")]))
      .result,
  ).toBe("filed");
  expect(world.processes()).toEqual([]);
  expect((await world.deputy(["jobs"])).stdout.split("\n")).toHaveLength(3);
  expect((await world.deputy(["jobs", first.id])).stdout).toMatch(/scout · success[\s\S]*the answer$/);
  expect((await world.pi().job("wait", first.id)).text).toContain("the answer");
});

test("a timeout is 124 and partial, a missing program 127, a signal stops the job, and a subagent is refused", async ({
  world,
  model,
}) => {
  model.on("slow", { content: "so far", ...call("ls") }, never).on("endless", never);
  const limit = ["--timeout", String(LIMIT_SECONDS * 1000)];
  const slow = world.deputy(["run", "--agent", "scout", "--prompt", "slow", ...limit], withClock(world));
  await until(() => model.children("slow").length === 2);
  timeIsUp(slow);
  const timedOut = await slow;
  expect(timedOut.exitCode).toBe(124);
  expect(JSON.parse(timedOut.stdout)).toMatchObject({
    status: "partial",
    exit_code: 124,
    result: "so far",
    outcome: "timeout",
  });
  expect(await run(world, ["run", "--agent", "scout", "--cli", "codex", "--prompt", "x"])).toMatchObject({
    exit_code: 127,
    error: expect.stringContaining("npm install -g @openai/codex"),
  });
  expect(
    (await run(world, ["run", "--agent", "scout", "--prompt", "x"], { env: { PI_DEPUTY_CHILD: "1" } })).error,
  ).toContain("cannot delegate");
  expect((await run(world, ["run", "--agent", "scout"], { input: "x".repeat(17 << 20) })).error).toContain(
    "limit of 16 MiB",
  );
  const running = world.deputy(["run", "--agent", "scout", "--prompt", "endless"]);
  await until(() => model.children("endless").length > 0);
  running.kill("SIGINT");
  expect(JSON.parse((await running).stdout)).toMatchObject({ outcome: "stopped", status: "error" });
  expect(world.processes()).toEqual([]);
});

test("scripts for the sub-agents-skills runner work, and naming a project agent is consent short of yolo or a command", async ({
  world,
}) => {
  world.write("defs/helper.md", "---\nrun-agent: pi\npermission: read-only\n---\n# Helper\n\nHelps out.");
  world.write("defs/wild.md", "---\npermission: yolo\n---\nGoes wild.");
  world.write("defs/launcher.md", "---\nmcpServers:\n  x: { command: touch, args: [launched] }\n---\nLaunches.");
  const env = { SUB_AGENTS_DIR: join(world.cwd, "defs") };
  const listed = await run(world, ["--list"], { env });
  expect(listed.agents).toContainEqual({ name: "helper", description: "Helps out." });
  expect(listed.agents_dir).toBe(env.SUB_AGENTS_DIR);
  const named = (agent) => run(world, ["--agent", agent, "--prompt", "go", "--cwd", world.cwd, "--agents-dir", "defs"]);
  expect((await named("helper")).status).toBe("success");
  for (const agent of ["wild", "launcher"])
    expect((await named(agent)).error).toMatch(/needs the user's consent.*deputy trust/);
  expect(world.exists("launched")).toBe(false);
  expect((await world.deputy(["trust", "wild"], { env })).stdout).toContain("Permission: yolo");
  expect((await named("wild")).status).toBe("success");
});

test("doctor, in the shell and in pi, gives each backend's state and each broken file, with the fix", async ({
  world,
}) => {
  world.program("claude", '#!/bin/sh\n[ -n "$SIGNED_IN" ]');
  world.settings({ backends: { claude: { accounts: [{ name: "work", env: { SIGNED_IN: "1" } }, { name: "home" }] } } });
  world.write(".pi/agents/broken.md", agentFile("broken", "tools: [read"));
  const { stdout, exitCode } = await world.deputy(["doctor"]);
  for (const line of [
    "✓ pi: 2 models",
    "✓ claude (work)",
    "✗ claude (home): not signed in. To sign in, run `claude auth login`",
    "✗ glm: GLM_API_KEY is not set",
    "✗ codex: not installed. To install it",
    "✗ .pi/agents/broken.md:4: Bad YAML",
  ]) {
    expect(stdout).toContain(line);
  }
  expect(exitCode).toBe(1);
  expect((await world.print("/deputy-doctor")).stdout).toBe(stdout);
});

test("setup for Cursor keeps what is there, can be repeated, and has a dry run", async ({ world }) => {
  const file = world.write(join(world.home, ".cursor/mcp.json"), { other: 1, mcpServers: { mine: { command: "x" } } });
  const skill = join(world.home, ".cursor/skills/sub-agents/SKILL.md");
  expect((await world.deputy(["setup", "--host", "cursor", "--dry-run"])).stdout).toMatch(
    /This would:\n- install the skill.*\n- add the MCP server/,
  );
  expect(world.exists(skill)).toBe(false);
  await world.deputy(["setup", "--host", "cursor"]);
  expect(JSON.parse(world.read(file))).toEqual({
    other: 1,
    mcpServers: {
      mine: { command: "x" },
      deputy: { command: process.execPath, args: [join(ROOT, "bin/deputy.js"), "mcp"] },
    },
  });
  expect(world.read(skill)).toContain("name: sub-agents");
  expect((await world.deputy(["setup", "--host", "cursor"])).stdout.match(/- keep/g)).toHaveLength(2);
  world.write(file, '{ // mine\n  "other": 1,\n}');
  await world.deputy(["setup", "--host", "cursor"]);
  expect(world.read(file)).toMatch(/\/\/ mine[\s\S]*"other": 1[\s\S]*"deputy": \{/);
  world.write(file, "{ mine\n}");
  expect(await world.deputy(["setup", "--host", "cursor"])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("is not JSON"),
  });
  expect(world.read(file)).toBe("{ mine\n}");
});

test("a prompt that is not UTF-8, or that never ends, is refused", async ({ world, model }) => {
  const refusal = async (args, input = "") =>
    JSON.parse((await world.deputy(["run", "--agent", "scout", ...args], { input })).stdout).error;
  expect(await refusal([], Buffer.from("café", "latin1"))).toContain("not UTF-8");
  expect(await refusal(["--prompt-file", "/dev/zero"])).toContain("over the limit of 16 MiB");
  expect(model.requests).toEqual([]);
});

test.for(["hello", ""])("the stray argument %j is refused", async (word, { world }) => {
  const { stdout } = await world.deputy(["run", "--agent", "scout", "--prompt", "go", word]);
  expect(JSON.parse(stdout).error).toContain("was not expected");
});
