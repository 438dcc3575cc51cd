import { dirname } from "node:path";
import type { Agent } from "../agents/agent.ts";
import { loadSkill } from "../agents/skills.ts";
import type { BackendFacts, Brief } from "../backends/backend.ts";
import { type Access, changesNoFiles } from "../common/access.ts";
import { Refusal } from "../common/errors.ts";
import { isFolder } from "../common/files.ts";
import { resolveTyped } from "../common/paths.ts";
import type { BackendSettings, Settings } from "../common/settings.ts";
import type { JobSpec } from "../jobs/record.ts";
import type { Caller } from "./caller.ts";
import { composeInstructions } from "./instructions.ts";
import type { ModelChoice } from "./models.ts";
import type { Plan, Step } from "./plan.ts";

/** Settles everything about one step. What the backend cannot do becomes a note, or a refusal where access is at stake. */
export function specOf(
  step: Step,
  agent: Agent | undefined,
  choice: ModelChoice,
  plan: Plan,
  caller: Caller,
  settings: Settings,
): { spec: JobSpec; notes: string[] } {
  const { backend } = choice;
  const own = settings.backends?.[backend.name] ?? {};
  const cwd = resolveTyped(caller.cwd, step.cwd ?? agent?.cwd ?? ".");
  if (!isFolder(cwd)) throw new Refusal("invalid", `The working folder ${cwd} does not exist. Give one that does.`);
  const access = accessOn(backend, own, agent?.access ?? { permission: "safe-edit", disallowedTools: [] }, step.access);
  const skills = (agent?.skills ?? []).map((name) => ({ name, text: loadSkill(name, caller, caller.skills?.()) }));
  const texts = skills.flatMap(({ text }) => text ?? []);
  const brief: Brief = {
    instructions: composeInstructions(
      agent?.instructions,
      texts,
      access,
      backend,
      agent?.inheritProjectContext === false ? undefined : cwd,
    ),
    cwd,
    model: choice.model,
    thinking: choice.thinking,
    verbatimEffort: choice.verbatimEffort,
    access,
    maxTurns: limitOf(step, "maxTurns", agent?.maxTurns),
    mcpServers: agent?.mcpServers,
    extensions: agent?.extensions?.map((path) =>
      /^(npm|git|builtin|https):/.test(path) ? path : resolveTyped(dirname(agent.path), path),
    ),
    inheritSkills: agent?.inheritSkills,
    inheritMcpServers: agent?.inheritMcpServers,
    inheritProjectContext: agent?.inheritProjectContext,
  };
  const account = step.account ?? agent?.account;
  const accounts = own.accounts ?? [];
  if (account && !accounts.some(({ name }) => name === account)) {
    const known = accounts.map(({ name }) => name).join(", ") || "none";
    throw new Refusal(
      "not_found",
      `The ${backend.name} backend has no account "${account}" (it has: ${known}). Add it to backends.${backend.name}.accounts in deputy.json.`,
    );
  }
  const name = agent?.name ?? "assistant";
  const spec: JobSpec = {
    agent: name,
    label: step.label ?? agent?.displayName ?? name,
    backend: backend.name,
    brief,
    isolation: plan.isolation ?? agent?.isolation ?? "none",
    timeoutSeconds: limitOf(step, "timeoutSeconds", agent?.timeout ?? settings.timeoutSeconds),
    account,
  };
  // An effort that goes to the backend as written is not ignored, though we do not know it.
  const fileProblems = (agent?.problems ?? []).filter(({ field }) => !(field === "thinking" && choice.verbatimEffort));
  const notes = [
    ...[choice.note, step.note].flatMap((note) => note ?? []),
    ...fileProblems.map(({ line, message }) => `Line ${line} of its file: ${message}`),
    ...skills.flatMap((skill) =>
      skill.text ? [] : [`The skill "${skill.name}" was not found, so it is not preloaded.`],
    ),
    ...unsupported(backend, own, brief),
  ];
  return { spec, notes };
}

export function limitOf<Standing extends number | undefined>(
  step: Step,
  limit: "maxTurns" | "timeoutSeconds",
  standing: Standing,
): number | Standing {
  const asked = step[limit];
  return asked !== undefined && (step.mayRaiseLimits || standing === undefined || asked < standing) ? asked : standing;
}

export function accessOn(
  backend: BackendFacts,
  settings: BackendSettings,
  access: Access,
  asked?: Step["access"],
): Access {
  if (asked === "edit" && changesNoFiles(access)) {
    throw new Refusal(
      "invalid",
      "This agent changes no files, and a caller cannot widen that. Leave access out, or choose an agent that edits.",
    );
  }
  // Where tool lists do not apply, a list that changes no files would otherwise widen to full access.
  const narrowed = asked === "read" || (backend.name !== "pi" && changesNoFiles(access));
  const permission = narrowed ? "read-only" : access.permission;
  if (permission === "read-only" && !backend.supports.readOnly && !settings.acceptUnenforcedReadOnly) {
    throw new Refusal(
      "invalid",
      `${backend.name} cannot enforce read-only. Choose another backend, or set backends.${backend.name}.acceptUnenforcedReadOnly in deputy.json to make it a request.`,
    );
  }
  return { ...access, permission };
}

function unsupported({ name, supports }: BackendFacts, settings: BackendSettings, brief: Brief): string[] {
  if (name === "pi") return [];
  const { access } = brief;
  const hasLists = access.tools !== undefined || access.disallowedTools.length > 0;
  const ignored = Object.entries({
    tools: hasLists && !supports.toolLists,
    thinking: brief.thinking && !supports.thinking.includes(brief.thinking),
    maxTurns: brief.maxTurns && !supports.maxTurns,
    mcpServers: brief.mcpServers,
    extensions: brief.extensions,
    inheritSkills: brief.inheritSkills === false,
    inheritMcpServers: brief.inheritMcpServers === false,
    inheritProjectContext: brief.inheritProjectContext === false,
  }).flatMap(([field, isSet]) => (isSet ? [`\`${field}\``] : []));
  return [
    ignored.length > 0 &&
      `${new Intl.ListFormat("en").format(ignored)} ${ignored.length > 1 ? "do" : "does"} not apply on ${name}; it runs as ${access.permission}.`,
    access.permission === "read-only" &&
      !supports.readOnly &&
      `${name} is only asked to be read-only; nothing enforces it.`,
    !supports.cost &&
      settings.accounts?.some(({ spendCap }) => spendCap?.usd && !spendCap.tokens) &&
      `${name} reports no cost, so a cap in usd never binds. Cap its tokens.`,
  ].flatMap((note) => note || []);
}
