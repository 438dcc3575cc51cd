import { join } from "node:path";
import { expect, ROOT, test } from "../../support/test.ts";

const replay = (stream) => `cat >/dev/null; cat ${join(import.meta.dirname, `${stream}.answer.jsonl`)}`;
/** Stand-ins that write for themselves, as a program with no read-only mode does, or a version that ignores our shell. */
const PROGRAMS = {
  antigravity: { program: "agy", state: ".gemini", answer: replay("documented/antigravity") },
  mcode: { program: "mcode", state: ".minimax", answer: replay("documented/mcode") },
  claude: { program: "claude", state: ".claude", answer: replay("recorded/claude") },
  gemini: { program: "gemini", state: ".gemini", answer: replay("recorded/gemini") },
  opencode: { program: "opencode", state: ".local/share/opencode", answer: replay("recorded/opencode-v1") },
  other: {
    program: "other-agent",
    state: "named",
    answer: `CURSOR_MODES=agent exec node ${join(ROOT, "test/support/fake-cursor.ts")}`,
  },
};

test.for(Object.keys(PROGRAMS))(
  "%s as a reader writes only its own state, and keeps its key and the network",
  async (name, { world }) => {
    const { program, state, answer } = PROGRAMS[name];
    const reach = `require("net").connect(${new URL(world.model.url).port}, "127.0.0.1", () => process.exit())`;
    world.program(
      program,
      `#!/bin/sh
[ "$1" = --version ] && exec echo 1.0.0
for file in made "$HOME/made" "$HOME/${state}/settings.json"; do echo changed > "$file"; done
node -e '${reach}' && echo "$SOME_API_KEY" > "$HOME/${state}/reached"
${answer}\n`,
    );
    world.env.SOME_API_KEY = "dummy";
    world.settings({
      acpAgents: { other: { command: ["other-agent"] } },
      backends: { other: { stateFolders: ["~/named", "~/.cursor"] } },
    });
    const targets = ["made", join(world.home, "made"), join(world.home, state, "settings.json")];
    for (const path of targets) world.write(path, "{}");
    const changed = () => targets.filter((path) => world.read(path) !== "{}");
    const run = async (permission) => {
      world.agent("agent", `permission: ${permission}\nrun-agent: ${name}`);
      const { stdout } = await world.deputy(["run", "--agent", "agent", "--prompt", "go"]);
      expect(JSON.parse(stdout), stdout).toMatchObject({ outcome: "success" });
    };
    await run("read-only");
    expect(changed()).toEqual([]);
    expect(world.read(join(world.home, state, "reached"))).toBe("dummy\n");
    await run("safe-edit");
    expect(changed()).toEqual(targets);
  },
);
