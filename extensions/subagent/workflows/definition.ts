import { Type } from "@sinclair/typebox";
import { Refusal } from "../common/errors.ts";
import { LIMITS } from "../common/limits.ts";
import { checked, isRecord, schemaProblems } from "../common/schema.ts";
import { allPhases, countJobs, type Plan, stepsOf } from "../plans/plan.ts";
import { type Arguments, planOf, type Reading, readWorkflow } from "./reading.ts";
import { phaseKeyOf, WorkflowShape } from "./shapes.ts";

/* A workflow that another extension sends over the bridge, as opposed to one that it names. */

export interface Definition {
  name: string;
  description?: string;
  /** Holds the phases that are well formed, so that their agents can be checked along with the rest. */
  plan: Plan;
  problems: string[];
}

const Chain = Type.Object({ chain: WorkflowShape.properties.chain });
const Named = Type.Object({ name: Type.Unknown() });
const NamedWithTask = Type.Object({ name: Type.Unknown(), task: Type.Unknown() });

/** The first version of the bridge ignores every other key, so a caller may send any. */
const FIRST_KEYS = {
  workflow: ["name", "description", "task", "agentScope", "isolation", "sandbox"],
  step: ["agent", "task", "label", "as", "model", "thinking", "sandbox"],
  parallel: ["label", "as", "concurrency"],
  fanOut: ["label", "concurrency"],
  expand: ["from", "path", "item", "maxItems"],
};
const LATER_PHASES = ["repeat", "run", "approve", "fail"];

export function readDefinition(sent: unknown, given?: Arguments): Definition {
  const { chain } = checked(Chain, sent, "The workflow");
  const workflow: Record<string, unknown> = isRecord(sent) ? sent : {};
  const isFirstVersion =
    workflow.version !== 2 && !chain.some((entry) => LATER_PHASES.includes(phaseKeyOf(entry) ?? ""));
  const reading = isFirstVersion ? readFirstVersion(workflow, chain) : readWorkflow(workflow);
  refuseWhatNeedsConsent(reading);
  const missing = schemaProblems(isFirstVersion ? NamedWithTask : Named, workflow);
  const problems = [...missing, ...reading.faults.errors.map(({ text }) => text)];
  if (countJobs(reading.plan.phases) > LIMITS.agentsPerWorkflow) throw new Refusal("limit", problems.join("\n"));
  const plan = isFirstVersion || problems.length > 0 ? reading.plan : planOf(reading, given);
  return { name: reading.name ?? "", description: reading.description, plan, problems };
}

/** A caller has the user approve the agents and their tasks. It may never show a command, which a model may have written. */
function refuseWhatNeedsConsent({ plan, faults }: Reading): void {
  const problem = "is allowed only in a saved workflow. Save this one as a file, and start it by name.";
  for (const { kind, place } of allPhases(plan.phases)) if (kind === "command") faults.error(`${place}.run`, problem);
  for (const step of stepsOf(plan.phases))
    for (const key of ["check", "cwd", "isolation"] as const)
      if (step[key]) faults.error(`${step.place}.${key}`, problem);
}

function readFirstVersion(workflow: Record<string, unknown>, chain: unknown[]): Reading {
  const ignoredAt = new Map<string | undefined, string>();

  function narrowStep(step: unknown, place: string): unknown {
    const others = Object.keys(isRecord(step) ? step : {}).filter((key) => !FIRST_KEYS.step.includes(key));
    ignoredAt.set(place, others.join(", "));
    return only(FIRST_KEYS.step, step);
  }

  function narrowPhase(phase: unknown, place: string): unknown {
    if (!isRecord(phase) || !("expand" in phase || "parallel" in phase)) return narrowStep(phase, place);
    const { expand, collect, parallel: steps } = phase;
    const parallel = Array.isArray(steps)
      ? steps.map((step, index) => narrowStep(step, `${place}.parallel[${index}]`))
      : narrowStep(steps, `${place}.parallel`);
    if (!("expand" in phase)) return { ...pick(FIRST_KEYS.parallel, phase), parallel };
    const parts = { expand: only(FIRST_KEYS.expand, expand), collect: only(["as"], collect), parallel };
    return { ...pick(FIRST_KEYS.fanOut, phase), ...pick(Object.keys(phase), parts) };
  }

  const phases = chain.map((phase, index) => narrowPhase(phase, `chain[${index}]`));
  const reading = readWorkflow({ ...pick(FIRST_KEYS.workflow, workflow), chain: phases });
  for (const step of stepsOf(reading.plan.phases)) {
    const ignored = ignoredAt.get(step.place);
    if (ignored) step.note = `A step has no such field, so it was ignored: ${ignored}.`;
  }
  return reading;
}

function pick(keys: string[], object: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object).filter(([key]) => keys.includes(key)));
}

/** What is no object stays as it is, for the reader to report. */
function only(keys: string[], value: unknown): unknown {
  return isRecord(value) ? pick(keys, value) : value;
}
