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
