import { readFileSync } from "node:fs";
import { join } from "node:path";
import { sync } from "../../extensions/subagent/agents/export/sync.ts";
import { TARGETS } from "../../extensions/subagent/agents/export/targets.ts";
import { connectMcp } from "../support/mcp-client.ts";
import { agentFile, expect, test } from "../support/test.ts";

test("the relays that the first release wrote name tools that exist, and sync rewrites them", async ({ world }) => {
  world.write("agents-src/remote.md", agentFile("remote", "run-agent: pi"));
  const paths = Object.entries(TARGETS).map(([name, { folder, extension }]) =>
    world.write(
      `${folder}/remote.${extension}`,
      readFileSync(join(import.meta.dirname, `released-relays/${name}.${extension}`)),
    ),
  );
  const toolsNamed = () => [...new Set(paths.flatMap((path) => world.read(path).match(/subagent_\w+/g)))];
  const served = (await (await connectMcp(world)).client.listTools()).tools.map(({ name }) => name);
  expect(toolsNamed()).toContain("subagent_wait");
  expect(served).toEqual(expect.arrayContaining(toolsNamed()));

  const { files } = sync({ root: world.cwd, targets: [], check: false, force: false, backendOf: () => "pi" });
  expect(files.map(({ state }) => state)).toEqual(paths.map(() => "written"));
  expect(toolsNamed()).toContain("subagent_follow");
  expect(served).toEqual(expect.arrayContaining(toolsNamed()));
});
