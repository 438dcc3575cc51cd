import { rmSync } from "node:fs";
import { join } from "node:path";
import { connectMcp } from "../support/mcp-client.ts";
import { idOf, storeRecord } from "../support/stored-jobs.ts";
import { createWorld } from "../support/world.ts";
import { median, timeOf } from "./figures.ts";

const COUNTS = [50, 5000];

function check(isRight, what) {
  if (!isRight) throw new Error(`Unexpected: ${what}`);
}

/** Every job is from one folder and one conversation, and each continues the one before, so that no lookup is narrow. */
async function fill(world, count) {
  const pi = world.pi();
  await pi.subagent({ agent: "scout", task: "Count the sheep" });
  const { sessionFile } = await pi.send("get_state");
  await pi.quit();
  const [real] = world.records();
  const first = { ...real, createdAt: real.createdAt - count };
  storeRecord(world.agentDir, first);
  rmSync(join(world.agentDir, "deputy/job-index"));
  for (let number = 1; number < count; number++) {
    storeRecord(world.agentDir, {
      ...first,
      id: idOf(number),
      continues: number === 1 ? first.id : idOf(number - 1),
      position: { run: idOf(number), index: 0 },
      createdAt: first.createdAt + number,
    });
  }
  return { world, sessionFile, id: first.id };
}

async function measureRound({ world, sessionFile, id }) {
  const figures = {};
  const pi = world.pi(["--session", sessionFile]);
  figures["starting pi on the conversation"] = await timeOf(() => pi.send("get_state"));
  const toolTime = (expected, ...parameters) =>
    timeOf(async () => {
      const { text } = await pi.job(...parameters);
      check(text.includes(expected), text);
    });
  await toolTime("older", "list");
  figures["a turn that lists jobs"] = await toolTime("older", "list");
  figures["`/jobs`"] = await timeOf(() => pi.prompt("/jobs"));
  figures["a turn that starts a follow-up"] = await toolTime("continues it", "message", id, "And the goats?");
  await pi.job("wait");
  await pi.idle();
  await pi.quit();
  const list = async (...flags) => {
    const { exitCode, stderr } = await world.deputy(["jobs", ...flags]);
    check(exitCode === 0, stderr);
  };
  figures["`deputy jobs --limit 30`"] = await timeOf(() => list("--limit", "30"));
  figures["`deputy jobs --json`, which prints every job"] = await timeOf(() => list("--json"));
  const { use, wait, server } = await connectMcp(world);
  let next = {};
  figures["starting a follow-up over MCP, in a new server"] = await timeOf(async () => {
    next = await use("subagent_message", { id, message: "And the cows?" });
  });
  check((await wait(next.id)).outcome === "success", JSON.stringify(next));
  server.stdin.end();
  await server;
  return figures;
}

export async function measureStore({ table, rounds }) {
  const worlds = await Promise.all(COUNTS.map(() => createWorld()));
  const note = (name, times) =>
    table.set(`50 and 5,000 stored jobs: ${name}`, `${times.map(Math.round).join(" and ")} ms`);
  try {
    const stores = [];
    for (const [index, world] of worlds.entries()) stores.push({ ...(await fill(world, COUNTS[index])), rounds: [] });
    const indexing = [];
    for (const world of worlds) indexing.push(await timeOf(() => world.deputy(["jobs", "--limit", "30"])));
    for (let round = 0; round < rounds; round++)
      for (const store of stores) store.rounds.push(await measureRound(store));
    for (const name of Object.keys(stores[0].rounds[0]))
      note(
        name,
        stores.map((store) => median(store.rounds.map((figures) => figures[name]))),
      );
    note("the first lookup with no index", indexing);
  } finally {
    for (const world of worlds) await world.dispose();
  }
}
