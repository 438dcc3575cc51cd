import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, until } from "../support/test.ts";

/** While the file `slow` exists, a child that has its task never gets as far as its first request. */
const SLOW_START = `import { existsSync } from "node:fs";
export default (pi) => pi.on("before_agent_start", () => (existsSync("slow") ? new Promise(() => {}) : undefined));`;

/** Returns the id of a job whose owner was killed before the child had written any history. */
async function loseEarly(world, command) {
  world.write(join(world.agentDir, "extensions/slow.ts"), SLOW_START);
  const slow = world.write("slow", "");
  world.deputy([command, "--agent", "scout", "--prompt", "Count the files"]);
  const { id, owner } = await until(() => world.records().find(({ conversation }) => conversation));
  process.kill(owner.pid, "SIGKILL");
  await until(() => world.processes().length === 0);
  rmSync(slow);
  return id;
}

test("a detached job that was lost before it had any history goes on from its task", async ({ world, model }) => {
  const id = await loseEarly(world, "start");
  model.on("Go on", "Three.");
  await world.deputy(["message", id, "Go on"]);
  expect((await world.deputy(["wait", world.records().at(-1).id])).stdout).toContain("Three.");
  expect(model.children()[0].last).toContain("Count the files\n\nGo on");
});

test("one whose task was not kept is refused, and starts no job that could only fail", async ({ world }) => {
  const id = await loseEarly(world, "run");
  expect((await world.deputy(["message", id, "Go on"])).stderr).toContain("has no conversation to continue");
  expect(world.records()).toHaveLength(1);
});
