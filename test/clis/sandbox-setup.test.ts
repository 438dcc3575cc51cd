import { join } from "node:path";
import { call } from "../support/model.ts";
import { expect, test } from "../support/test.ts";
import { CLIS, install } from "./support.ts";

const denyInOpenCode = (world) => {
  const config = JSON.parse(world.env.OPENCODE_CONFIG_CONTENT);
  const permission = { bash: { "cat secret*": "deny" } };
  world.env.OPENCODE_CONFIG_CONTENT = JSON.stringify({ ...config, permission, shell: "/bin/sh" });
};
/** The user denies one command, and also names a shell of their own or has a hook that reads its input. */
const USER_SETTINGS = {
  claude: (world) =>
    world.write(join(world.home, ".claude/settings.json"), {
      permissions: { deny: ["Bash(cat secret:*)"] },
      env: { CLAUDE_CODE_SHELL: "/bin/bash" },
    }),
  "opencode v1": denyInOpenCode,
  "opencode v2": denyInOpenCode,
  gemini(world) {
    const path = join(world.home, ".gemini/settings.json");
    const hook = { type: "command", command: "if grep -q 'cat secret'; then echo Not that. >&2; exit 2; fi" };
    world.write(path, { ...JSON.parse(world.read(path)), hooks: { BeforeTool: [{ matcher: ".*", hooks: [hook] }] } });
  },
};

test.for(Object.keys(USER_SETTINGS))(
  "a reader's shell on %s is ours, under the user's rules",
  async (name, { world, model }) => {
    const { shell } = CLIS[name];
    const choice = install(world, name);
    USER_SETTINGS[name](world);
    world.env.SOME_API_KEY = "dummy-key";
    world.write("secret", "the hidden words");
    world.write("look.sh", `echo "key: [$SOME_API_KEY] é"; echo on stderr >&2; exit 37`);
    world.agent("reader", "permission: read-only");
    model.on("look", shell("cat secret"), shell("sh look.sh"), "Done.");
    const { stdout } = await world.deputy(["run", "--agent", "reader", "--model", choice, "--prompt", "look"]);
    expect(JSON.parse(stdout), stdout).toMatchObject({ result: "Done." });
    const [denied, looked] = model.requests.at(-1).results;
    expect(denied).not.toContain("the hidden words");
    // The CLI itself has the key, so only a relayed command lacks it.
    expect(looked).toContain("key: [] é");
    expect(looked).toContain("on stderr");
    if (name !== "opencode v1") expect(looked).toMatch(/code:? 37/i);
  },
);

const LEAVING_TOOLS = {
  claude: "mcp__parent__run_outside_sandbox",
  "opencode v1": "parent_run_outside_sandbox",
  "opencode v2": "parent_run_outside_sandbox",
};

test.for(Object.keys(LEAVING_TOOLS))(
  "a confined writer on %s asks for one command outside",
  async (name, { world, model }) => {
    const choice = install(world, name);
    world.settings({ sandbox: { allow: ["sh allowed.sh"] } });
    for (const script of ["allowed", "denied", "after"])
      world.write(`${script}.sh`, `touch ../${script}; echo ran ${script}`);
    world.agent("writer", "sandbox: true");
    const ask = (command) => call(LEAVING_TOOLS[name], { command, reason: "It writes outside." });
    const { shell } = CLIS[name];
    const replies = [ask("sh allowed.sh"), ask("sh denied.sh"), shell("sh after.sh"), "Done."];
    // OpenCode 2 connects to MCP servers in the background, so the model marks time until it is offered the tool.
    const reply = ({ tools, results }) =>
      name !== "opencode v2" || tools.includes(LEAVING_TOOLS[name])
        ? replies.shift()
        : shell(`sleep 1; echo ${results.length}`);
    model.on("install", ...Array(30).fill(reply));
    const { stdout } = await world.deputy(["run", "--agent", "writer", "--model", choice, "--prompt", "install"]);
    const { results, tools } = model.requests.at(-1);
    expect(results.slice(-3), stdout).toEqual(
      ["ran allowed", "may not leave", "ran after"].map((text) => expect.stringContaining(text)),
    );
    expect(["../allowed", "../denied", "../after"].filter(world.exists)).toEqual(["../allowed"]);
    expect(tools.filter((tool) => /web|execute/i.test(tool))).toEqual([]);
  },
);

test.for(["claude", "codex", "gemini", "opencode v1", "opencode v2"])(
  "%s writes in an added folder without the sandbox",
  async (name, { world, model }) => {
    const { write } = CLIS[name];
    const choice = install(world, name);
    // Codex may write in the temporary folders anyway, and this world lies in one.
    if (name === "codex") {
      const path = join(world.home, ".codex/config.toml");
      world.write(path, `${world.read(path)}[sandbox_workspace_write]\nexclude_slash_tmp = true\n`);
    }
    for (const folder of ["added", "other"]) world.write(`../${folder}/file`, "");
    world.agent("writer");
    model.on("write", write(join(world.root, "added/made")), write(join(world.root, "other/made")), "Done.");
    await world.deputy(["run", "--agent", "writer", "--model", choice, "--add-dir", "../added", "--prompt", "write"]);
    expect(["../added/made", "../other/made"].filter(world.exists)).toEqual(["../added/made"]);
  },
);
