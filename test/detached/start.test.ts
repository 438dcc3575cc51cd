import { expect, gate, test, until } from "../support/test.ts";

const ended = (world, id) =>
  until(() => world.records().find((record) => record.id === id && record.life.phase === "ended"));
const answerOf = (world, id) => world.read(`${world.agentDir}/deputy/jobs/${id}/answer.md`);

test("deputy start returns while its job runs, and --resume continues it", async ({ world }) => {
  const held = gate();
  world.model.on("first task", held.reply("first answer"));
  const started = await world.deputy(["start", "--agent", "scout", "--prompt", "first task"]);
  const { id, ...job } = JSON.parse(started.stdout);
  expect([started.exitCode, job], started.stderr).toMatchObject([0, { outcome: null, detached: true }]);
  held.open();
  expect((await ended(world, id)).life).toEqual({ phase: "ended", told: false });
  expect(answerOf(world, id)).toBe("first answer");

  world.model.on("second task", "second answer");
  const next = JSON.parse((await world.deputy(["start", "--resume", id, "--prompt", "second task"])).stdout);
  expect(await ended(world, next.id)).toMatchObject({ continues: id, detached: true });
  expect(world.model.children("second task")[0].all).toContain("first answer");
  await until(() => world.processes().length === 0);
});
