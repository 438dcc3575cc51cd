import { Refusal } from "../common/errors.ts";
import { didYouMean } from "../common/search.ts";
import { agentOverride, type Settings } from "../common/settings.ts";
import { oneLine } from "../common/text.ts";
import type { Scope } from "../common/vocabulary.ts";
import { type Agent, describeProblem, type Layer, type Problem, type Reading } from "./agent.ts";
import { exportName } from "./export/stamp.ts";
import { findAgentFiles } from "./find.ts";
import { type AgentFolder, agentFolders, type Place } from "./folders.ts";
import { readAgentFile } from "./read.ts";

/** Highest priority first. */
const LAYERS_OF: Record<Scope, Layer[]> = {
  user: ["user", "bundled"],
  project: ["project", "bundled"],
  both: ["project", "user", "bundled"],
};

export interface Catalog {
  scope: Scope;
  /** By name in lower case. */
  agents: Map<string, Agent>;
  /** Names held by a file that did not load. A lower layer's agent, perhaps with wider access, never stands in. */
  broken: Map<string, Problem>;
  shadowed: { agent: Agent; by: string }[];
  hidden: Agent[];
  outOfScope: Agent[];
  problems: Problem[];
}

/** By folder, then by path. Every call looks at the disk; only the parsing of unchanged files is saved. */
const parsed = new Map<string, Map<string, { stamp: string; reading: Reading }>>();

export function readFolder(home: AgentFolder): Reading[] {
  const key = `${home.layer} ${home.dialect} ${home.folder}`;
  const { files, problems } = findAgentFiles(home);
  const before = parsed.get(key);
  const now = new Map(
    files.map((file) => {
      const known = before?.get(file.path);
      return [
        file.path,
        known?.stamp === file.stamp
          ? known
          : { stamp: file.stamp, reading: readAgentFile({ ...home, path: file.path }) },
      ];
    }),
  );
  parsed.set(key, now);
  return [...Array.from(now.values(), (entry) => entry.reading), { problems }];
}

export function loadCatalog(place: Place, scope: Scope, settings: Pick<Settings, "agents">): Catalog {
  const catalog: Catalog = {
    scope,
    agents: new Map(),
    broken: new Map(),
    shadowed: [],
    hidden: [],
    outOfScope: [],
    problems: [],
  };
  const folders = agentFolders(place);
  const layers = LAYERS_OF[scope];
  const readLayer = (layer: Layer): Reading[] => folders.filter((folder) => folder.layer === layer).flatMap(readFolder);
  /** What sync calls the exports of these sources, which may not be what the sources are called. */
  const exported = new Set<string>();
  for (const { agent, name, problems } of layers.flatMap(readLayer)) {
    catalog.problems.push(...problems);
    const key = (agent?.name ?? name)?.toLowerCase();
    if (!key || (agent?.isExport && exported.has(key))) continue;
    if (!agent || agent.dialect === "source") exported.add(exportName(key));
    const winner = catalog.agents.get(key) ?? catalog.broken.get(key);
    if (!agent) {
      if (!winner && problems[0]) catalog.broken.set(key, problems[0]);
    } else if (agentOverride(settings, key).hidden) catalog.hidden.push(agent);
    else if (!winner) catalog.agents.set(key, agent);
    else if (!agent.isExport) catalog.shadowed.push({ agent, by: winner.path });
  }
  const others = LAYERS_OF.both.filter((layer) => !layers.includes(layer)).flatMap(readLayer);
  catalog.outOfScope = others.flatMap(({ agent }) => agent ?? []);
  return catalog;
}

export function findAgent(catalog: Catalog, name: string): Agent {
  const key = name.trim().toLowerCase();
  const agent = catalog.agents.get(key);
  if (agent) return agent;
  const named = (other: Agent): boolean => other.name.toLowerCase() === key;
  const quoted = `"${oneLine(name, 100)}"`;
  const problem = catalog.broken.get(key);
  if (problem) throw new Refusal("invalid", `Agent ${quoted} did not load. ${describeProblem(problem)}`);
  if (catalog.hidden.some(named)) {
    throw new Refusal(
      "not_found",
      `Agent ${quoted} is hidden by the \`agents\` setting in deputy.json. Remove its \`hidden\` to use it.`,
    );
  }
  const elsewhere = catalog.outOfScope.find(named);
  if (elsewhere) {
    const { layer, path } = elsewhere;
    throw new Refusal(
      "not_found",
      `${quoted} is a ${layer} agent (${path}), outside the scope "${catalog.scope}". Use the scope "${layer}" or "both".`,
    );
  }
  const names = Array.from(catalog.agents.values(), (known) => known.name);
  const hint = didYouMean(name, names) || ` The agents are: ${oneLine(names.join(", "), 400)}.`;
  throw new Refusal("not_found", `There is no agent ${quoted}.${hint}`);
}
