import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { probe } from "../support/probe.ts";
import { agentFile } from "../support/world.ts";
import { OURS, overhead, worldFor } from "./contenders.ts";
import { median, printTable } from "./figures.ts";

async function repeat(times, measure) {
  const values = [];
  while (values.length < times) values.push(await measure());
  return median(values);
}

const ms = (value) => `${value.toFixed(value < 100 ? 1 : 0)} ms`;

export async function measureGrowth(model) {
  const rows = [];
  for (const count of [700, 7000]) {
    const world = await worldFor(OURS, model);
    try {
      const { pi, ask } = await probe(world);
      await ask("/complete sc");
      for (let index = 0; index < count; index++) {
        world.write(
          join(world.agentDir, `agents/group-${index % 10}/agent-${index}.md`),
          agentFile(`agent-${index}`, "tools: Read, Grep, Bash\nmodel: sonnet", "Do the work well. ".repeat(240)),
        );
      }
      const cold = (await ask("/complete ag12")).ms;
      const warm = await repeat(15, async () => (await ask("/complete ag12")).ms);
      const list = async () => {
        Object.assign(model, { plan: { calls: [["list_agents", { query: "agent 12" }]], writeMs: 0 }, marks: {} });
        await pi.prompt("PARENT: list");
        return pi.of("tool_execution_end").at(-1).durationMs;
      };
      rows.push([count, ms(cold), ms(warm), ms(await repeat(5, list))]);
    } finally {
      await world.dispose();
    }
  }
  printTable(["Agent files", "First completion", "Warm completion", "`list_agents`"], rows);

  const world = await worldFor(OURS, model);
  try {
    const { pi, ask } = await probe(world);
    await overhead(pi, model, OURS.calls.single);
    const answers = [];
    for (const size of [1, 10]) {
      await delay(1000);
      await ask("/lag");
      const time = await overhead(pi, model, OURS.calls.single, {
        writeMs: 0,
        childMs: 0,
        answer: "Forty-two sheep. ".repeat((size * 2 ** 20) / 17),
      });
      const { usual, worst } = await ask("/lag");
      answers.push([`${size} MB`, ms(time), ms(usual), ms(worst)]);
    }
    printTable(
      [
        "Answer, in 200-byte pieces",
        "Time to stream and return it",
        "Parent's event loop delay, 99th percentile",
        "Worst",
      ],
      answers,
    );
  } finally {
    await world.dispose();
  }
}
