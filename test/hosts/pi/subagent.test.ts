import { join } from "node:path";
import { call, expect, failWith, gate, never, test, until } from "../../support/test.ts";

const scouts = (...tasks) => tasks.map((task) => ({ agent: "scout", task }));

test("a single task runs in a child with the agent's prompt and tools, and is paid for once", async ({
  world,
  model,
}) => {
  world.write("auth.ts", "export const login = 1;");
  model.on("map auth", call("read", { path: "auth.ts" }), ({ last }) => `found ${last}`);
  const pi = world.pi();
  const result = await pi.subagent({ agent: "scout", task: "map auth" });
  expect(result.text).toMatch(/^## scout · success · job_\w+ · mock\/main\n/);
  expect(result.text).toContain("found export const login = 1;");
  expect(result.text).toContain("openai/gpt-5.6-luna is not available, so this runs on mock/main");
  expect(result.jobs[0]).toMatchObject({ calls: ["read auth.ts"], tokens: 220, cost: 0.004 });
  const [request] = model.children();
  expect(request.system).toContain("You are a scout.");
  expect(request.tools.sort()).toEqual(["ask_parent", "find", "grep", "ls", "message_parent", "read"]);
  expect(request.body.reasoning_effort).toBe("low");
  await pi.job("wait", result.id);
  const { cost } = await pi.send("get_session_stats");
  expect(cost).toBeCloseTo(model.requests.length * 0.002);
  expect(await pi.notices()).toEqual([]);
});

test("a provider error, a cut-off reply and an empty reply are failures, with their words and partial text", async ({
  world,
  model,
}) => {
  model.on("refused", { content: "half a thought", ...call("ls") }, failWith(400, "context is poisoned"));
  model
    .on("cut", { content: "the start of", finishReason: "length" })
    .on("empty", "")
    .on("keyless", failWith(401, "bad key"));
  const result = await world.pi().subagent({ tasks: scouts("refused", "cut", "empty", "keyless") });
  expect(result.statuses).toEqual(["error", "error", "error", "auth"]);
  expect(result.isError).toBe(true);
  expect(result.text).toMatch(
    /context is poisoned[\s\S]*half a thought[\s\S]*cut off[\s\S]*the start of[\s\S]*was empty[\s\S]*\/login/,
  );
});

test("a chain hands on the whole answer, stops at a failure and returns what it has", async ({ world, model }) => {
  const answer = `$& $1 {previous} {task} \u2028 ${"é😀".repeat(30_000)} end`;
  model.on("first", answer).on("second", failWith(400, "no more"));
  const result = await world.pi().subagent({ chain: scouts("first", "second <{previous}> {other}", "third") });
  expect(model.children("second")[0].last).toBe(`second <${answer}> {other}`);
  expect(model.children("third")).toEqual([]);
  expect(result.statuses).toEqual(["success", "error", "stopped"]);
  expect(result.isError).toBe(true);
  expect(Buffer.byteLength(result.text)).toBeLessThanOrEqual(50 * 1024);
  expect(world.read(/bytes are in (\S+)/.exec(result.text)[1])).toBe(answer);
});

test("a failed tool or a retried request does not spoil a good ending", async ({ world, model }) => {
  world.piSettings({ retry: { enabled: true, baseDelayMs: 10 } });
  model.on("bumpy", call("ls", { path: "nowhere" }), failWith(503, "overloaded"), "fine in the end");
  const result = await world.pi().subagent({ agent: "scout", task: "bumpy" });
  expect(result.statuses).toEqual(["success"]);
  expect(result.jobs[0].text).toBe("fine in the end");
});

test("parallel answers come back whole and in task order, beside the reason for a failure", async ({
  world,
  model,
}) => {
  const slow = gate();
  const [a, b, c] = ["a", "b", "c"].map((letter) => letter.repeat(8000));
  model.on("one", slow.reply(a)).on("two", b).on("three", c);
  model.on("four", () => {
    setTimeout(slow.open, 300);
    return failWith(400, "fourth broke");
  });
  const result = await world.pi().subagent({ tasks: scouts("one", "two", "three", "four") });
  const places = [a, b, c, "fourth broke"].map((part) => result.text.indexOf(part));
  expect(places[0]).toBeGreaterThan(0);
  expect(places).toEqual(places.toSorted((x, y) => x - y));
  expect(result.isError).toBe(false);
});

test("tasks arrive unchanged, whatever they start with and however long they are", async ({ world, model }) => {
  world.providers({ mock: [{ id: "main", contextWindow: 2_000_000 }] });
  const tasks = [
    "--help me",
    "@auth.ts",
    "/deputy-run {}",
    "/skill:write-an-agent {previous}",
    `big ${"ü\u2028".repeat(60_000)}`,
  ];
  const result = await world.pi().subagent({ tasks: scouts(...tasks) });
  expect(new Set(result.statuses)).toEqual(new Set(["success"]));
  expect(
    model
      .children()
      .map(({ last }) => last)
      .sort(),
  ).toEqual(tasks.toSorted());
});

test("blanks are absent, and a real conflict or an excess is refused before anything starts", async ({
  world,
  model,
}) => {
  const pi = world.pi();
  const conflict = await pi.subagent({ agent: "scout", task: "x", tasks: scouts("y") });
  expect(conflict).toMatchObject({
    isError: true,
    text: expect.stringMatching(/has agent and task and tasks\. A valid call is \{"agent"/),
  });
  expect((await pi.subagent({ agent: "scout" })).text).toContain("this call has agent.");
  expect((await pi.subagent({ tasks: scouts(..."x".repeat(33)) })).text).toContain("over the limit of 32");
  const several = await pi.subagent({
    tasks: [{ agent: "scuot", task: "x" }, ...scouts("fine"), { agent: "scout", task: "x", cwd: "nowhere" }],
  });
  expect(several.text).toMatch(
    /tasks\[0\]: There is no agent "scuot". Did you mean scout\?\ntasks\[2\]: The working folder .*nowhere does not exist/,
  );
  expect(model.children()).toEqual([]);
  const blanks = { agent: "", chain: [], model: "", thinking: "", agentScope: "", cwd: null };
  expect((await pi.subagent({ ...blanks, tasks: [{ agent: "Scout", task: "go", model: "" }] })).statuses).toEqual([
    "success",
  ]);
});

test("one queue bounds all calls, and a session has a limit", async ({ world, model }) => {
  world.settings({ concurrency: 2, maxJobsPerSession: 5 });
  const held = gate();
  model.on("held", ...Array(4).fill(held.reply("done")));
  const pi = world.pi();
  await pi.subagent({ tasks: scouts("held 1", "held 2"), background: true });
  await pi.subagent({ tasks: scouts("held 3", "held 4"), background: true });
  await until(() => model.children().length === 2);
  expect((await pi.job("list")).text.match(/· (running|queued) ·/g).sort()).toEqual([
    "· queued ·",
    "· queued ·",
    "· running ·",
    "· running ·",
  ]);
  expect((await pi.subagent({ tasks: scouts("5", "6") })).text).toContain("has used 4 of its 5 jobs");
  expect(world.children()).toHaveLength(2);
  held.open();
  await until(() => world.records().filter(({ life }) => life.phase === "ended" && !life.failure).length === 4);
});

test("Esc ends the whole tree, starts nothing more, and keeps finished answers", async ({ world, model }) => {
  world.settings({ concurrency: 1 });
  world.agent("runner", "tools: bash");
  world.write(
    "server.js",
    'process.on("SIGTERM", () => {}); require("fs").writeFileSync("up", ""); setInterval(() => {}, 1000);',
  );
  model.on("quick", "kept answer").on("serve", call("bash", { command: "setsid node server.js & sleep 600" }));
  const pi = world.pi();
  const pending = pi.subagent({ tasks: [...scouts("quick"), { agent: "runner", task: "serve" }, ...scouts("queued")] });
  await until(() => world.exists("up"));
  await pi.send("abort");
  const result = await pending;
  expect(result.statuses).toEqual(["success", "stopped", "stopped"]);
  expect(result.text).toContain("kept answer");
  expect(model.children("queued")).toEqual([]);
  expect(world.children()).toEqual([]);
});

test("models: the item, then the call, then the setting, then the file, then the parent", async ({ world, model }) => {
  world.providers({
    mock: ["main", "item", "call", "setting", "file", "qwen:7b", "claude-sonnet-4-5", "claude-sonnet-4-10"],
  });
  world.settings({ agents: { Tuned: { model: "mock/setting", thinking: "high" }, advisor: { hidden: true } } });
  for (const [name, file] of Object.entries({
    tuned: "mock/file",
    filed: "mock/file",
    heir: "inherit",
    aliased: "sonnet",
    foreign: "gpt-5.4",
    strict: "openai/gpt-9",
  })) {
    world.agent(name, `model: ${file}\nthinking: low`);
  }
  const pi = world.pi();
  const modelsOf = async (parameters) => (await pi.subagent(parameters)).jobs.map((job) => job.model);
  const items = [
    { agent: "tuned", task: "a", model: "mock/item", thinking: "minimal" },
    { agent: "tuned", task: "b" },
    { agent: "tuned", task: "c", model: "qwen:7b" },
  ];
  expect(await modelsOf({ tasks: items, model: "mock/call" })).toEqual(["mock/item", "mock/call", "mock/qwen:7b"]);
  expect(["a", "b"].map((task) => model.children().find(({ last }) => last === task).body.reasoning_effort)).toEqual([
    "minimal",
    "high",
  ]);
  const agents = ["tuned", "filed", "heir", "aliased", "foreign"].map((agent) => ({ agent, task: "x" }));
  expect(await modelsOf({ tasks: agents })).toEqual([
    "mock/setting",
    "mock/file",
    "mock/main",
    "mock/claude-sonnet-4-10",
    "mock/main",
  ]);
  expect((await pi.subagent({ agent: "strict", task: "x" })).text).toContain(
    '"openai/gpt-9", named by the agent\'s file, is not available',
  );
  expect((await pi.subagent({ agent: "scout", task: "x", model: "mock/mian" })).text).toContain(
    "Did you mean mock/main",
  );
  expect((await pi.subagent({ agent: "advisor", task: "x" })).text).toContain("is hidden by");
  expect(JSON.parse(world.read(join(world.agentDir, "settings.json"))).defaultModel).toBe("main");
});

test("with only local models, bundled agents run on each window's own live model", async ({ world }) => {
  const [first, second] = [world.pi(), world.pi()];
  await second.send("set_model", { provider: "mock", modelId: "other" });
  const results = await Promise.all([first, second].map((pi) => pi.subagent({ agent: "worker", task: "go" })));
  expect(results.map(({ jobs }) => jobs[0].model)).toEqual(["mock/main", "mock/other"]);
  expect(results[0].text).toContain("cursor:composer-2.5 is not available");
});

test("a timeout ends the job and its processes, and the job can be continued", async ({ world, model }) => {
  world.agent("slow", "timeout: 12s");
  model.on("dawdle", { content: "so far so good", ...call("ls") }, never).on("go on", "finished");
  const pi = world.pi();
  const result = await pi.subagent({ agent: "slow", task: "dawdle" });
  expect(result.text).toMatch(/timeout[\s\S]*limit of 12 s[\s\S]*so far so good/);
  expect(world.children()).toEqual([]);
  await pi.job("message", result.id, "go on");
  await until(() => model.children("go on").length > 0);
  expect(model.children("go on")[0].all).toContain("so far so good");
});
