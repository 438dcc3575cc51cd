import { type Static, type TSchema, Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import { Refusal } from "../common/errors.ts";
import { LIMITS } from "../common/limits.ts";
import { checked, isRecord, oneOf, schemaProblems } from "../common/schema.ts";
import { ISOLATIONS, SCOPES, THINKING_LEVELS } from "../common/vocabulary.ts";
import { countJobs, type Phase, type Plan, type Step, stepsOf } from "../plans/plan.ts";
import { outputsNamedIn } from "./templates.ts";

const Name = Type.String({ pattern: "^[A-Za-z][A-Za-z0-9_-]*$" });
const Text = Type.String({ minLength: 1 });
const label = Type.Optional(Type.String());
const concurrency = Type.Optional(Type.Integer({ minimum: 1, maximum: LIMITS.concurrency }));
const DEFAULT_CONCURRENCY = 4;
const BUILT_IN_PLACEHOLDERS = ["task", "previous", "outputs"];

const StepShape = Type.Object({
  agent: Text,
  task: Text,
  label,
  as: Type.Optional(Name),
  model: Type.Optional(Type.String()),
  thinking: Type.Optional(oneOf(THINKING_LEVELS)),
  sandbox: Type.Optional(Type.Boolean()),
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
  isolation: Type.Optional(oneOf(ISOLATIONS)),
  sandbox: Type.Optional(Type.Boolean()),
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
  const reader = new DefinitionReader();
  const { problems } = reader;
  const head = reader.check(Head, workflow, "");
  const { chain } = checked(Chain, workflow, ["The workflow", ...problems].join(": "));
  const phases: Phase[] = [];
  for (const [index, entry] of chain.entries()) {
    const phase = reader.readPhase(entry, `chain[${index}]`);
    if (phase) phases.push(phase);
  }
  if (head?.sandbox) for (const step of stepsOf(phases)) step.sandbox = true;
  checkSize(phases, problems);
  return {
    name: head?.name ?? "",
    plan: { phases, task: head?.task, scope: head?.agentScope, isolation: head?.isolation, chained: true },
    problems,
  };
}

function checkSize(phases: Phase[], otherProblems: string[]): void {
  const jobs = countJobs(phases);
  if (jobs <= LIMITS.agentsPerWorkflow) return;
  const problem = `chain may start ${jobs} agents, over the limit of ${LIMITS.agentsPerWorkflow}. Lower maxItems, or split the workflow.`;
  throw new Refusal("limit", [...otherProblems, problem].join("\n"));
}

/** Reads the phases of one workflow in order. It collects every problem, and does not stop at the first. */
class DefinitionReader {
  readonly problems: string[] = [];
  private readonly outputs = new Set<string>();
  /** The outputs that the current phase may use, which leaves out its own. */
  private earlierOutputs = new Set<string>();

  /** Returns the value if it fits the schema, and otherwise records why it does not. */
  check<Schema extends TSchema>(schema: Schema, value: unknown, place: string): Static<Schema> | undefined {
    if (Value.Check(schema, value)) return value;
    this.problems.push(...schemaProblems(schema, value, place));
    return undefined;
  }

  readPhase(entry: unknown, place: string): Phase | undefined {
    this.earlierOutputs = new Set(this.outputs);
    if (isRecord(entry) && "expand" in entry) return this.readFanOut(entry, place);
    if (isRecord(entry) && "parallel" in entry) return this.readParallel(entry, place);
    const step = this.check(StepShape, entry, place);
    return step && { kind: "step", steps: [this.readStep(step, place)], label: step.label };
  }

  private readFanOut(entry: unknown, place: string): Phase | undefined {
    const phase = this.check(FanOutShape, entry, place);
    if (!phase) return undefined;
    const { expand, collect, label, concurrency = DEFAULT_CONCURRENCY } = phase;
    if (!this.earlierOutputs.has(expand.from)) {
      this.problems.push(`${place}.expand.from "${expand.from}" is not the name of an earlier output`);
    }
    if (BUILT_IN_PLACEHOLDERS.includes(expand.item)) {
      this.problems.push(`${place}.expand.item "${expand.item}" is another placeholder's name`);
    }
    // The step runs once for each item, so only the collected answers can have a name.
    const step = this.readStep({ ...phase.parallel, as: undefined }, `${place}.parallel`);
    this.nameOutput(collect.as, `${place}.collect.as`);
    return { kind: "fan-out", steps: [step], expand: { ...expand }, as: collect.as, label, concurrency };
  }

  private readParallel(entry: unknown, place: string): Phase | undefined {
    const phase = this.check(ParallelShape, entry, place);
    if (!phase) return undefined;
    const { as, label, concurrency = DEFAULT_CONCURRENCY } = phase;
    this.nameOutput(as, `${place}.as`);
    const steps = phase.parallel.map((step, index) => this.readStep(step, `${place}.parallel[${index}]`));
    return { kind: "parallel", steps, as, label, concurrency };
  }

  private readStep(written: Static<typeof StepShape>, place: string): Step {
    const { agent, task, label, as, model, thinking, sandbox, ...others } = written;
    this.nameOutput(as, `${place}.as`);
    const unknownOutputs = outputsNamedIn(task).filter((name) => !this.earlierOutputs.has(name));
    for (const name of unknownOutputs) {
      this.problems.push(`${place}.task uses {outputs.${name}}, which no earlier phase names`);
    }
    const ignored = Object.keys(others).join(", ");
    const note = ignored ? `A step has no such field, so it was ignored: ${ignored}.` : undefined;
    return { place, agent, task, label, as, model: model || undefined, thinking, sandbox, note };
  }

  private nameOutput(name: string | undefined, place: string): void {
    if (!name) return;
    if (this.outputs.has(name)) this.problems.push(`${place} "${name}" is already the name of another output`);
    this.outputs.add(name);
  }
}
