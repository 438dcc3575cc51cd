import { resolve } from "node:path";
import { ancestors } from "../common/paths.ts";
import { readUserSettings } from "../common/settings.ts";
import { oneLine } from "../common/text.ts";
import { spelledOut } from "../jobs/approval-texts.ts";
import type { Caller } from "../plans/caller.ts";
import { type ConsentRequest, requireConsent } from "../plans/consent.ts";
import { allPhases, type Command, countJobs, type Plan, stepsOf } from "../plans/plan.ts";
import { isTopOfCheckout } from "../process/git-variables.ts";
import type { SavedWorkflow } from "./saved.ts";

/** All that consent is about. A stored run has it too, so that resuming can ask about the plan that will really run. */
export type ConsentSubject = Pick<SavedWorkflow, "name" | "path" | "layer" | "digest" | "plan">;

/** Throws a refusal unless the workflow is the user's own, or has their consent. Its project agents need their own. */
export async function consentToWorkflow(
  workflow: ConsentSubject,
  { agentDir, consent }: Pick<Caller, "agentDir" | "consent">,
): Promise<void> {
  if (workflow.layer !== "project") return;
  const trustCounts = !isBelowACheckoutsTop(workflow.path);
  const byCommand = `The user can read the file, then run \`deputy trust --workflow ${oneLine(workflow.name, 100)}\` in the project.`;
  await requireConsent(workflowRequest(workflow), {
    ...consent,
    agentDir,
    projectTrusted: trustCounts ? consent.projectTrusted : undefined,
    trustProjectAgents: trustCounts && readUserSettings(agentDir).trustProjectAgents,
    howTo: consent.ask ? consent.howTo : byCommand,
  });
}

/** A confined writer cannot touch the `.pi` at the top, but it can make a new one further down, with a repository around it. */
function isBelowACheckoutsTop(path: string): boolean {
  const folderWithPi = resolve(path, "../../..");
  return ancestors(folderWithPi).slice(1).some(isTopOfCheckout);
}

export function workflowRequest({ name, path, digest, plan }: ConsentSubject): ConsentRequest {
  const agents = [...new Set(stepsOf(plan.phases).map(({ agent }) => agent))];
  const powers = [...new Set(powersOf(plan))];
  const summary = `Agents: ${agents.join(", ") || "none"} (at most ${countJobs(plan.phases)} in all)`;
  return {
    kind: "workflow",
    path,
    digest,
    title: `Run the project workflow "${name}"?`,
    // Nothing is shortened, and line breaks and unseen characters are spelt out.
    facts: [summary, ...powers].map((fact) => spelledOut(fact).replaceAll("\n", "‹newline›")),
    risky: powers.length > 0 || isBelowACheckoutsTop(path),
  };
}

/** What the workflow does beyond giving tasks to agents as their own files describe them. */
function powersOf({ phases, isolation }: Plan): string[] {
  const commands = allPhases(phases).flatMap((phase) => (phase.kind === "command" ? commandFact(phase.command) : []));
  const ofSteps = stepsOf(phases).flatMap((step) => [
    step.check && `Runs as a check: ${step.check.command}`,
    step.cwd && `Folder of ${step.agent}: ${step.cwd}`,
    (step.isolation ?? isolation) === "none" && `No worktree for ${step.agent}, whatever its file says`,
  ]);
  return [...commands, ...ofSteps.filter((fact) => typeof fact === "string")];
}

/** Variables and stdin can decide what a command does, so they are shown with it. */
function commandFact({ run, cwd, env, stdin }: Command): string {
  const extras = Object.entries({ cwd, env, stdin }).filter(([, value]) => value !== undefined);
  return [`Runs: ${run}`, ...extras.map(([key, value]) => `(${key}: ${JSON.stringify(value)})`)].join(" ");
}
