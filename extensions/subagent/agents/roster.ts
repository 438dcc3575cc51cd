import { counted, oneLine } from "../common/text.ts";
import type { Agent } from "./agent.ts";

/** What the user's and the project's agents may add to every request of the main model. */
export const ROSTER_BYTES = 4000;
const DESCRIPTION_LENGTHS = [400, 200, 100];

type Entry = Pick<Agent, "name" | "description">;

/** A description is a stranger's text, so it also loses the characters that a model reads and a person cannot see. */
export function shortDescription({ description }: Entry, length: number): string {
  return oneLine(description.slice(0, length * 4).replace(/\p{Cf}/gu, ""), length);
}

/** Says as much of the agents as fits: their descriptions, or else their names, or else the first names and a count. */
export function rosterOf(agents: Entry[]): string {
  if (agents.length === 0) return "";
  const names = agents.map(({ name }) => oneLine(name));
  const heading = "The user's agents (list_agents says what each is for): ";
  const allNames = `${heading}${names.join(", ")}.`;
  if (fits(allNames)) return DESCRIPTION_LENGTHS.map((length) => described(agents, length)).find(fits) ?? allNames;

  const withCount = (shown: number): string =>
    `${heading}${names.slice(0, shown).join(", ")} and ${counted(names.length - shown, "other")}.`;
  let shown = 1;
  while (fits(withCount(shown + 1))) shown++;
  return withCount(shown);
}

function described(agents: Entry[], length: number): string {
  const lines = agents.map((agent) => `- ${oneLine(agent.name)}: ${shortDescription(agent, length)}`);
  return ["The user's agents; use one unasked where its description says so:", ...lines].join("\n");
}

function fits(text: string): boolean {
  return Buffer.byteLength(text) <= ROSTER_BYTES;
}
