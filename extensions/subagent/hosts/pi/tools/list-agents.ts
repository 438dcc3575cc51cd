import { describeCatalog } from "../../../agents/listing.ts";
import { paragraphs } from "../../../common/text.ts";
import type { Caller } from "../../../plans/caller.ts";
import { catalogToShow } from "../../../plans/catalog.ts";
import { loadSettings } from "../../../plans/project.ts";
import { type JobsResult, textResult } from "../session/results.ts";
import type { ListParameters } from "./parameters.ts";

export async function listAgents(caller: Caller, { agentScope, query }: ListParameters): Promise<JobsResult> {
  const { settings, notes } = await loadSettings(caller);
  const catalog = catalogToShow(caller, agentScope ?? settings.agentScope, settings);
  return textResult(paragraphs(describeCatalog(catalog, settings, caller.cwd, query), ...notes));
}
