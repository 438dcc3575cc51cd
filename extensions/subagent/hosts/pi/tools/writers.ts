import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { changesNoFiles } from "../../../common/access.ts";
import { Refusal } from "../../../common/errors.ts";
import type { LandingAction } from "../../../common/vocabulary.ts";
import type { JobSpec } from "../../../jobs/record.ts";
import { allPhases, stepsOf } from "../../../plans/plan.ts";
import type { PreparedPlan } from "../../../plans/prepare.ts";
import { piArguments } from "../session/parent.ts";
import { extensionTookEditingTools } from "../workarounds/editing-tools.ts";

/** A model that an extension keeps from writing, as a plan mode does, may not have an agent write for it. */
export function refuseWritersInPlanMode(pi: ExtensionAPI, specs: JobSpec[]): void {
  const writers = new Set(specs.filter(({ brief }) => !changesNoFiles(brief.access)).map(({ agent }) => agent));
  if (writers.size === 0 || !extensionTookEditingTools(pi, piArguments)) return;
  throw new Refusal(
    "invalid",
    `An extension has turned off your edit and write tools, as a plan mode does, and ${[...writers].join(", ")} can change files. Nothing was started or sent. Use a read-only agent such as scout or planner, or ask the user to leave that mode.`,
  );
}

/** Nor may it start a workflow that writes, or that runs a command, which could write. */
export function refuseWorkflowInPlanMode(pi: ExtensionAPI, { phases }: PreparedPlan): void {
  const specs = stepsOf(phases).map(({ spec }) => spec);
  refuseWritersInPlanMode(pi, specs);
  const runsCommands =
    allPhases(phases).some(({ kind }) => kind === "command") ||
    specs.some(({ checks, setup }) => checks?.length || setup);
  if (!runsCommands || !extensionTookEditingTools(pi, piArguments)) return;
  throw new Refusal(
    "invalid",
    "An extension has turned off your edit and write tools, as a plan mode does, and this workflow runs commands. Nothing was started. Ask the user to leave that mode, or to use /run-workflow.",
  );
}

/** Nor may it change the checkout with work that an agent has done, or give that work up. */
export function refuseLandingInPlanMode(pi: ExtensionAPI, action: LandingAction): void {
  if (action === "diff" || !extensionTookEditingTools(pi, piArguments)) return;
  throw new Refusal(
    "invalid",
    `An extension has turned off your edit and write tools, as a plan mode does, so you cannot ${action} a job's work. Nothing was changed. Ask the user to leave that mode, or to use /jobs ${action}.`,
  );
}
