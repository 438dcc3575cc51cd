import { join } from "node:path";
import { expect, test } from "../support/test.ts";
import { CLIS, install } from "./support.ts";

const NAMES = ["claude", "codex", "gemini", "grok", "opencode v1", "opencode v2", "command-code"];

test.for(NAMES)(
  "%s: a transcript has what the CLI reports of results, edits and thinking",
  async (name, { world, model }) => {
    const { shell, write } = CLIS[name];
    const thinkingCall = { ...shell("echo one2"), reasoning: "Look first." };
    model.on("Explain", thinkingCall, shell("cat missing.txt"), write(join(world.cwd, "a.txt"), "new"), "done");
    const run = await world.deputy([
      "run",
      "--agent",
      "worker",
      "--model",
      install(world, name),
      "--prompt",
      "Explain",
      "--json",
    ]);
    const shown = await world.deputy(["jobs", JSON.parse(run.stdout).id, "--transcript", "--thinking", "--json"]);
    const { transcript } = JSON.parse(shown.stdout);
    const textOf = (wanted) => transcript.flatMap(({ kind, text }) => (kind === wanted ? text : [])).join("\n");
    expect.soft(textOf("result")).toContain("one2");
    const marksFailedCommands = name !== "gemini" && name !== "command-code";
    expect.soft(textOf(marksFailedCommands ? "error" : "result")).toContain("No such file");
    expect.soft(textOf("diff")).toBe(name === "codex" ? "" : "+ new");
    expect.soft(textOf("thinking")).toBe(name === "gemini" ? "" : "Look first.");
  },
);
