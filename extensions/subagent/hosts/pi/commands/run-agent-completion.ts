import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { type Catalog, loadCatalog } from "../../../agents/catalog.ts";
import { modelName } from "../../../backends/pi/models.ts";
import { Backends } from "../../../backends/registry.ts";
import { isRefusal } from "../../../common/errors.ts";
import { search } from "../../../common/search.ts";
import { oneLine } from "../../../common/text.ts";
import { SCOPES, THINKING_LEVELS } from "../../../common/vocabulary.ts";
import { loadSettings } from "../../../plans/project.ts";
import type { Session } from "../session/session.ts";
import { FLAGS, parseFlags, quoteName } from "./run-agent-arguments.ts";

const SHOWN = 50;

type Choice = [word: string, description?: string];

/** Null once the task has begun, and for a line that the command would refuse. */
export async function completeRunAgent(session: Session, typed: string): Promise<AutocompleteItem[] | null> {
  try {
    return await complete(session, typed);
  } catch (error) {
    if (isRefusal(error)) return null;
    throw error;
  }
}

async function complete(session: Session, typed: string): Promise<AutocompleteItem[] | null> {
  if (typed.length > 500) return null;
  const [, before = "", flagWithGap = "", flag, word = ""] =
    /^(.*?)((--scope|--model|--thinking)(?:=|\s+))?("[^"]*|\S*)$/s.exec(typed) ?? [];
  const { flags, rest } = parseFlags(before);
  if (rest) return null;
  const caller = session.caller(undefined, { mayAsk: false });
  const { settings } = await loadSettings(caller);
  const catalog = (): Catalog => loadCatalog(caller, flags["--scope"] ?? settings.agentScope, settings);
  let choices: Choice[];
  if (flag === "--scope") choices = SCOPES.map((scope) => [scope]);
  else if (flag === "--thinking") choices = THINKING_LEVELS.map((level) => [level]);
  else if (flag === "--model") {
    const { available } = await caller.piModels(settings);
    const named = Array.from(catalog().agents.values()).flatMap(({ model, name, "run-agent": backend }): Choice[] =>
      model ? [[backend ? `${backend}:${model}` : model, `named by ${name}`]] : [],
    );
    const prefixes = new Backends(session.runtime.pool, settings).all.map(
      ({ name }): Choice => [`${name}:`, "backend"],
    );
    const all = [...available.map((model): Choice => [modelName(model)]), ...named, ...prefixes];
    choices = Array.from(Map.groupBy(all, ([name]) => name).values()).flatMap((same) => same.slice(0, 1));
  } else if (word.startsWith("-")) choices = Object.entries(FLAGS).filter(([name]) => !(name in flags));
  else choices = Array.from(catalog().agents.values(), ({ name, description }) => [name, description]);
  const matches = search(word.replace(/^"/, ""), choices, [([name]) => name]).slice(0, SHOWN);
  // pi replaces all of the argument text, so each value repeats what came before.
  const items = matches.map(([name, description]) => ({
    value: before + flagWithGap + quoteName(oneLine(name)) + (name.endsWith(":") ? "" : " "),
    label: oneLine(name),
    description: description && oneLine(description, 120),
  }));
  return items.length > 0 ? items : null;
}
