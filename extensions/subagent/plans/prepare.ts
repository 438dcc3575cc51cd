import type { Agent } from "../agents/agent.ts";
import { findAgent, loadCatalog } from "../agents/catalog.ts";
import type { Backend } from "../backends/backend.ts";
import { type PiModels, withAccountModels } from "../backends/pi/models.ts";
import type { PiPool } from "../backends/pi/pool.ts";
import { Backends } from "../backends/registry.ts";
import { isRefusal, Refusal } from "../common/errors.ts";
import { isFolder } from "../common/files.ts";
import { LIMITS, MIB } from "../common/limits.ts";
import type { Settings } from "../common/settings.ts";
import type { Execution } from "../jobs/execute.ts";
import type { JobRecord, JobSpec } from "../jobs/record.ts";
import { repositoryOf } from "../workspaces/git.ts";
import type { Caller } from "./caller.ts";
import { histories } from "./history.ts";
import { chooseModel } from "./models.ts";
import type { Phase, Plan, Step } from "./plan.ts";
import { consentToAgent, loadSettings } from "./project.ts";
import { accessOn, limitOf, specOf } from "./spec.ts";

export interface PreparedStep extends Pick<Step, "task" | "as"> {
  agent?: Agent;
  spec: JobSpec;
  backend: Backend;
  notes: string[];
  history?: Execution["history"];
  /** What a follow-up takes over from the job that it continues. */
  inherited?: Partial<JobRecord>;
}

/** A plan that has passed every check that can be made before it starts. */
export interface PreparedPlan extends Pick<Plan, "task" | "chained"> {
  phases: Phase<PreparedStep>[];
  settings: Settings;
}

export function checkTask(task: string): void {
  if (!task.trim()) throw new Refusal("invalid", "The task is empty. Say what the agent is to do.");
  if (Buffer.byteLength(task) > LIMITS.taskBytes) {
    throw new Refusal(
      "limit",
      `The task is over the limit of ${LIMITS.taskBytes / MIB} MiB. Put the material in a file and give its path.`,
    );
  }
}

/** Refuses with every problem at once, each under its place. `known` are problems that the host has already found. */
export async function preparePlan(
  plan: Plan,
  caller: Caller,
  pool: PiPool,
  known: string[] = [],
): Promise<PreparedPlan> {
  const { settings, notes: callNotes } = await loadSettings(caller);
  const catalog = loadCatalog(caller, plan.scope ?? settings.agentScope, settings);
  let models: Promise<PiModels> | undefined;
  const piModels = (): Promise<PiModels> => {
    models ??= Promise.resolve(caller.piModels(settings));
    return models;
  };
  let accountModels: Promise<PiModels> | undefined;
  const piModelsWithAccounts = (): Promise<PiModels> => {
    const { cwd, parent } = caller;
    const setup = {
      cwd,
      origin: cwd,
      parent,
      settings: settings.backends?.pi ?? {},
      spareSeconds: settings.spareSeconds,
    };
    accountModels ??= piModels().then((own) => withAccountModels(own, pool, setup, settings.startupSeconds));
    return accountModels;
  };
  const sources = { settings, backends: new Backends(pool, settings), piModels, piModelsWithAccounts };
  let historyFor: ReturnType<typeof histories> | undefined;
  const said = new Set<string>();

  async function prepareStep(step: Step): Promise<PreparedStep> {
    checkTask(step.task);
    const agent = step.agent === undefined ? undefined : findAgent(catalog, step.agent);
    const choice = await chooseModel(step, agent, sources);
    const { spec, notes } = specOf(step, agent, choice, plan, caller, settings);
    if (spec.isolation === "worktree") await repositoryOf(spec.brief.cwd);
    const context = plan.context ?? agent?.context ?? "isolated";
    if (context !== "isolated" && caller.conversation) historyFor ??= histories(caller.conversation());
    else if (context !== "isolated")
      notes.push(`There is no conversation to pass on from here, so context "${context}" does not apply.`);
    const history = context === "isolated" ? undefined : historyFor?.(context, choice.contextWindow);
    const unsaid = [...callNotes.splice(0), ...notes].filter(
      (note) => !said.has(spec.agent + note) && said.add(spec.agent + note),
    );
    return { task: step.task, as: step.as, agent, spec, backend: choice.backend, notes: unsaid, history };
  }

  const refusals = known.map((problem) => new Refusal("invalid", problem));
  const prepared = new Map<Step, PreparedStep>();
  for (const step of plan.phases.flatMap((phase) => phase.steps)) {
    try {
      prepared.set(step, await prepareStep(step));
    } catch (error) {
      if (!isRefusal(error)) throw error;
      refusals.push(new Refusal(error.code, step.place ? `${step.place}: ${error.message}` : error.message));
    }
  }
  if (refusals[0]) throw new Refusal(refusals[0].code, refusals.map(({ message }) => message).join("\n"));
  for (const { agent, backend } of prepared.values())
    if (agent) await consentToAgent(agent, backend.name, caller, settings);
  const phases = plan.phases.map(
    (phase) => ({ ...phase, steps: phase.steps.flatMap((step) => prepared.get(step) ?? []) }) as Phase<PreparedStep>,
  );
  return { task: plan.task, chained: plan.chained, phases, settings };
}

/** A plan that continues a finished job's conversation, with the same agent, model and access. */
export async function prepareFollowUp(
  record: JobRecord,
  step: Step,
  caller: Caller,
  pool: PiPool,
): Promise<PreparedPlan> {
  checkTask(step.task);
  const { id, conversation, account, worktree, life } = record;
  const { settings, notes } = await loadSettings(caller);
  const backend = new Backends(pool, settings).get(record.spec.backend);
  if (life.phase !== "ended") throw new Refusal("invalid", `${id} is still running. Wait for it to end.`);
  if (!conversation || !backend.supports.resume) {
    throw new Refusal("invalid", `${id} has no conversation to continue. Start a new job with the whole task.`);
  }
  const { brief, timeoutSeconds } = record.spec;
  if (!isFolder(brief.cwd))
    throw new Refusal("invalid", `${id} worked in ${brief.cwd}, which is gone. Restore it, or start a new job.`);
  const access = accessOn(backend, settings.backends?.[backend.name] ?? {}, brief.access, step.access);
  const spec = {
    ...record.spec,
    timeoutSeconds: limitOf(step, "timeoutSeconds", timeoutSeconds),
    brief: { ...brief, access, maxTurns: limitOf(step, "maxTurns", brief.maxTurns) },
  };
  const followUp: PreparedStep = {
    task: step.task,
    spec,
    backend,
    notes,
    inherited: { continues: id, firstTask: record.firstTask ?? record.task, conversation, account, worktree },
  };
  return { chained: false, phases: [{ kind: "step", steps: [followUp] }], settings };
}
