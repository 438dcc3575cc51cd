import { type Static, type TSchema, Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import { Refusal } from "../common/errors.ts";
import { LIMITS } from "../common/limits.ts";
import { checked, isRecord, oneOf, schemaProblems } from "../common/schema.ts";
import { SCOPES, THINKING_LEVELS } from "../common/vocabulary.ts";
import { countJobs, type Phase, type Plan, type Step } from "../plans/plan.ts";
import { outputsNamedIn } from "./templates.ts";

const Name = Type.String({ pattern: "^[A-Za-z][A-Za-z0-9_-]*$" });
const Text = Type.String({ minLength: 1 });
const label = Type.Optional(Type.String());
const concurrency = Type.Optional(Type.Integer({ minimum: 1, maximum: LIMITS.concurrency }));
const DEFAULT_CONCURRENCY = 4;

const StepShape = Type.Object({
  agent: Text,
  task: Text,
  label,
  as: Type.Optional(Name),
  model: Type.Optional(Type.String()),
  thinking: Type.Optional(oneOf(THINKING_LEVELS)),
});
const ParallelShape = Type.Object({
  parallel: Type.Array(StepShape, { minItems: 1 }),
  label,
  as: Type.Optional(Name),
  concurrency,
});
const FanOutShape = Type.Object({
  expand: Type.Object({
    from: Name,
    path: Type.String({ pattern: "^(/.*)?$" }),
    item: Name,
    maxItems: Type.Integer({ minimum: 1 }),
  }),
  parallel: StepShape,
  collect: Type.Object({ as: Name }),
  label,
  concurrency,
});
const Head = Type.Object({
  name: Text,
  description: Type.Optional(Type.String()),
  task: Type.String(),
  agentScope: Type.Optional(oneOf(SCOPES)),
});
const Chain = Type.Object({ chain: Type.Array(Type.Unknown(), { minItems: 1, maxItems: LIMITS.phases }) });

export interface Definition {
  name: string;
  /** Holds the phases that are well formed, so that their agents can be checked along with the rest. */
  plan: Plan;
  problems: string[];
}

/** Reads a workflow that another extension sent. */
export function readDefinition(workflow: unknown): Definition {
  const problems: string[] = [];
  const read = <Schema extends TSchema>(schema: Schema, value: unknown, place: string): Static<Schema> | undefined => {
    if (Value.Check(schema, value)) return value;
    problems.push(...schemaProblems(schema, value, place));
    return undefined;
  };
  const head = read(Head, workflow, "");
  const { chain } = checked(Chain, workflow, ["The workflow", ...problems].join(": "));
  const outputs = new Set<string>();

  const phases = chain.flatMap((entry, index): Phase[] => {
    const place = `chain[${index}]`;
    const earlier = new Set(outputs);
    const define = (name: string | undefined, at: string): void => {
      if (name && outputs.has(name)) problems.push(`${at} "${name}" is already the name of another output`);
      if (name) outputs.add(name);
    };
    const stepOf = (written: Static<typeof StepShape>, at: string): Step => {
      const { agent, task, label, as, model, thinking, ...others } = written;
      const ignored = Object.keys(others).join(", ");
      define(as, `${at}.as`);
      for (const name of outputsNamedIn(task))
        if (!earlier.has(name)) problems.push(`${at}.task uses {outputs.${name}}, which no earlier phase names`);
      return {
        place: at,
        agent,
        task,
        label,
        as,
        model: model || undefined,
        thinking,
        note: ignored ? `A step has no such field, so it was ignored: ${ignored}.` : undefined,
      };
    };
    if (isRecord(entry) && "expand" in entry) {
      const phase = read(FanOutShape, entry, place);
      if (!phase) return [];
      const { expand, collect } = phase;
      if (!earlier.has(expand.from))
        problems.push(`${place}.expand.from "${expand.from}" is not the name of an earlier output`);
      if (["task", "previous", "outputs"].includes(expand.item))
        problems.push(`${place}.expand.item "${expand.item}" is another placeholder's name`);
      const step = stepOf({ ...phase.parallel, as: undefined }, `${place}.parallel`);
      define(collect.as, `${place}.collect.as`);
      return [
        {
          kind: "fan-out",
          steps: [step],
          expand: { ...expand },
          as: collect.as,
          label: phase.label,
          concurrency: phase.concurrency ?? DEFAULT_CONCURRENCY,
        },
      ];
    }
    if (isRecord(entry) && "parallel" in entry) {
      const phase = read(ParallelShape, entry, place);
      if (!phase) return [];
      define(phase.as, `${place}.as`);
      const steps = phase.parallel.map((step, slot) => stepOf(step, `${place}.parallel[${slot}]`));
      return [
        {
          kind: "parallel",
          steps,
          as: phase.as,
          label: phase.label,
          concurrency: phase.concurrency ?? DEFAULT_CONCURRENCY,
        },
      ];
    }
    const step = read(StepShape, entry, place);
    return step ? [{ kind: "step", steps: [stepOf(step, place)], label: step.label }] : [];
  });

  if (countJobs(phases) > LIMITS.agentsPerWorkflow) {
    const limit = `chain may start ${countJobs(phases)} agents, over the limit of ${LIMITS.agentsPerWorkflow}. Lower maxItems, or split the workflow.`;
    throw new Refusal("limit", [...problems, limit].join("\n"));
  }
  return {
    name: head?.name ?? "",
    plan: { phases, task: head?.task, scope: head?.agentScope, chained: true },
    problems,
  };
}
