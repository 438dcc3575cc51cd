import { join } from "node:path";
import { expect, test } from "../support/test.ts";
import { CLIS, install } from "./support.ts";

test("Codex fixes a failed check, which runs in a sandbox as narrow as its own", async ({ world, model }) => {
  const chosen = install(world, "codex");
  world.git("init");
  const check = 'touch inside .git/added "$HOME/outside"; test -f fixed || { echo fixed is missing; exit 1; }';
  model.on("build it", "Done.").on("did not pass its check", CLIS.codex.shell("touch fixed"), "Fixed.");
  const run = async () => {
    const flags = ["--agent", "worker", "--model", chosen, "--prompt", "build it", "--check", check];
    return JSON.parse((await world.deputy(["run", ...flags])).stdout);
  };
  expect(await run()).toMatchObject({ result: "Fixed.", checks: [{ state: "passed", attempts: 2, exitCode: 0 }] });
  expect(model.requests.at(-1).all).toMatch(/build it.*Done\..*\nfixed is missing/s);
  expect(["inside", ".git/added", join(world.home, "outside")].filter(world.exists)).toEqual(["inside"]);

  const path = join(world.home, ".codex/config.toml");
  const profile = `[permissions.mine.filesystem]\n"${world.cwd}/private.txt" = "deny"\n`;
  world.write(path, `default_permissions = "mine"\n${world.read(path)}${profile}`);
  expect(await run()).toMatchObject({
    error: expect.stringContaining("denied paths"),
    checks: [{ state: "not_run" }],
  });
});
