import { probe } from "../../support/probe.ts";
import { agentFile, expect, test } from "../../support/test.ts";

test("/run-agent completes flags, their values and agents, and repeats what came before", async ({ world }) => {
  world.agent("Comment Sicko", "model: codex:gpt-mock");
  world.write(".claude/agents/local.md", agentFile("local"));
  const { ask } = await probe(world);
  const values = async (typed) => (await ask(`/complete ${typed}`)).items?.map(({ value }) => value);
  expect(await values("--thk")).toEqual(["--thinking "]);
  expect(await values("--scope=pj")).toEqual(["--scope=project "]);
  expect(await values("--background --thinking xh")).toEqual(["--background --thinking xhigh "]);
  expect(await values("--model mock/ot")).toEqual(["--model mock/other "]);
  expect(await values("--model codex:")).toEqual(["--model codex:", "--model codex:gpt-mock "]);
  expect((await ask("/complete sicko")).items).toEqual([
    { value: '"Comment Sicko" ', label: "Comment Sicko", description: "The Comment Sicko agent." },
  ]);
  expect(await values("local")).toBeUndefined();
  expect(await values("--scope both local")).toEqual(["--scope both local "]);
  expect(await values("scout look at sc")).toBeUndefined();
});
