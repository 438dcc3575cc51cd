import { existsSync } from "node:fs";
import { dirname, extname, sep } from "node:path";
import { messageOf, Refusal } from "../common/errors.ts";
import { isFolder } from "../common/files.ts";
import { isInside } from "../common/paths.ts";
import type { Agent, Dialect, Problem, Reading } from "./agent.ts";
import { readFolder } from "./catalog.ts";
import { type AgentFolder, agentFolders, type Place, PROJECT_FOLDERS } from "./folders.ts";
import { readAgentFile } from "./read.ts";
import { isForeignTool, PI_TOOLS } from "./tool-names.ts";

/** Other tools send every description with every request. */
const DESCRIPTION_TOKENS = 15_000;
const CHARACTERS_PER_TOKEN = 4;

const NAME_RULES: Partial<Record<Dialect, [RegExp, string]>> = {
  claude: [/^[a-z0-9-]+$/, "Claude Code asks for lowercase letters, digits and hyphens"],
  gemini: [/^[a-z0-9_-]+$/, "Gemini CLI takes only lowercase letters, digits, hyphens and underscores"],
};

/** Keys that limit an agent here, and that the file's own tool passes over. */
const IGNORED_LIMITS: Partial<Record<Dialect, { keys: string[]; advice: string }>> = {
  claude: {
    keys: ["readonly", "permission", "permissions", "allowed-tools", "disallowed_tools", "sandbox_mode", "max_turns"],
    advice: "`tools`, `disallowedTools` or `maxTurns`",
  },
  cursor: {
    keys: ["tools", "disallowedTools", "permission", "permissionMode", "sandbox_mode"],
    advice: "`readonly: true`",
  },
  codex: { keys: ["tools", "disallowedTools", "readonly", "permission"], advice: "`sandbox_mode`" },
  gemini: {
    keys: ["readonly", "permission", "permissionMode", "disallowedTools", "maxTurns"],
    advice: "`tools` or `max_turns`",
  },
  opencode: { keys: ["readonly", "disallowedTools", "permissionMode", "maxTurns"], advice: "`permission` or `steps`" },
};

export interface CheckResult {
  agents: number;
  problems: Problem[];
}

/** With no paths, checks the user's and the project's folders. `findBackend` throws for one that is unknown. */
export function checkAgents(place: Place, paths: string[], findBackend: (name: string) => unknown): CheckResult {
  const known = agentFolders(place).filter(({ layer }) => layer !== "bundled");
  const readings =
    paths.length === 0
      ? known.flatMap(readFolder)
      : [...new Set(paths)].flatMap((path) => readPath(path, place, known));
  const agents = [...new Map(readings.flatMap(({ agent }) => (agent ? [[agent.path, agent] as const] : []))).values()];
  const siblings = [...Map.groupBy(agents, ({ folder }) => folder).values()];
  const problems = [
    ...readings.flatMap((reading) => reading.problems),
    ...agents.flatMap(ownToolProblems),
    ...agents.flatMap((agent) => backendProblems(agent, findBackend)),
    ...siblings.flatMap((group) => duplicateNames(group, (name) => name.toLowerCase())),
    ...Array.from(Map.groupBy(agents, ({ dialect }) => dialect).values()).flatMap(longDescriptions),
  ];
  return { agents: agents.length, problems: problems.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line) };
}

function readPath(path: string, place: Place, known: AgentFolder[]): Reading[] {
  if (!existsSync(path))
    throw new Refusal("not_found", `${path} does not exist. Give an agent file, a folder of them, or a project.`);
  const homeOf = (folder: string, fallback: Dialect): AgentFolder => {
    const named = PROJECT_FOLDERS.find(
      ([name]) => name !== "agents" && `${folder}${sep}`.includes(`${sep}${name.replaceAll("/", sep)}${sep}`),
    );
    const dialect =
      known.find((home) => home.dialect !== "kosmos" && isInside(home.folder, folder))?.dialect ??
      named?.[1] ??
      fallback;
    return { folder, layer: "project", dialect };
  };
  if (!isFolder(path)) {
    const dialect = path.endsWith(`${sep}AGENT.md`)
      ? "kosmos"
      : ({ ".toml": "codex", ".txt": "plain" } as const)[extname(path)];
    const reading = readAgentFile({ ...homeOf(dirname(path), dialect ?? "pi"), path });
    const notAnAgent: Problem = {
      path,
      line: 1,
      severity: "warning",
      message: "This is not a subagent: it is a template, a primary agent, or disabled.",
    };
    return [reading.agent || reading.problems.length > 0 ? reading : { problems: [notAnAgent] }];
  }
  const inside = agentFolders({ ...place, cwd: path }).filter(
    ({ folder, layer }) => layer !== "bundled" && isInside(path, folder),
  );
  const asProject = inside.flatMap(readFolder).filter(({ agent, problems }) => agent || problems.length > 0);
  if (asProject.length > 0) return asProject;
  const home = homeOf(path, "pi");
  return [home, ...(home.dialect === "pi" ? [{ ...home, dialect: "codex" as const }] : [])].flatMap(readFolder);
}

