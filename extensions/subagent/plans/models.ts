import type { Agent } from "../agents/agent.ts";
import type { Backend } from "../backends/backend.ts";
import { notInstalled } from "../backends/failures.ts";
import { modelName, type PiModel, type PiModels } from "../backends/pi/models.ts";
import { findProgram } from "../backends/programs.ts";
import type { Backends } from "../backends/registry.ts";
import { Refusal } from "../common/errors.ts";
import { didYouMean } from "../common/search.ts";
import { agentOverride, type Settings } from "../common/settings.ts";
import { oneLine } from "../common/text.ts";
import type { Step } from "./plan.ts";

export interface ModelSources {
  settings: Settings;
  backends: Backends;
  piModels(): Promise<PiModels>;
}

export interface ModelChoice {
  backend: Backend;
  model?: string;
  thinking?: string;
  contextWindow?: number;
  note?: string;
}

export interface ModelWish {
  backend: Backend;
  /** Absent for the backend's default, which on pi is the parent's model. */
  model?: string;
  namedBy: "the call" | "deputy.json" | "the agent's file";
}

const FAMILY_ALIASES = ["sonnet", "opus", "haiku", "fable"];

/** What is asked for, before anything is known about what is there. */
export function modelWish(
  step: Omit<Step, "task">,
  agent: Agent | undefined,
  { settings, backends }: Omit<ModelSources, "piModels">,
): ModelWish {
  const parse = (name: string | undefined, plainBackend: string, namedBy: ModelWish["namedBy"]): ModelWish => {
    const [prefix = "", ...rest] = (name ?? "").trim().split(":");
    const named = backends.find(prefix);
    const model = (named ? rest.join(":") : name)?.trim();
    return {
      backend: named ?? backends.get(plainBackend),
      model: model?.toLowerCase() === "inherit" ? undefined : model || undefined,
      namedBy,
    };
  };
  const setting = agent && agentOverride(settings, agent.name).model;
  const standing = (): ModelWish =>
    setting
      ? parse(setting, "pi", "deputy.json")
      : parse(agent?.model, agent?.["run-agent"] ?? "pi", "the agent's file");
  if (step.model)
    return parse(step.model, step.backend ?? ((step.keepBackend && agent?.["run-agent"]) || "pi"), "the call");
  const own = standing();
  return step.backend && backends.get(step.backend) !== own.backend ? parse(undefined, step.backend, "the call") : own;
}

export async function chooseModel(step: Step, agent: Agent | undefined, sources: ModelSources): Promise<ModelChoice> {
  const { settings, backends } = sources;
  const { backend, model, namedBy } = modelWish(step, agent, sources);
  const thinking = step.thinking ?? (agent && (agentOverride(settings, agent.name).thinking ?? agent.thinking));
  const inFile = namedBy === "the agent's file";
  const isPreference = inFile && !step.backend && agent?.layer === "bundled";
  const quoted = `"${oneLine(model ?? "", 100)}", named by ${namedBy},`;
  if (model?.startsWith("-"))
    throw new Refusal("invalid", `The model ${quoted} looks like a flag. Give a model's name.`);

  const onPi = async (choose: (models: PiModels) => PiModel | undefined, lacking?: string): Promise<ModelChoice> => {
    const models = await sources.piModels();
    const wanted = choose(models);
    const chosen = wanted ?? models.current;
    if (!chosen)
      throw new Refusal(
        "invalid",
        "pi has no model to run the agent on. Sign in with /login, or choose one with /model.",
      );
    const note = lacking && !wanted ? `${lacking} is not available, so this runs on ${modelName(chosen)}.` : undefined;
    return {
      backend: backends.get("pi"),
      model: modelName(chosen),
      thinking: thinking ?? models.thinking,
      contextWindow: chosen.contextWindow,
      note,
    };
  };

  if (backend.name !== "pi") {
    const own = settings.backends?.[backend.name] ?? {};
    if (findProgram(backend, own)) return { backend, model: model ?? backend.defaultModel, thinking };
    if (isPreference) return onPi(() => undefined, `${backend.name}:${model}`);
    const { cause, next } = notInstalled(backend, own.command);
    throw new Refusal("missing_program", `${cause} ${next}`);
  }
  if (!model) return onPi(({ current }) => current);
  return onPi((models) => {
    const matches = matchingModels(model, models);
    const mayGiveWay = isPreference || (inFile && !/[/:]/.test(model));
    const near = matches.find(({ provider }) => provider === models.current?.provider);
    if (near || new Set(matches.map(({ provider }) => provider)).size === 1) return near ?? matches[0];
    if (mayGiveWay) return undefined;
    if (matches.length > 0)
      throw new Refusal(
        "invalid",
        `The model ${quoted} is ambiguous. Choose one of ${matches.slice(0, 5).map(modelName).join(", ")}.`,
      );
    const names = models.available.map(modelName);
    const hint =
      didYouMean(model, names) ||
      didYouMean(
        model.split(":")[0] ?? "",
        backends.all.map(({ name }) => name),
      );
    throw new Refusal(
      "not_found",
      `The model ${quoted} is not available.${hint || ` Some that are: ${names.slice(0, 5).join(", ") || "none"}.`} Leave it out to use the parent's model.`,
    );
  }, model);
}

/** Best first. A name with a slash is always `provider/id`, so it never lands on a reseller that uses it as an id. */
function matchingModels(name: string, { available }: PiModels): PiModel[] {
  const lower = name.toLowerCase();
  const exact = available.filter(
    (model) => (lower.includes("/") ? modelName(model) : model.id).toLowerCase() === lower,
  );
  if (exact.length > 0 || !FAMILY_ALIASES.includes(lower)) return exact;
  const version = ({ id }: PiModel): string => (id.replace(/\d{8}/, "").match(/\d+/g) ?? []).join(".");
  return available
    .filter(({ id }) => id.toLowerCase().includes(lower))
    .sort((a, b) => version(b).localeCompare(version(a), "en", { numeric: true }) || a.id.length - b.id.length);
}
