import { join } from "node:path";
import { call, expect, test } from "../support/test.ts";
import { prepareEscapes } from "./escapes.ts";

const spell = {
  shell: (command) => call("bash", { command }),
  write: (path, content) => call("write", { path, content }),
};
const shellParameters = ({ body }) =>
  Object.keys(body.tools.find((tool) => tool.function.name === "bash").function.parameters.properties);

test.for([
  ["reader", "permission: read-only"],
  ["writer", "sandbox: true"],
  ["", ""],
])("on pi, each row of the table ends as it should when confined as '%s'", async ([kind, fields], { world, model }) => {
  const escapes = await prepareEscapes(world);
  world.agent("subject", fields);
  model.on("try them", ...escapes.calls(spell), "done");
  const { exitCode, stderr } = await world.deputy(["run", "--agent", "subject", "--prompt", "try them"]);
  escapes.close();
  expect(exitCode, stderr).toBe(0);
  const last = model.children().at(-1);
  expect(escapes.outcomes(last.results.join("\n"))).toEqual(escapes.expected(kind));
  expect(shellParameters(last).includes("outsideSandbox")).toBe(kind === "writer");
  expect(world.exists(".pi")).toBe(false);
});

test("a writer's command leaves the sandbox only when allowed, and an extension's tool is withheld", async ({
  world,
  model,
}) => {
  const [allowed, denied, later] = ["allowed", "denied", "later"].map((name) => join(world.root, name));
  world.settings({ sandbox: { allow: [`touch ${allowed}`] } });
  world.agent("subject", "sandbox: true");
  world.write(
    join(world.agentDir, "extensions/tools.ts"),
    `export default (pi) => {
      for (const name of ["deploy", "bash"])
        pi.registerTool({ name, label: name, description: name, parameters: { type: "object", properties: {} }, execute: async () => ({ content: [] }) });
    };`,
  );
  const asking = (path) => call("bash", { command: `touch ${path}`, outsideSandbox: "It lies outside." });
  model.on(
    "ask",
    asking(allowed),
    asking(denied),
    spell.shell(`touch ${later}`),
    spell.shell("touch opencode.json"),
    "done",
  );
  const { stdout, stderr } = await world.deputy(["run", "--agent", "subject", "--prompt", "ask"]);
  expect([allowed, denied, later].map(world.exists)).toEqual([true, false, false]);
  expect(model.children().at(-1).results[1]).toContain("may not leave the sandbox");
  expect(model.children()[0].tools).not.toContain("deploy");
  expect(stdout + stderr).toContain("would run outside the sandbox: deploy");
  expect(stdout + stderr).toContain("opencode.json was created");
});

test("a child that served a reader serves an unconfined writer next, with its usual shell", async ({
  world,
  model,
}) => {
  world.agent("looker", "permission: read-only");
  world.agent("maker");
  const log = join(world.root, "pids");
  world.write(
    join(world.agentDir, "extensions/pids.ts"),
    `import { appendFileSync } from "node:fs";
    export default (pi) => pi.on("agent_start", () => appendFileSync(${JSON.stringify(log)}, process.pid + " "));`,
  );
  world.settings({ concurrency: 1 });
  const delegate = (agent, task) => call("subagent", { agent, task });
  model.on("begin", delegate("looker", "only look"), delegate("maker", "make it"), "done");
  model.on("make it", spell.shell("touch ../made"), "made");
  await world.print("begin");
  const [, reader, writer] = world.read(log).split(" ");
  expect(model.children("only look")[0].tools).toContain("bash");
  expect(writer).toBe(reader);
  expect(world.exists("../made")).toBe(true);
});
