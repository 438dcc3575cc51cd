import { join } from "node:path";
import { call, expect, ROOT, test, until } from "../../support/test.ts";

const PLAN_MODE = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/examples/extensions/plan-mode/index.ts");
const install = (world, name, source) => world.write(join(world.agentDir, `extensions/${name}.ts`), source);
/** An extension that acts in children only. */
const inChild = (body) => `export default (pi) => { if (process.env.PI_DEPUTY_CHILD) { ${body} } };`;
const promptFrom = (expression) =>
  inChild(`pi.on("before_agent_start", (event) => ({ systemPrompt: ${expression} }));`);
const isSummary = ({ system }) => /summariz/i.test(system);
const runAgent = async (world, pi, line) => {
  await pi.prompt(`/run-agent ${line}`);
  return world.model.children().at(-1);
};

test("an agent's instructions reach the model once, whatever other extensions make of the system prompt", async ({
  world,
  model,
}) => {
  install(world, "installed", promptFrom('"INSTALLED PROMPT"'));
  const replacing = world.write("replacing.mjs", promptFrom('"OWN PROMPT"'));
  const adding = world.write("adding.mjs", promptFrom('event.systemPrompt + " ADDED"'));
  world.write("AGENTS.md", "HOUSE RULE");
  world.agent("usual", "", "THE INSTRUCTIONS");
  world.agent("replaced", `extensions: [${replacing}]`, "THE INSTRUCTIONS");
  world.agent("added", `extensions: [${adding}]\ninheritProjectContext: false`, "THE INSTRUCTIONS");
  const expected = { usual: "INSTALLED PROMPT", replaced: "OWN PROMPT", added: "ADDED" };
  for (const agent of Object.keys(expected)) model.on(`as ${agent}`, call("ls"), "done");
  await world
    .pi(["-e", replacing])
    .subagent({ tasks: Object.keys(expected).map((agent) => ({ agent, task: `as ${agent}` })) });
  for (const [agent, text] of Object.entries(expected)) {
    const prompts = model.children(`as ${agent}`).map(({ system }) => system);
    expect(prompts.map((prompt) => prompt.split("THE INSTRUCTIONS").length - 1)).toEqual([1, 1]);
    expect(prompts[1]).toContain(text);
    expect(prompts[1]).not.toContain("HOUSE RULE");
  }
});

test("a tool list does not turn on what plan mode turned off, in a job or its follow-up", async ({ world, model }) => {
  const always = world.write(
    "always.mjs",
    `import plan from ${JSON.stringify(PLAN_MODE)};\nexport default (pi) => plan({ ...pi, getFlag: () => true });`,
  );
  world.agent("author", `tools: read, edit, write\nextensions: [${always}]`);
  const write = call("write", { path: "made", content: "x" });
  model.on("write it", write, "tried").on("once more", write, "tried again");
  const pi = world.pi();
  const result = await pi.subagent({ agent: "author", task: "write it" });
  expect(result.text).toContain("An extension in the child turned off: edit, write.");
  await pi.job("message", result.id, "once more");
  await until(() => model.children().length === 4);
  expect(model.children().flatMap(({ tools }) => tools)).not.toContain("write");
  expect(world.exists("made")).toBe(false);
});

test.for(["before_agent_start", "turn_start"])(
  "a tool that an extension turns off at %s stays off",
  async (event, { world, model }) => {
    const turnOff = 'pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "write"))';
    install(world, "lock", inChild(`let done; pi.on("${event}", () => { if (!done) ${turnOff}; done = true; });`));
    world.agent("author", "tools: ls, write");
    model.on("write it", call("ls"), call("write", { path: "made", content: "x" }), "tried");
    await world.pi().subagent({ agent: "author", task: "write it" });
    expect(model.children().at(-1).results).toHaveLength(2);
    expect(world.exists("made")).toBe(false);
  },
);

