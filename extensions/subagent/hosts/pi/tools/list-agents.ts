import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { loadCatalog } from "../../../agents/catalog.ts";
import { describeCatalog } from "../../../agents/listing.ts";
import { paragraphs } from "../../../common/text.ts";
import { loadSettings } from "../../../plans/project.ts";
import { type JobsResult, textResult } from "../session/results.ts";
import type { Session } from "../session/session.ts";
import type { ListParameters } from "./parameters.ts";

export async function listAgents(
  session: Session,
  ctx: ExtensionContext,
  { agentScope, query }: ListParameters,
): Promise<JobsResult> {
  const caller = session.caller(ctx, { signal: ctx.signal });
  const { settings, notes } = await loadSettings(caller);
  const catalog = loadCatalog(caller, agentScope ?? settings.agentScope, settings);
  return textResult(paragraphs(describeCatalog(catalog, settings, ctx.cwd, query), ...notes));
}
