import { changesNoFiles } from "../common/access.ts";
import { shortPath } from "../common/paths.ts";
import { search } from "../common/search.ts";
import { agentOverride, type Settings } from "../common/settings.ts";
import { counted, oneLine, paragraphs } from "../common/text.ts";
import { type Agent, describeProblem, FAMILIES } from "./agent.ts";
import type { Catalog } from "./catalog.ts";

const LISTED_AGENTS = 40;
const LISTED_REMARKS = 10;

export function matchingAgents({ agents }: Catalog, query = ""): Agent[] {
  return search(
    query,
    [...agents.values()],
    [(agent) => agent.name, (agent) => agent.description.slice(0, 300), (agent) => agent.family ?? ""],
  );
}

/** The agents as a model reads them. `cap` keeps hundreds of files from flooding its context. */
export function describeCatalog(
  catalog: Catalog,
  settings: Settings,
  cwd: string,
  query?: string,
  cap: number = LISTED_AGENTS,
): string {
  const matches = matchingAgents(catalog, query);
  // The tool's description names the bundled agents, so a long list must not push them out.
  const shown = (
    query ? matches : matches.toSorted((a, b) => Number(b.layer === "bundled") - Number(a.layer === "bundled"))
  ).slice(0, cap);
  const groups = [...FAMILIES, undefined].map((family) => {
    const lines = shown.filter((agent) => agent.family === family).map((agent) => describeAgent(agent, settings, cwd));
    return lines.length > 0 && [`## ${family ?? "other"}`, ...lines].join("\n");
  });
  const section = (title: string, lines: string[]): string | false => {
    const more = lines.length - Math.max(LISTED_REMARKS, cap / 4);
    const listed = more > 0 ? [...lines.slice(0, -more), `… and ${more} more; \`deputy check\` has them all.`] : lines;
    return lines.length > 0 && [`## ${title}`, ...listed.map((line) => `- ${oneLine(line, 500)}`)].join("\n");
  };
  const outside = catalog.outOfScope;
  return paragraphs(
    ...groups,
    matches.length === 0 && `No agent matches "${oneLine(query ?? "")}". Leave the query out to see them all.`,
    matches.length > shown.length &&
      `${matches.length - shown.length} more are not shown. Narrow the list with a query.`,
    section(
      "Failed to load",
      catalog.problems
        .filter(({ severity }) => severity === "fatal")
        .map((problem) => describeProblem({ ...problem, path: shortPath(problem.path, cwd) })),
    ),
    section(
      "Shadowed",
      catalog.shadowed.map(({ agent, by }) => `${agent.name} (${sourceOf(agent, cwd)}), by ${shortPath(by, cwd)}`),
    ),
    outside[0] &&
      `The scope "${catalog.scope}" hides ${counted(outside.length, `${outside[0].layer} agent`)}. The scope "both" shows every agent.`,
  );
}

function sourceOf(agent: Agent, cwd: string): string {
  return agent.layer === "bundled" ? "bundled" : `${agent.layer}, ${shortPath(agent.path, cwd)}`;
}

function describeAgent(agent: Agent, settings: Settings, cwd: string): string {
  const { access } = agent;
  const override = agentOverride(settings, agent.name);
  const thinking = override.thinking ?? agent.thinking;
  const facts = [
    sourceOf(agent, cwd),
    `model ${override.model ?? ([agent["run-agent"], agent.model].filter(Boolean).join(":") || "inherit")}${thinking ? ` (${thinking})` : ""}`,
    changesNoFiles(access) && access.permission !== "read-only" ? "changes no files" : access.permission,
    access.tools && `tools: ${access.tools.join(", ") || "none"}`,
    access.disallowedTools.length > 0 && `not: ${access.disallowedTools.join(", ")}`,
    agent.context && `context ${agent.context}`,
    agent.isolation === "worktree" && "worktree",
    agent.background && "background",
    agent.sessionStrategy,
    agent.problems[0] && `warning: ${agent.problems[0].message}`,
  ];
  return `- ${agent.name}: ${oneLine(agent.description, 240)}\n  ${oneLine(facts.filter(Boolean).join(" · "), 500)}`;
}
