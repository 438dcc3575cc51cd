import { join } from "node:path";
import { execa } from "execa";
import { agentFile, createWorld, ROOT } from "../support/world.ts";
import { OUR_COLUMN } from "./table.ts";
import { CHILD_TASK } from "./timed-model.ts";

const PEERS = ["pi-subagents@0.88.1", "@tintinweb/pi-subagents@0.19.0"];
const item = { agent: "counter", task: `${CHILD_TASK} in the north field, and report how many there are.` };
const items = (count) => Array(count).fill(item);
const usualCalls = {
  single: [["subagent", item]],
  chain: [["subagent", { chain: items(3) }]],
  parallel: [["subagent", { tasks: items(4) }]],
};
const agentCall = [
  "Agent",
  { subagent_type: "counter", description: "Count", prompt: item.task, run_in_background: false },
];

export const OURS = { name: OUR_COLUMN, packages: [ROOT], calls: usualCalls };

export async function installPeers(folder) {
  await execa("npm", ["install", "--prefix", folder, "--ignore-scripts", "--legacy-peer-deps", ...PEERS]);
  return [
    {
      name: "pi's example",
      packages: [join(ROOT, "node_modules/@earendil-works/pi-coding-agent/examples/extensions/subagent/index.ts")],
      calls: usualCalls,
    },
    {
      name: PEERS[0],
      packages: [join(folder, "node_modules/pi-subagents")],
      calls: { single: [["subagent", { ...item, async: false }]] },
    },
    {
      name: PEERS[1],
      packages: [join(folder, "node_modules/@tintinweb/pi-subagents")],
      calls: { single: [agentCall], parallel: Array(4).fill(agentCall) },
    },
  ];
}

/** Gives `use` a function that makes a contender's world, and disposes of all such worlds afterwards. */
export async function withWorlds(model, use) {
  const worlds = [];
  try {
    await use(async (contender, options) => {
      worlds.push(await worldFor(contender, model, options));
      return worlds.at(-1);
    });
  } finally {
    for (const world of worlds) await world.dispose();
  }
}

async function worldFor({ packages }, model, { cold = false, hasAgent = true } = {}) {
  const world = await createWorld({ packages, cold });
  world.write(join(world.agentDir, "models.json"), {
    providers: {
      mock: {
        baseUrl: `${model.url}/v1`,
        api: "openai-completions",
        apiKey: "dummy",
        models: [{ id: "main", contextWindow: 10_000_000 }],
      },
    },
  });
  if (hasAgent) world.write(join(world.agentDir, "agents/counter.md"), agentFile("counter", "tools: read, ls"));
  return world;
}

/** From the parent model finishing its call to its next request, less the child model's own time. */
export async function overhead(
  pi,
  model,
  calls,
  { writeMs = 1500, childMs = 1200, sequential = false, answer = undefined, jobs = 1 } = {},
) {
  model.plan = { calls, writeMs, childMs, answer };
  const marks = { children: [] };
  model.marks = marks;
  await pi.prompt("PARENT: delegate");
  const answers = marks.results?.split("Forty-two").length - 1;
  if (marks.children.length !== jobs || !(answers >= 1))
    throw new Error(`Expected ${jobs} answers, but the parent got: ${marks.results?.slice(0, 600)}`);
  const modelTime = sequential
    ? marks.children.reduce((sum, time) => sum + time)
    : answer
      ? childMs
      : Math.min(...marks.children);
  return marks.resumed - marks.called - modelTime;
}
