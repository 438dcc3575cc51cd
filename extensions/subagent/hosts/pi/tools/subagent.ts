import type { AgentToolUpdateCallback, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { TObject } from "@sinclair/typebox";
import { Refusal } from "../../../common/errors.ts";
import { LIMITS } from "../../../common/limits.ts";
import { oneLine } from "../../../common/text.ts";
import type { Plan, Step } from "../../../plans/plan.ts";
import { awaitRun } from "../session/foreground.ts";
import { type JobsResult, jobsResult } from "../session/results.ts";
import type { Session } from "../session/session.ts";
import type { Details } from "../views/results.ts";
import { Item, SubagentParameters } from "./parameters.ts";

const VALID_CALLS =
  'A valid call is {"agent":"scout","task":"…"}, or {"tasks":[{"agent":"scout","task":"…"}]}, or {"chain":[{"agent":"scout","task":"…"},{"agent":"planner","task":"… {previous}"}]}.';

/** pi passes unknown parameters through, and one that was ignored could be the limit that the caller relies on. */
function refuseUnknown(parameters: SubagentParameters): void {
  const { tasks = [], chain = [] } = parameters;
  const unknownIn = (value: object, { properties }: TObject): string[] =>
    Object.keys(value).filter((name) => !Object.hasOwn(properties, name));
  const [name] = [
    ...unknownIn(parameters, SubagentParameters),
    ...[...tasks, ...chain].flatMap((item) => unknownIn(item, Item)),
  ];
  if (!name) return;
  const problem = Object.hasOwn(SubagentParameters.properties, name)
    ? `${name} goes on the call, not on an item. Move it.`
    : `There is no parameter ${oneLine(name, 60)}. Leave it out.`;
  throw new Refusal("invalid", problem);
}

function planOf({
  agent,
  task,
  tasks,
  chain,
  model,
  thinking,
  cwd,
  agentScope,
  context,
  isolation,
}: SubagentParameters): Plan {
  const given = Object.entries({ agent, task, tasks, chain }).flatMap(([name, value]) => (value ? [name] : []));
  const items = tasks ?? chain ?? (agent && task ? [{ agent, task }] : undefined);
  if (!items || given.length > (tasks || chain ? 1 : 2)) {
    throw new Refusal(
      "invalid",
      `Give exactly one of agent + task, tasks or chain; this call has ${given.join(" and ") || "none"}. ${VALID_CALLS}`,
    );
  }
  if (items.length > LIMITS.itemsPerCall) {
    throw new Refusal(
      "limit",
      `This call has ${items.length} items, over the limit of ${LIMITS.itemsPerCall}. Split it.`,
    );
  }
  const steps = items.map(
    (item: NonNullable<typeof tasks>[number], index): Step => ({
      place: agent ? undefined : `${given[0]}[${index}]`,
      agent: item.agent,
      task: item.task,
      model: item.model ?? model,
      thinking: item.thinking ?? thinking,
      cwd: item.cwd ?? cwd,
    }),
  );
  const phases: Plan["phases"] = chain
    ? steps.map((step) => ({ kind: "step", steps: [step] }))
    : [{ kind: "parallel", steps }];
  return { phases, chained: chain !== undefined, scope: agentScope, context, isolation };
}

export async function delegate(
  session: Session,
  ctx: ExtensionContext,
  parameters: SubagentParameters,
  signal: AbortSignal | undefined,
  onUpdate: AgentToolUpdateCallback<Details> | undefined,
): Promise<JobsResult> {
  refuseUnknown(parameters);
  const caller = session.caller(ctx, { signal });
  const plan = await session.runtime.prepare(planOf(parameters), caller);
  signal?.throwIfAborted();
  const run = session.start(plan, caller);
  if (parameters.background ?? plan.phases.every(({ steps }) => steps.every(({ agent }) => agent?.background))) {
    return jobsResult(session, run.jobs, { lead: "Started in the background." });
  }
  await awaitRun(session, run, signal, (jobs) => onUpdate?.({ content: [], details: { jobs } }));
  return jobsResult(session, run.jobs, { chained: plan.chained });
}
