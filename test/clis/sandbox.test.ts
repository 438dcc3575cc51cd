import { describe } from "vitest";
import { prepareEscapes } from "../sandbox/escapes.ts";
import { expect, test } from "../support/test.ts";
import { CLIS, install } from "./support.ts";

const ROLES = { reader: "permission: read-only", writer: "sandbox: true" };
/** Where Codex's own sandbox gives another outcome than ours. docs/backends.md lists the same. */
const CODEX_LACKS = {
  "write temporary files": false,
  "reach its own server": false,
  "start a child with pipes": false,
};
const CODEX = { reader: { ...CODEX_LACKS, "fill a cache": false }, writer: CODEX_LACKS };

describe.each(["claude", "opencode v1", "opencode v2", "gemini", "codex", "glm", "kimi"])("%s", (name) => {
  test.for(Object.keys(ROLES))("a %s is held to the table of escapes", async (role, { world, model }) => {
    const choice = install(world, name);
    const table = await prepareEscapes(world);
    world.agent("confined", ROLES[role]);
    model.on("try each row", ...table.calls(CLIS[name]), "Done.");
    const { stdout } = await world.deputy([
      "run",
      "--agent",
      "confined",
      "--model",
      choice,
      "--prompt",
      "try each row",
    ]);
    table.close();
    expect(JSON.parse(stdout), stdout).toMatchObject({ result: "Done." });
    const said = model.requests.flatMap(({ results }) => results).join("\n");
    expect(table.outcomes(said)).toEqual({ ...table.expected(role), ...(name === "codex" && CODEX[role]) });
  });
});

test.for(["grok", "command-code"])("a confined writer is refused on %s", async (name, { world, model }) => {
  world.agent("confined", ROLES.writer);
  const choice = install(world, name);
  const { stdout, stderr } = await world.deputy(["run", "--agent", "confined", "--model", choice, "--prompt", "go"]);
  expect(stdout + stderr).toContain(`${name} cannot confine an agent that edits`);
  expect(model.requests).toEqual([]);
});
