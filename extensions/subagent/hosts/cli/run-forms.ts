import { join, resolve } from "node:path";
import { describeProblem, type Problem } from "../../agents/agent.ts";
import { readFolder } from "../../agents/catalog.ts";
import type { Place } from "../../agents/folders.ts";
import { isFolder } from "../../common/files.ts";
import { resolveTyped } from "../../common/paths.ts";
import { THINKING_LEVELS } from "../../common/vocabulary.ts";
import type { ModelStyle } from "../../plans/plan.ts";
import { placeOf } from "../place.ts";
import { openCatalog, type PlaceFlags } from "./catalog.ts";
import { type Output, UsageError, warn } from "./command.ts";

interface AgentList {
  agents: { name: string; description: string }[];
  agents_dir: string;
}

/** What differs between the two ways to run an agent from the command line. */
export interface RunForm {
  format: Output["format"];
  modelStyle: ModelStyle;
  /** Whose code a failed job's `exit_code` holds. */
  exitCodeFrom: "deputy" | "the backend";
  effort(written: string): string;
  place(flags: PlaceFlags): Place;
  list(flags: PlaceFlags): Promise<AgentList>;
}

/** `deputy run --agent …` */
export const OWN_FORM: RunForm = {
  format: "json",
  modelStyle: "backend",
  exitCodeFrom: "deputy",
  effort(written) {
    if (THINKING_LEVELS.some((level) => level === written)) return written;
    throw new UsageError(`--effort must be one of ${THINKING_LEVELS.join(", ")}.`);
  },
  place: (flags) => placeOf(flags.cwd, flags["agents-dir"]),
  async list(flags) {
    const { catalog, cwd } = await openCatalog(flags);
    warnOf(catalog.problems);
    return {
      agents: Array.from(catalog.agents.values(), ({ name, description }) => ({ name, description })),
      agents_dir: resolve(flags["agents-dir"] ?? resolve(cwd, process.env.SUB_AGENTS_DIR ?? ".agents")),
    };
  },
};

/** `deputy --agent …`, as scripts written for the sub-agents-skills runner call it. */
export const RUNNER_FORM: RunForm = {
  format: "json line",
  modelStyle: "runner",
  exitCodeFrom: "the backend",
  effort: (written) => written,
  place(flags) {
    const folder = runnersFolder(flags);
    // A named folder that is missing is refused, or else another folder's agent of the same name would run.
    return placeOf(flags.cwd, namedFolder(flags) || isFolder(folder) ? folder : undefined);
  },
  async list(flags) {
    const folder = runnersFolder(flags);
    const readings = readFolder({ folder, layer: "project", dialect: "plain" });
    warnOf(readings.flatMap(({ problems }) => problems));
    const agents = readings.flatMap(({ agent }) => (agent ? { name: agent.name, description: agent.description } : []));
    const isFirstOfItsName = ({ name }: { name: string }, index: number): boolean =>
      agents.findIndex((other) => other.name === name) === index;
    return { agents: agents.filter(isFirstOfItsName), agents_dir: folder };
  },
};

function namedFolder(flags: PlaceFlags): string | undefined {
  return flags["agents-dir"] || process.env.SUB_AGENTS_DIR || undefined;
}

/** The runner reads one folder, and takes a relative path from the process's folder rather than from `--cwd`. */
function runnersFolder(flags: PlaceFlags): string {
  return resolveTyped(process.cwd(), namedFolder(flags) ?? join(flags.cwd ?? ".", ".agents"));
}

function warnOf(problems: Problem[]): void {
  for (const problem of problems) warn(describeProblem(problem));
}
