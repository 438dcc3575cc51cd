import { join } from "node:path";
import { Type } from "@sinclair/typebox";
import { type Agent, describeProblem } from "../../agents/agent.ts";
import { sync } from "../../agents/export/sync.ts";
import { TARGET_NAMES, type TargetName } from "../../agents/export/targets.ts";
import { PiPool } from "../../backends/pi/pool.ts";
import { Backends } from "../../backends/registry.ts";
import { Refusal } from "../../common/errors.ts";
import { isFolder } from "../../common/files.ts";
import { projectFolders, shortPath } from "../../common/paths.ts";
import { readUserSettings } from "../../common/settings.ts";
import { counted } from "../../common/text.ts";
import { placeOf } from "../standalone.ts";
import { type Command, readArguments, switchFlag, textFlag, UsageError, warn } from "./command.ts";

const USUAL_TARGETS: TargetName[] = ["claude", "cursor", "codex"];

export const syncCommand: Command = {
  usage: "sync [--to opencode,gemini] [--check] [--force] [--cwd DIR]",
  summary: "Write agents-src/*.md out for Claude Code, Cursor and Codex",
  async run(args) {
    const { flags } = readArguments(args, {
      to: Type.Array(textFlag),
      check: switchFlag,
      force: switchFlag,
      cwd: textFlag,
    });
    const added = (flags.to ?? [])
      .flatMap((names) => names.toLowerCase().split(/\s*,\s*/))
      .map((name) => {
        const target = TARGET_NAMES.find((known) => known === name);
        if (!target) throw new UsageError(`--to takes ${TARGET_NAMES.join(", ")}; not "${name}".`);
        return target;
      });
    const { cwd, agentDir } = placeOf(flags.cwd);
    const root = projectFolders(cwd).find((folder) => isFolder(join(folder, "agents-src")));
    if (!root)
      throw new Refusal(
        "not_found",
        "This project has no agents-src folder. Make one, with a Markdown file for each agent.",
      );
    const backends = new Backends(new PiPool(), readUserSettings(agentDir));
    const backendOf = (agent: Agent): string | undefined =>
      (
        backends.find(agent.model?.split(":")[0] ?? "") ??
        (agent["run-agent"] ? backends.get(agent["run-agent"]) : undefined)
      )?.name;
    const result = sync({
      root,
      targets: [...USUAL_TARGETS, ...added],
      check: flags.check ?? false,
      force: flags.force ?? false,
      backendOf,
    });
    const { errors, warnings, files, strays } = result;
    for (const problem of [...errors, ...warnings])
      warn(describeProblem({ ...problem, path: shortPath(problem.path, cwd) }));
    const conflicts = files.filter(({ state }) => state === "conflict");
    for (const { path } of conflicts)
      warn(
        `${shortPath(path, cwd)} was not written by sync, or was edited since. Move your changes to its source, then use --force.`,
      );
    const lines = [
      ...files.map(
        ({ path, state, remarks }) =>
          `${state.padEnd(10)}${shortPath(path, cwd)}${remarks.length > 0 ? ` (${remarks.join("; ")})` : ""}`,
      ),
      ...strays.map((path) => `${"stray".padEnd(10)}${shortPath(path, cwd)} (it has no source, and is left alone)`),
    ];
    const text =
      errors.length > 0
        ? `Nothing was written: the sources have ${counted(errors.length, "error")}.`
        : lines.join("\n") || "agents-src holds no agents.";
    return {
      text,
      json: result,
      exitCode: errors.length > 0 || conflicts.length > 0 || files.some(({ state }) => state === "stale") ? 1 : 0,
    };
  },
};
