import { call } from "../support/model.ts";
import { buildHistory, bytesOf, projectWithInstructions, sharedPrefix } from "../support/request-size.ts";
import { createWorld } from "../support/world.ts";

const HISTORY_BYTES = 40_000;
const TASKS = [
  "Count the sheep in the north field, and report how many there are.",
  "List the gates that were left open, and say which field each leads to.",
];

const asTasks = (agent, options) => call("subagent", { tasks: TASKS.map((task) => ({ agent, task })), ...options });

/** How each contender is asked for two siblings. It gives nothing for a feature that the contender lacks. */
const SIBLING_CALLS = {
  "pi-deputy": ({ agent, history, worktree, sandbox }) =>
    asTasks(agent, { context: history && "full", isolation: worktree && "worktree", sandbox }),
  "pi's example": ({ agent, history, worktree, sandbox }) => !history && !worktree && !sandbox && asTasks(agent),
  "pi-subagents": ({ agent, history, worktree, sandbox }) =>
    !sandbox &&
    call("subagent", {
      workflow: "parallel",
      args: { tasks: TASKS.map((task) => ({ agent, task })) },
      async: false,
      worktree,
      options: { context: history ? "fork" : "fresh" },
    }),
  "@tintinweb/pi-subagents": ({ agent, history, worktree, sandbox }) => {
    const shared = { subagent_type: agent, description: "Count", run_in_background: false, inherit_context: history };
    const calls = TASKS.map((prompt) => call("Agent", { ...shared, prompt, isolation: worktree && "worktree" }));
    return !sandbox && { toolCalls: calls.flatMap(({ toolCalls }) => toolCalls) };
  },
};

const SHARES = [
  ["no history", {}],
  ["no history, in worktrees", { worktree: true }],
  ["with history", { history: true }],
  ["with history, in worktrees", { history: true, worktree: true }],
  ["with history, in readers' sandboxes", { history: true, sandbox: true, agent: "reader" }],
  ["with history, in writers' sandboxes", { history: true, sandbox: true, agent: "writer" }],
  [
    "with history, in worktrees and readers' sandboxes",
    { history: true, worktree: true, sandbox: true, agent: "reader" },
  ],
  [
    "with history, in worktrees and writers' sandboxes",
    { history: true, worktree: true, sandbox: true, agent: "writer" },
  ],
];

/** The first request of each child that `reply` starts, in a new conversation. */
async function firstRequests({ model }, pi, reply) {
  const before = model.requests.length;
  model.on("PARENT", reply);
  await pi.prompt("PARENT: delegate");
  const requests = model.requests.slice(before + 1);
  // A child that inherits the conversation also sees its sibling's task, but its own comes last.
  const taskOf = ({ body, last }) =>
    body.messages.at(-1).role === "user" && TASKS.toSorted((a, b) => last.lastIndexOf(b) - last.lastIndexOf(a))[0];
  const children = TASKS.map((task) =>
    requests.find((request) => taskOf(request) === task && request.last.includes(task)),
  );
  if (children.includes(undefined))
    throw new Error(`Expected two children, but the parent got: ${requests.at(-1)?.last}`);
  return children;
}

async function measureContender({ name, packages }, note) {
  const callFor = SIBLING_CALLS[name.replace(/@[\d.]+$/, "")];
  const world = await createWorld({ packages });
  try {
    world.agent("counter", "tools: read, ls");
    world.agent("reader", "tools: read, ls, bash\npermission: read-only");
    world.agent("writer", "tools: read, ls, bash, edit, write");
    const pi = world.pi(["--approve"]);
    const siblings = async (reply, history) => {
      await pi.send("new_session");
      if (history) await buildHistory(world, pi, HISTORY_BYTES);
      return firstRequests(world, pi, reply);
    };

    const [counter] = await siblings(callFor({ agent: "counter" }));
    note("Bytes in a child's first request", String(bytesOf(counter)));
    if (name === "pi-deputy") {
      const [scout] = await siblings(callFor({ agent: "scout" }));
      const shell = JSON.stringify(scout.body.tools.find((tool) => tool.function.name === "bash")).length;
      note("Bytes in scout's first request", `${bytesOf(scout) - shell}, and ${shell} for its shell`);
    }
    projectWithInstructions(world);
    for (const [title, options] of SHARES) {
      const reply = callFor({ agent: "counter", ...options });
      if (!reply) continue;
      const requests = await siblings(reply, options.history);
      const size = Math.max(...requests.map(bytesOf));
      note(`Prefix shared by siblings, ${title}`, `${(sharedPrefix(requests) * 100).toFixed(1)}% of ${size}`);
    }
  } finally {
    await world.dispose();
  }
}

/** What children's first requests cost. A contender that lacks a feature has no cell in its row. */
export async function measureTokens({ table, contenders }) {
  for (const contender of contenders)
    await measureContender(contender, (title, cell) => table.set(title, cell, contender.name));
}