test("a child is in plan mode while its parent is, and keeps the other flags once the parent has left it", async ({
  world,
}) => {
  install(
    world,
    "tone",
    `export default (pi) => {
      pi.registerFlag("terse", { type: "boolean" });
      pi.on("before_agent_start", (event) => { if (pi.getFlag("terse")) event.systemPromptOptions.sections.tone = "BE TERSE"; });
    };`,
  );
  const pi = world.pi(["-e", PLAN_MODE, "--terse", "--plan"]);
  expect((await runAgent(world, pi, "scout look")).all).toContain("[PLAN MODE ACTIVE]");
  await pi.prompt("/plan");
  const worker = await runAgent(world, pi, "worker build");
  expect(worker.all).not.toContain("[PLAN MODE ACTIVE]");
  expect(worker.tools).toContain("write");
  expect(worker.system).toContain("BE TERSE");
});

test.for([
  ["beside another", { mock: ["main"] }],
  ["as the only one", {}],
])("a provider that an extension registers late, %s, serves the child", async ([, providers], { world, model }) => {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const models = [
    { id: "late", name: "late", reasoning: false, input: ["text"], cost, contextWindow: 100000, maxTokens: 1000 },
  ];
  const config = JSON.stringify({ baseUrl: `${model.url}/v1`, apiKey: "dummy", api: "openai-completions", models });
  install(
    world,
    "provider",
    `export default (pi) => {
      const register = () => pi.registerProvider("corp", ${config});
      if (process.env.PI_DEPUTY_CHILD) pi.on("session_start", () => void setTimeout(register, 500));
      else register();
    };`,
  );
  world.providers(providers);
  world.settings({ spareSeconds: 0 });
  const result = await world.pi(["--model", "corp/late"]).subagent({ agent: "scout", task: "go" });
  expect(result.jobs[0], result.text).toMatchObject({ status: "success", model: "corp/late" });
});

test("a child that answers with a nearly full context compacts only when it is continued", async ({ world, model }) => {
  world.providers({ mock: ["main", { id: "small", contextWindow: 50_000 }] });
  world.piSettings({ compaction: { keepRecentTokens: 1 } });
  const usage = { prompt_tokens: 45_000, completion_tokens: 10 };
  model.on("fill up", call("ls"), { content: "the answer", usage });
  const pi = world.pi();
  const result = await pi.subagent({ agent: "scout", task: "fill up", model: "mock/small" });
  expect(result.jobs[0]).toMatchObject({ status: "success", text: "the answer" });
  expect(model.requests.filter(isSummary)).toEqual([]);
  await pi.job("message", result.id, "go on");
  await until(() => model.children("go on").length === 1);
  expect(model.requests.some(isSummary)).toBe(true);
});

test("a job goes on when an extension compacts and resumes it, and says so when it is not resumed", async ({
  world,
  model,
}) => {
  world.piSettings({ compaction: { keepRecentTokens: 1 } });
  const compacting = (onComplete) =>
    inChild(
      `let done; pi.on("turn_end", (_, ctx) => { if (!done) ctx.compact({ onComplete: ${onComplete} }); done = true; });`,
    );
  world.agent(
    "resumed",
    `extensions: [${world.write("resumes.mjs", compacting('() => pi.sendUserMessage("carry on")'))}]`,
  );
  world.agent("dropped", `extensions: [${world.write("drops.mjs", compacting("() => {}"))}]`);
  model.on("as resumed", call("ls")).on("as dropped", call("ls")).on("carry on", "the answer");
  const result = await world
    .pi()
    .subagent({ tasks: ["resumed", "dropped"].map((agent) => ({ agent, task: `as ${agent}` })) });
  expect(result.statuses, result.text).toEqual(["success", "error"]);
  expect(result.jobs[0].text).toBe("the answer");
  expect(result.text).toContain("did not resume it");
  expect(model.requests.some(isSummary)).toBe(true);
});
