import { join } from "node:path";
import { describe } from "vitest";
import { expect, failWith, test, until } from "../support/test.ts";
import { CLIS, install } from "./support.ts";

describe.each(Object.keys(CLIS))("%s", (name) => {
  const { shell, write } = CLIS[name];

  test("answers, calls tools and writes under safe-edit, follows up, and stops leaving nothing", async ({
    world,
    model,
  }) => {
    const choice = install(world, name);
    const settings = join(world.agentDir, "deputy.json");
    world.settings({ ...(world.exists(settings) && JSON.parse(world.read(settings))), spareSeconds: 0 });
    world.agent("editor", "", "Mind the gap.");
    world.write("sub/marker", "");
    const task = `/--first "task" $(touch expanded) é`;
    model.on(
      task,
      // A CLI that is held to the start-up deadline must speak before the model does, or a slow model would fail it.
      async () => {
        if (!/opencode|grok/.test(name)) await until(() => world.records()[0]?.conversation);
        return write(join(world.cwd, "sub/made"));
      },
      shell("pwd > where; echo $PI_DEPUTY_CHILD > marked"),
      "The answer.",
    );
    const pi = world.pi();
    const first = await pi.subagent({ agent: "editor", task, model: choice, cwd: "sub" });
    expect(first.jobs[0], first.text).toMatchObject({
      status: "success",
      text: "The answer.",
      model: choice,
      callCount: 2,
      tokens: 330,
    });
    expect([world.exists("sub/made"), world.read("sub/where").trim(), world.exists("sub/expanded")]).toEqual([
      true,
      join(world.cwd, "sub"),
      false,
    ]);
    expect(world.read("sub/marked").trim()).not.toBe("");
    const [request] = model.children();
    expect(request.all).toContain("Mind the gap.");
    const delegating = request.tools.filter((tool) =>
      /^(task|agent|subagent|spawn_\w*agent|invoke_agent|multi_agent\w*|workflow)$/i.test(tool ?? ""),
    );
    // command-code keeps its tool, and has its calls blocked.
    expect(delegating).toEqual(name === "command-code" ? ["agent"] : []);

    model.on("second task", "The second answer.");
    const [, id] = /so (job_\w+) continues/.exec((await pi.job("message", first.id, "second task")).text);
    const second = await pi.job("wait", id);
    expect(second.jobs[0], second.text).toMatchObject({ status: "success", text: "The second answer.", tokens: 110 });
    expect(second.jobs[0].cost * 3).toBeCloseTo(first.jobs[0].cost, 8);
    expect(model.requests.findLast(({ last }) => last.includes("second task")).all).toContain("The answer.");

    world.write("linger.sh", `setsid sh -c "trap '' TERM; touch up; sleep 600" &\nsleep 600`);
    model.on("third task", shell("sh linger.sh"));
    const third = await pi.subagent({ agent: "editor", task: "third task", model: choice, background: true });
    await until(() => world.exists("up"));
    expect((await pi.job("stop", third.id)).statuses).toEqual(["stopped"]);
    expect(
      world.processes().filter(({ pid, command }) => pid !== pi.process.pid && !command.includes("guard.sh")),
    ).toEqual([]);
  });

  test("cannot write under read-only, in a follow-up either, and reports a 401 as auth", async ({ world, model }) => {
    const choice = install(world, name);
    world.agent("reader", "permission: read-only");
    const run = async (...args) => JSON.parse((await world.deputy(["run", ...args])).stdout);
    model.on("first try", write(join(world.cwd, "made")), shell("touch touched"), "Could not.");
    const first = await run("--agent", "reader", "--model", choice, "--prompt", "first try");
    expect(first.error ?? first.result).toMatch(/Could not\.|permission_denied/);
    model.on("second try", shell("touch touched"), "Still not.");
    const second = await run("--resume", first.id, "--prompt", "second try");
    expect(second.error ?? second.result).toMatch(/Still not\.|permission_denied/);
    expect(["made", "touched"].map(world.exists)).toEqual([false, false]);

    model.on("signed out", ...Array(20).fill(failWith(401, "Invalid API key", "authentication_error")));
    const refused = await run("--agent", "reader", "--model", choice, "--prompt", "signed out");
    expect(refused, refused.error).toMatchObject({
      outcome: "auth",
      exit_code: 1,
      next: expect.stringMatching(/login|auth|_API_KEY/),
    });
  });
});
