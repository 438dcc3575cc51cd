import { type Agent, describeProblem, FIELD_SCHEMAS, type FieldName } from "../../agents/agent.ts";
import { type Catalog, findAgent, loadCatalog } from "../../agents/catalog.ts";
import { checkAgents } from "../../agents/check.ts";
import { describeCatalog, matchingAgents } from "../../agents/listing.ts";
import { createAgentFile } from "../../agents/starter.ts";
import { PiPool } from "../../backends/pi/pool.ts";
import { Backends } from "../../backends/registry.ts";
import { Refusal } from "../../common/errors.ts";
import { resolveTyped, shortPath } from "../../common/paths.ts";
import { oneOf } from "../../common/schema.ts";
import { agentOverride, readProjectSettings, readUserSettings, type Settings } from "../../common/settings.ts";
import { counted, oneLine, paragraphs } from "../../common/text.ts";
import { SCOPES, type Scope } from "../../common/vocabulary.ts";
import { type ConsentRequest, rememberConsent } from "../../plans/consent.ts";
import { modelWish } from "../../plans/model-wish.ts";
import { agentRequest, loadSettings, settingsRequest } from "../../plans/project.ts";
import { placeOf, refuseInsideSubagent, standaloneConsent } from "../standalone.ts";
import { type Command, readArguments, switchFlag, textFlag, UsageError, warn } from "./command.ts";

export const PLACE_FLAGS = { cwd: textFlag, "agents-dir": textFlag, scope: oneOf(SCOPES) };
const PLACE_USAGE = "[--cwd DIR] [--agents-dir DIR] [--scope user|project|both]";

export async function openCatalog(flags: {
  cwd?: string;
  "agents-dir"?: string;
  scope?: Scope;
}): Promise<{ catalog: Catalog; settings: Settings; cwd: string; agentDir: string }> {
  const place = placeOf(flags.cwd, flags["agents-dir"]);
  const { settings, notes } = await loadSettings({ ...place, consent: standaloneConsent(place) });
  notes.forEach(warn);
  return { ...place, settings, catalog: loadCatalog(place, flags.scope ?? "both", settings) };
}

function backendOf(agent: Agent, settings: Settings): string {
  return modelWish({}, agent, { settings, backends: new Backends(new PiPool(), settings) }).backend.name;
}

function nameFrom(words: string[]): string {
  if (words.length === 0) throw new UsageError("Name an agent.");
  return words.join(" ");
}

export const list: Command = {
  usage: `list [query] ${PLACE_USAGE}`,
  summary: "List the agents",
  async run(args) {
    const { flags, words } = readArguments(args, PLACE_FLAGS, Number.POSITIVE_INFINITY);
    const { catalog, settings, cwd } = await openCatalog(flags);
    const query = words.join(" ");
    const agents = matchingAgents(catalog, query).map(
      ({ name, description, family, layer, dialect, path, model, access }) => ({
        name,
        description,
        family,
        layer,
        dialect,
        path,
        model,
        ...access,
      }),
    );
    const shadowed = catalog.shadowed.map(({ agent, by }) => ({ name: agent.name, path: agent.path, by }));
    return {
      text: describeCatalog(catalog, settings, cwd, query, Number.POSITIVE_INFINITY),
      json: { agents, shadowed, problems: catalog.problems },
    };
  },
};

