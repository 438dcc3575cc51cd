import { join } from "node:path";
import { call, expect, test } from "../support/test.ts";
import { namespacedCall, recordingProxy } from "./proxy.ts";
import { codexConfig, install } from "./support.ts";

const NOTE = { action: "append", text: "- learnt today" };
const INDEX = ".claude/agent-memory/keeper/MEMORY.md";

test.for([
  ["claude", call("mcp__parent__agent_memory", NOTE)],
  ["codex", namespacedCall("mcp__parent", "agent_memory", NOTE)],
  ["opencode v1", call("parent_agent_memory", NOTE)],
])("a read-only agent on %s is given its index, and adds to it", async ([name, save], { world, model }) => {
  const choice = install(world, name);
  if (name === "codex")
    world.write(join(world.home, ".codex/config.toml"), codexConfig((await recordingProxy(model)).url));
  world.agent("keeper", `permission: read-only\nmemory: project\nmodel: ${choice}`);
  world.write(INDEX, "- known before");
  model.on("- known before", save, "done");
  const { stdout } = await world.deputy(["run", "--agent", "keeper", "--prompt", "learn"]);
  expect(world.read(INDEX), stdout).toBe("- known before\n- learnt today\n");
});

test("Claude Code itself finds its agents' notes in the same folders", async ({ world, model }) => {
  install(world, "claude");
  for (const [scope, folder] of [
    ["user", join(world.home, ".claude/agent-memory")],
    ["project", ".claude/agent-memory"],
    ["local", ".claude/agent-memory-local"],
  ]) {
    world.write(join(folder, "the-keeper-v2/MEMORY.md"), `- a ${scope} note`);
    const agents = JSON.stringify({ "the keeper.v2": { description: "Keeps.", prompt: "Keep.", memory: scope } });
    const args = ["--agents", agents, "--agent", "the keeper.v2", "--print", `as ${scope}`];
    model.on(`as ${scope}`, ({ all }) => String(all.includes(`- a ${scope} note`)));
    expect((await world.spawn(join(world.bin, "claude"), args, { stdin: "ignore" })).stdout, scope).toBe("true");
  }
});
