import { readFileSync, rmSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { connectMcp } from "../support/mcp-client.ts";
import { idOf, storeRecord } from "../support/stored-jobs.ts";
import { createWorld } from "../support/world.ts";
import { median, printTable } from "./figures.ts";

const COUNTS = [50, 5000];

/** In milliseconds: what a process has used, or with no `pid`, what this one's children used before they exited. */
function processorTime(pid) {
  const fields = readFileSync(`/proc/${pid ?? "self"}/stat`, "utf8")
    .replace(/^.*\) /s, "")
    .split(" ");
  const [user, system] = fields.slice(pid ? 11 : 13).map(Number);
  return (user + system) * 10;
}

/** Processor time is given as well, because other work on the machine hardly changes it. */
async function timed(action, pid = undefined) {
  const [began, used] = [performance.now(), processorTime(pid)];
  await action();
  return { elapsed: performance.now() - began, processor: processorTime(pid) - used };
}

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
  figures["Starting pi on the conversation"] = await timed(() => pi.send("get_state"), pi.process.pid);
  const toolTime = (expected, ...parameters) =>
    timed(async () => {
      const { text } = await pi.job(...parameters);
      check(text.includes(expected), text);
    }, pi.process.pid);
  await toolTime("older", "list");
  figures["A turn that lists jobs"] = await toolTime("older", "list");
  figures["`/jobs`"] = await timed(() => pi.prompt("/jobs"), pi.process.pid);
  figures["A turn that starts a follow-up"] = await toolTime("continues it", "message", id, "And the goats?");
  await pi.job("wait");
  await pi.idle();
  await pi.quit();
  const list = async (...flags) => {
    const { exitCode, stderr } = await world.deputy(["jobs", ...flags]);
    check(exitCode === 0, stderr);
  };
  figures["`deputy jobs --limit 30`"] = await timed(() => list("--limit", "30"));
  figures["`deputy jobs --json`, which prints every job"] = await timed(() => list("--json"));
  const { use, wait, server } = await connectMcp(world);
  let next = {};
  figures["Starting a follow-up over MCP, in a new server"] = await timed(async () => {
    next = await use("subagent_message", { id, message: "And the cows?" });
  }, server.pid);
  check((await wait(next.id)).outcome === "success", JSON.stringify(next));
  server.stdin.end();
  await server;
  return figures;
}

export async function measureStore(rounds) {
  const worlds = await Promise.all(COUNTS.map(() => createWorld()));
  try {
    const stores = [];
    for (const [index, world] of worlds.entries()) stores.push({ ...(await fill(world, COUNTS[index])), rounds: [] });
    const building = [];
    for (const world of worlds) building.push(await timed(() => world.deputy(["jobs", "--limit", "30"])));
    for (let round = 0; round < rounds; round++)
      for (const store of stores) store.rounds.push(await measureRound(store));
    const cell = (samples) => {
      const [elapsed, processor] = ["elapsed", "processor"].map((kind) =>
        median(samples.map((sample) => sample[kind])),
      );
      return `${elapsed.toFixed(0)} ms (${processor})`;
    };
    const rows = Object.keys(stores[0].rounds[0]).map((name) => [
      name,
      ...stores.map((store) => cell(store.rounds.map((figures) => figures[name]))),
    ]);
    printTable(
      ["Elapsed time (processor time), by stored jobs", ...COUNTS],
      [...rows, ["`deputy jobs --limit 30` with no index yet, once", ...building.map((sample) => cell([sample]))]],
    );
    console.log(`Load average: ${loadavg()[0].toFixed(1)}\n`);
  } finally {
    for (const world of worlds) await world.dispose();
  }
}
