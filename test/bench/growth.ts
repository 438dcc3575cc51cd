import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { probe } from "../support/probe.ts";
import { agentFile } from "../support/world.ts";
import { OURS, overhead, withWorlds } from "./contenders.ts";

async function withManyAgents({ table, model, rounds }, world, count) {
  const note = (title, value) => table.add(`${count} agent files: ${title}`, "ms", value);
  const { pi, ask } = await probe(world);
  await ask("/complete sc");
  for (let index = 0; index < count; index++) {
    world.write(
      join(world.agentDir, `agents/group-${index % 10}/agent-${index}.md`),
      agentFile(`agent-${index}`, "tools: Read, Grep, Bash\nmodel: sonnet", "Do the work well. ".repeat(240)),
    );
  }
  note("the first completion", (await ask("/complete ag12")).ms);
  for (let round = 0; round < rounds; round++) {
    note("a later completion", (await ask("/complete ag12")).ms);
    Object.assign(model, { plan: { calls: [["list_agents", { query: "agent 12" }]], writeMs: 0 }, marks: {} });
    await pi.prompt("PARENT: list");
    note("`list_agents`", pi.of("tool_execution_end").at(-1).durationMs);
  }
  await pi.quit();
}

async function withLongAnswers({ table, model }, world) {
  const { pi, ask } = await probe(world);
  await overhead(pi, model, OURS.calls.single);
  for (const size of [1, 10]) {
    const note = (title, value) => table.add(`An answer of ${size} MB: ${title}`, "ms", value);
    await delay(1000);
    await ask("/lag");
    const answer = "Forty-two sheep. ".repeat((size * 2 ** 20) / 17);
    note("streaming it", await overhead(pi, model, OURS.calls.single, { writeMs: 0, childMs: 0, answer }));
    note("the parent's longest pause", (await ask("/lag")).worst);
  }
}

export function measureGrowth(bench) {
  return withWorlds(bench.model, async (worldFor) => {
    for (const count of [700, 7000]) await withManyAgents(bench, await worldFor(OURS), count);
    await withLongAnswers(bench, await worldFor(OURS));
  });
}
