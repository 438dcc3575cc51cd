import { describe } from "vitest";
import { expect, failWith, test } from "../support/test.ts";
import { CLIS, install } from "./support.ts";

describe.each(["claude", "codex"])("%s", (name) => {
  const { shell } = CLIS[name];
  const run = async (world) => {
    world.agent("editor");
    const args = ["run", "--agent", "editor", "--model", install(world, name), "--prompt", "the task"];
    return JSON.parse((await world.deputy(args, { env: { CLAUDE_CODE_MAX_RETRIES: "0" } })).stdout);
  };

  test("goes on in the same conversation after an overload, and keeps a report written beside a call", async ({
    world,
    model,
  }) => {
    world.settings({ retrySeconds: 0 });
    const report = { content: "Two bugs: a and b.", ...shell("true") };
    model.on("the task", shell("echo once >> log.txt"), failWith(503, "Overloaded"), report, "My findings are above.");
    expect(await run(world)).toMatchObject({
      status: "success",
      result: "Two bugs: a and b.\n\nMy findings are above.",
      notes: expect.arrayContaining([expect.stringContaining("tried again after")]),
    });
    expect(world.read("log.txt")).toBe("once\n");
    expect(model.children().at(-1).all).toMatch(/the task[\s\S]*do not repeat it/);
  });

  test("is interrupted for a warning when it repeats a call, and then goes on", async ({ world, model }) => {
    model.otherwise = ({ all }) =>
      all.includes("Do something different") ? "I give up." : shell("sleep 1; ls missing");
    expect(await run(world)).toMatchObject({
      status: "success",
      result: "I give up.",
      notes: expect.arrayContaining([expect.stringContaining("was warned")]),
    });
    expect(model.children().at(-1).all).toContain("the task");
  });
});