export const show: Command = {
  usage: `show <name> ${PLACE_USAGE}`,
  summary: "Show an agent as it will run, and where each value comes from",
  async run(args) {
    const { flags, words } = readArguments(args, PLACE_FLAGS, Number.POSITIVE_INFINITY);
    const { catalog, settings, cwd } = await openCatalog(flags);
    const agent = findAgent(catalog, nameFrom(words));
    const override: Record<string, unknown> = agentOverride(settings, agent.name);
    const own = Object.fromEntries((Object.keys(FIELD_SCHEMAS) as FieldName[]).map((field) => [field, agent[field]]));
    const defaults: Record<string, unknown> = {
      model: "inherit",
      thinking: "inherit",
      context: "isolated",
      isolation: "none",
      timeout: settings.timeoutSeconds,
      tools: "the backend's usual",
    };
    const inFile = (field: string): string | undefined =>
      agent.origins[field]?.map(({ key, line }) => `line ${line}, ${key}`).join("; ");
    const fields = Object.entries({ ...own, ...agent.access }).flatMap(([field, written]) => {
      const value = override[field] ?? written ?? defaults[field];
      const implied = {
        permission:
          agent.origins.tools && agent.access.permission === "read-only" ? "its tools, which only read" : undefined,
        name: "the file's name",
        description: "the first line of prose",
        timeout: "timeoutSeconds in deputy.json, or its default",
      }[field];
      const from =
        field in override ? `agents.${agent.name} in deputy.json` : (inFile(field) ?? implied ?? "the default");
      return value === undefined || (field === "disallowedTools" && !inFile(field))
        ? []
        : [[field, { value, from }] as const];
    });
    fields.push(["backend", { value: backendOf(agent, settings), from: "its model and run-agent" }]);
    const rows = fields.map(
      ([field, { value, from }]) =>
        `${field.padEnd(22)}${oneLine(typeof value === "string" ? value : JSON.stringify(value), 2000)}  (${from})`,
    );
    const { path, layer, dialect, instructions, problems } = agent;
    return {
      text: paragraphs(
        `${shortPath(path, cwd)} (${layer}, ${dialect})`,
        rows.join("\n"),
        problems.map(describeProblem).join("\n"),
        instructions,
      ),
      json: { path, layer, dialect, fields: Object.fromEntries(fields), instructions, problems },
    };
  },
};

export const create: Command = {
  usage: "new <name> [description] [--cwd DIR]",
  summary: "Write a starter agent in .pi/prompts",
  async run(args) {
    const { flags, words } = readArguments(args, { cwd: textFlag }, Number.POSITIVE_INFINITY);
    const { cwd } = placeOf(flags.cwd);
    const name = nameFrom(words.slice(0, 1));
    const path = await createAgentFile(cwd, name, words.slice(1).join(" "));
    return {
      text: `Wrote ${shortPath(path, process.cwd())}. Run it with:\ndeputy run --agent ${name} --prompt "<task>"`,
      json: { name, path },
    };
  },
};

export const check: Command = {
  usage: "check [paths…]",
  summary: "Find what would keep an agent from loading, or from being limited",
  async run(args) {
    const { words } = readArguments(args, {}, Number.POSITIVE_INFINITY);
    const place = placeOf();
    const backends = new Backends(new PiPool(), readUserSettings(place.agentDir));
    const { agents, problems } = checkAgents(
      place,
      words.map((path) => resolveTyped(place.cwd, path)),
      (name) => backends.get(name),
    );
    const errors = problems.filter(({ severity }) => severity !== "warning").length;
    const lines = problems.map(
      ({ path, line, severity, message }) =>
        `${shortPath(path, place.cwd)}:${line}: ${severity === "fatal" ? "error (not loaded)" : severity}: ${message}`,
    );
    const summary = `${counted(agents, "agent")}, ${counted(errors, "error")}, ${counted(problems.length - errors, "warning")}`;
    return { text: [...lines, summary].join("\n"), json: { agents, problems }, exitCode: errors > 0 ? 1 : 0 };
  },
};

export const trust: Command = {
  usage: "trust <name> | --settings [--cwd DIR] [--agents-dir DIR]",
  summary: "Consent to a project's agent or settings, until the file changes",
  async run(args) {
    refuseInsideSubagent();
    const { flags, words } = readArguments(
      args,
      { cwd: textFlag, "agents-dir": textFlag, settings: switchFlag },
      Number.POSITIVE_INFINITY,
    );
    const { cwd, agentDir } = placeOf(flags.cwd);
    const requestFor = async (): Promise<ConsentRequest> => {
      if (flags.settings) {
        const project = readProjectSettings(cwd);
        if (!project)
          throw new Refusal("not_found", "This project has no .pi/deputy.json, so there is nothing to consent to.");
        return settingsRequest(project);
      }
      const { catalog, settings } = await openCatalog(flags);
      const agent = findAgent(catalog, nameFrom(words));
      if (agent.layer !== "project")
        throw new Refusal("invalid", `${agent.name} is a ${agent.layer} agent, which needs no consent.`);
      return agentRequest(agent, backendOf(agent, settings));
    };
    const request = await requestFor();
    await rememberConsent(agentDir, request, true);
    return {
      text: [`Allowed until it changes: ${shortPath(request.path, cwd)}`, ...request.facts].join("\n"),
      json: { path: request.path, facts: request.facts },
    };
  },
};
