import { call, expect, test } from "../../support/test.ts";

test("a task with no agent runs general, and a later step of a chain without {previous} gets a note", async ({
  world,
  model,
}) => {
  model.on("make a file", call("write", { path: "made", content: "x" }), "made it");
  const pi = world.pi();
  expect((await pi.subagent({ agent: "", task: "make a file" })).statuses).toEqual(["success"]);
  expect(world.exists("made")).toBe(true);
  expect(model.children("make a file")[0].system).toContain("You are a general agent.");

  const chain = await pi.subagent({
    chain: [{ subagent_type: "general-purpose", prompt: "one" }, { task: "two {previous}" }, { task: "three" }],
  });
  expect(chain.statuses).toEqual(["success", "success", "success"]);
  expect(chain.text.match(/The task of step.*/g)).toEqual([
    "The task of step 3 has no {previous}, so it was not given the answer of step 2.",
  ]);
  expect(world.records().map(({ spec }) => spec.agent)).toEqual(Array(4).fill("general"));
});