export function duplicateNames(agents: Agent[], keyOf: (name: string) => string): Problem[] {
  return Array.from(Map.groupBy(agents, ({ name }) => keyOf(name)).values()).flatMap(([first, ...others]) =>
    others.map((agent) =>
      problemAt(
        agent,
        "name",
        "error",
        `The name "${agent.name}" is taken by ${first?.path}, so only that one is used. Rename one.`,
      ),
    ),
  );
}

export function backendProblems(agent: Agent, findBackend: (name: string) => unknown): Problem[] {
  try {
    if (agent["run-agent"]) findBackend(agent["run-agent"]);
    return [];
  } catch (error) {
    return [problemAt(agent, "run-agent", "error", messageOf(error))];
  }
}

function ownToolProblems(agent: Agent): Problem[] {
  const { dialect, name, access, origins } = agent;
  const problems: Problem[] = [];
  const [pattern, rule] = NAME_RULES[dialect] ?? [];
  if (pattern && !pattern.test(name))
    problems.push(problemAt(agent, "name", "error", `"${name}" works here, but ${rule}. Rename it.`));
  const { keys = [], advice } = IGNORED_LIMITS[dialect] ?? {};
  const limits = new Map(
    Object.values(origins)
      .flat()
      .map(({ key, line }) => [key, line]),
  );
  for (const [key, line] of limits) {
    if (!keys.includes(key)) continue;
    problems.push({
      path: agent.path,
      line,
      severity: "error",
      message: `\`${key}\` limits this agent here, but ${dialect} ignores it. For ${dialect}, use ${advice}.`,
    });
  }
  if (dialect === "opencode" && limits.has("permissions") && limits.has("tools")) {
    problems.push({
      path: agent.path,
      line: limits.get("permissions") ?? 1,
      severity: "warning",
      message: "OpenCode v1 reads `permission`, not `permissions`. Rename the key if you use v1.",
    });
  }
  for (const field of ["tools", "disallowedTools"] as const) {
    const isUnknown = (tool: string): boolean =>
      !PI_TOOLS.includes(tool) &&
      !isForeignTool(tool) &&
      !/^mcp_|\*/.test(tool) &&
      !agent.problems.some(({ message }) => message.includes(`\`${tool}\``));
    const unknown = access[field]?.filter(isUnknown) ?? [];
    if (unknown.length > 0)
      problems.push(
        problemAt(
          agent,
          field,
          "warning",
          `Unknown tool: ${unknown.join(", ")}. Correct it, unless an extension provides it.`,
        ),
      );
  }
  return problems;
}

function longDescriptions(agents: Agent[]): Problem[] {
  const tokens = Math.round(
    agents.reduce((sum, { description }) => sum + description.length, 0) / CHARACTERS_PER_TOKEN,
  );
  const [longest] = agents.toSorted((a, b) => b.description.length - a.description.length);
  if (!longest || tokens <= DESCRIPTION_TOKENS) return [];
  const message = `The descriptions of these ${agents.length} agents come to about ${tokens} tokens, over ${DESCRIPTION_TOKENS}. Shorten them, this longest one first.`;
  return [problemAt(longest, "description", "error", message)];
}

function problemAt({ path, origins }: Agent, field: string, severity: Problem["severity"], message: string): Problem {
  return { path, line: origins[field]?.[0]?.line ?? 1, severity, message };
}
