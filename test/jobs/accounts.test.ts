import { join } from "node:path";
import { connectMcp } from "../support/mcp-client.ts";
import { call, expect, failWith, gate, test, until } from "../support/test.ts";

const LIMIT = failWith(429, "You have hit your usage limit");

/** Accounts of the pi backend, told apart by a variable that an extension puts into the system prompt. */
function accounts(world, ...list) {
  world.write(
    join(world.agentDir, "extensions/who.ts"),
    'export default (pi) => pi.on("before_agent_start", (event) => { event.systemPromptOptions.sections.who = "account=" + process.env.WHO; });',
  );
  world.settings({
    backends: { pi: { accounts: list.map((account) => ({ ...account, env: { WHO: account.name } })) } },
  });
  return () => world.model.children().map(({ system }) => /account=(\w+)/.exec(system)[1]);
}

test("a usage limit cools the account for every window and moves the job on, until none is left", async ({
  world,
  model,
}) => {
  const used = accounts(world, { name: "a" }, { name: "b" }, { name: "reserve", explicitOnly: true });
  model
    .on("moves", { content: "Found the cause.", ...call("ls") }, LIMIT, "finished")
    .on("exhausts", LIMIT)
    .on("pinned", LIMIT);
  const moved = await world.pi().subagent({ agent: "scout", task: "moves" });
  expect(moved.jobs[0]).toMatchObject({ status: "success", text: "finished" });
  expect(model.children().at(-1).last).toMatch(/^moves\n\nAn earlier attempt[\s\S]*Found the cause/);
  const other = world.pi();
  expect((await other.subagent({ agent: "scout", task: "exhausts" })).text).toMatch(
    /no_account[\s\S]*a is at its usage limit until/,
  );
  world.agent("pinned", "account: reserve");
  expect((await other.subagent({ agent: "pinned", task: "pinned" })).statuses).toEqual(["usage_limit"]);
  expect(used()).toEqual(["a", "a", "b", "b", "reserve"]);
});

test("a spend cap stops the job with no retry, and then refuses the next", async ({ world, model }) => {
  const used = accounts(world, { name: "capped", spendCap: { usd: 0.003, hours: 1 } }, { name: "free" });
  model.on("spends", call("ls"), call("ls"), gate().reply("too late"));
  const { run } = await connectMcp(world);
  expect(await run({ prompt: "spends" })).toMatchObject({
    outcome: "budget",
    account: "capped",
    error: expect.stringContaining("0.004 of its 0.003 usd"),
  });
  expect(new Set(used())).toEqual(new Set(["capped"]));
  expect((await run({ prompt: "again", account: "capped" })).outcome).toBe("budget");
  expect(model.children("again")).toEqual([]);
  expect((await run({ prompt: "x", account: "nobody" })).refusal).toContain("it has: capped, free");
  world.write(join(world.agentDir, "deputy/accounts/pi.json"), "{");
  expect((await run({ prompt: "x" })).error).toContain("is damaged");
});

test("maxJobs holds across windows, and a killed window's place is freed", async ({ world, model }) => {
  accounts(world, { name: "single", maxJobs: 1 });
  model.on("holds", gate().reply("never"));
  const [first, second] = [world.pi(), world.pi()];
  await first.subagent({ agent: "scout", task: "holds", background: true });
  await until(() => model.children().length === 1);
  const { id } = await second.subagent({ agent: "scout", task: "waits", background: true });
  world.settings({ ...JSON.parse(world.read(join(world.agentDir, "deputy.json"))), waitSeconds: 3 });
  expect((await second.job("wait", id)).statuses).toEqual(["running"]);
  expect(model.children("waits")).toEqual([]);
  first.process.kill("SIGKILL");
  await until(() => model.children("waits").length === 1);
});
