import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe } from "vitest";
import { connectMcp } from "../../support/mcp-client.ts";
import { expect, test } from "../../support/test.ts";

/* `recorded/` is what the real CLIs printed; `documented/` follows the descriptions of two that could not be run. */
const RECORDED = ["codex", "claude", "gemini", "opencode-v1", "opencode-v2", "grok", "command-code"];

function stream(name, kind) {
  const folder = RECORDED.includes(name) ? "recorded" : "documented";
  return readFileSync(join(import.meta.dirname, folder, `${name}.${kind}.jsonl`), "utf8")
    .trim()
    .split("\n");
}

/** Stands a program that prints `lines` in the CLI's place. Returns the backend's name. */
function replaying(world, name, lines, { exit, settings } = {}) {
  const backend = name.replace(/-v\d$/, "");
  const code = exit ?? JSON.parse(lines.at(-1)).exit ?? 0;
  const file = world.write(join(world.root, "stream"), `${lines.join("\n")}\n`);
  const script = `#!/bin/sh\nprintf '%s\\n' "$@" >"$HOME/heard"\ncat >>"$HOME/heard"\ncat ${file}\nexit ${code}\n`;
  world.settings({ backends: { [backend]: { command: [world.program("replay", script)], ...settings } } });
  return backend;
}

describe.each([...RECORDED, "antigravity", "mcode"])("%s", (name) => {
  test("its final event decides the outcome, whatever the exit code", async ({ world }) => {
    const { run } = await connectMcp(world);
    const replay = (lines, options) =>
      run({ prompt: "go", access: "edit", runtime: replaying(world, name, lines, options) });
    const lines = stream(name, "answer");
    const { id, ...answered } = await replay(lines, { exit: 1 });
    expect(answered).toMatchObject({ outcome: "success", result: "The answer.", usage: { input: 200, output: 20 } });
    const folder = join(world.agentDir, "deputy/jobs", id);
    await expect.poll(() => world.records()[0]?.life.phase, { timeout: 30_000 }).toBe("ended");
    await expect.poll(() => world.exists(join(folder, "transcript.jsonl")), { timeout: 30_000 }).toBe(true);
    await expect
      .poll(() => world.read(join(folder, "transcript.jsonl")), { timeout: 30_000 })
      .toMatch(/"kind":"tool","text":"[^\n]*echo hello/);
    const conversationId = world.records()[0].conversation.id;
    expect(conversationId).not.toBe("");
    expect(lines.join()).toContain(JSON.stringify(conversationId));

    const beforeAnswer = lines.slice(
      0,
      lines.findIndex((line) => line.includes("The answer.")),
    );
    expect(await replay(beforeAnswer, { exit: 0 })).toMatchObject({
      outcome: "error",
      result: "Let me look.",
      error: expect.stringMatching(/before it (finished|answered)/),
    });
    if (RECORDED.includes(name)) expect((await replay(stream(name, "401"))).outcome).toBe("auth");
  });
});

test("antigravity's empty success after a denied action is a failure", async ({ world }) => {
  const { run } = await connectMcp(world);
  const runtime = replaying(world, "antigravity", stream("antigravity", "denied"));
  expect(await run({ prompt: "go", access: "edit", runtime })).toMatchObject({
    outcome: "error",
    error: expect.stringContaining("write_file"),
  });
});

test.for(["antigravity", "mcode"])(
  "%s runs a read-only agent only if the user accepts that",
  async (name, { world }) => {
    const { run } = await connectMcp(world);
    const scout = (settings) =>
      run({ prompt: "go", agent: "scout", runtime: replaying(world, name, stream(name, "answer"), { settings }) });
    expect((await scout()).refusal).toContain(`backends.${name}.acceptUnenforcedReadOnly`);
    expect(world.exists(join(world.home, "heard"))).toBe(false);
    expect((await scout({ acceptUnenforcedReadOnly: true })).notes.join()).toContain("nothing enforces it");
  },
);

test("a CLI is told of the instruction files and skills that it would not find", async ({ world }) => {
  for (const path of ["AGENTS.md", "CLAUDE.md", ".pi/skills/one/SKILL.md", ".agents/skills/two/SKILL.md"])
    world.write(path, "");
  const { run } = await connectMcp(world);
  await run({ prompt: "go", runtime: replaying(world, "codex", stream("codex", "answer")) });
  const heard = world.read(join(world.home, "heard"));
  expect(heard).toContain("instructions are in CLAUDE.md. ");
  expect(heard).toContain("skills are in .pi/skills, each");
});
