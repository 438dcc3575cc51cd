import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { connectMcp } from "../support/mcp-client.ts";
import { call, expect, test } from "../support/test.ts";
import { install } from "./support.ts";

const USERS_TIMEOUT_MS = 1000;

function withOpenCodeConfig(world, more) {
  world.env.OPENCODE_CONFIG_CONTENT = JSON.stringify({ ...JSON.parse(world.env.OPENCODE_CONFIG_CONTENT), ...more });
}

/* Each user has set a short limit on MCP calls. That a limit did not fire can be shown only by outlasting it. */
const IMPATIENT_USERS = {
  claude: {
    tool: "mcp__parent__ask_parent",
    // Claude Code may look for idle calls as seldom as every 30 seconds.
    outlastMs: 35_000,
    arrange(world) {
      const env = { CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT: `${USERS_TIMEOUT_MS}`, MCP_TOOL_TIMEOUT: `${USERS_TIMEOUT_MS}` };
      Object.assign(world.env, env);
      world.write(join(world.home, ".claude/settings.json"), { env });
    },
  },
  "opencode v1": {
    tool: "parent_ask_parent",
    arrange: (world) => withOpenCodeConfig(world, { experimental: { mcp_timeout: USERS_TIMEOUT_MS } }),
  },
  "opencode v2": {
    tool: "parent_ask_parent",
    arrange: (world) => withOpenCodeConfig(world, { mcp: { timeout: { execution: USERS_TIMEOUT_MS } } }),
  },
};

test.for(Object.keys(IMPATIENT_USERS))(
  "%s waits for its parent past the user's own limit",
  async (name, { world, model }) => {
    const { tool, arrange, outlastMs = 3 * USERS_TIMEOUT_MS } = IMPATIENT_USERS[name];
    const choice = install(world, name);
    arrange(world);
    let hasAsked = false;
    model.otherwise = ({ tools, results }) => {
      if (hasAsked) return results.at(-1);
      hasAsked = tools.includes(tool);
      // OpenCode 2 connects to MCP servers only after its first request.
      return hasAsked ? call(tool, { question: "Which?" }) : call("glob", { pattern: `*${results.length}` });
    };
    const { use, run, wait } = await connectMcp(world);
    const asking = await run({ prompt: "consult", model: choice });
    expect(asking, JSON.stringify(asking)).toMatchObject({ question: "Which?" });
    await delay(outlastMs);
    await use("subagent_message", { id: asking.id, message: "the blue one" });
    expect((await wait(asking.id)).result).toContain("the blue one");
  },
);
