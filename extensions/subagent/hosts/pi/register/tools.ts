import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { withoutBlanks } from "../../../common/schema.ts";
import { JobParameters, ListParameters, SubagentParameters } from "../tools/parameters.ts";
import type { Details, renderToolResult } from "../views/results.ts";
import { type Loader, RESULT_MESSAGE, views } from "./loader.ts";

/** pi checks the result against the tool's schema. */
function prepareArguments<Parameters>(written: unknown): Parameters {
  return withoutBlanks(written) as Parameters;
}

const renderResult: typeof renderToolResult = (...result) => views().renderToolResult(...result);

export function registerTools(pi: ExtensionAPI, loader: Loader): void {
  pi.registerTool({
    name: "subagent",
    label: "Subagent",
    description: [
      "Hand work to subagents. Give one of: agent + task, tasks, or chain.",
      "Agents: scout, docs-scout, validator (find out); planner, advisor, ux-designer (advise); worker, bug-prover (edit); more in list_agents.",
      "An agent cannot see this conversation, so make each task self-contained.",
      "Run readers in parallel, one writer at a time, and keep the judgment here.",
      "Use cheap models for bulk work, unless the user's context files set a routing policy.",
    ].join(" "),
    parameters: SubagentParameters,
    prepareArguments,
    async execute(_id, parameters, signal, onUpdate, ctx) {
      const { delegate, session } = await loader.load();
      return delegate(session, ctx, parameters, signal, onUpdate);
    },
    renderCall: ({ agent, task, tasks, chain, background }, theme) => {
      const what = chain?.length ? `chain of ${chain.length}` : tasks?.length ? `${tasks.length} in parallel` : agent;
      return views().callLine(theme, "subagent", what, background ? "in the background" : task);
    },
    renderResult,
  });

  pi.registerTool({
    name: "list_agents",
    label: "List agents",
    description: "List the subagents, with what each is for. query narrows the list.",
    parameters: ListParameters,
    annotations: { readOnlyHint: true },
    prepareArguments,
    async execute(_id, parameters, _signal, _onUpdate, ctx) {
      const { listAgents, session } = await loader.load();
      return listAgents(session, ctx, parameters);
    },
    renderCall: ({ agentScope, query }, theme) => views().callLine(theme, "list_agents", agentScope, query),
    renderResult,
  });

  pi.registerTool({
    name: "subagent_job",
    label: "Subagent job",
    description:
      "Act on subagent jobs. wait: for id, or for any; also rereads a result. message: answer a job's question, steer it, or continue a finished one.",
    parameters: JobParameters,
    prepareArguments,
    async execute(_id, parameters, signal, onUpdate, ctx) {
      const { actOnJob, session } = await loader.load();
      return actOnJob(session, ctx, parameters, signal, onUpdate);
    },
    renderCall: ({ action, id, message }, theme) =>
      views().callLine(theme, "subagent_job", [action, id].filter(Boolean).join(" "), message),
    renderResult,
  });

  pi.registerMessageRenderer<Details>(RESULT_MESSAGE, (...message) => views().renderJobsMessage(...message));

  // A model takes seconds to write a task, which is time enough to start the children for it.
  let started = 0;
  pi.on("message_update", ({ assistantMessageEvent: update }, ctx) => {
    if (update.type !== "toolcall_start" && update.type !== "toolcall_delta") return;
    const calls = update.partial.content.flatMap((block) =>
      block.type === "toolCall" && block.name === "subagent" ? [block] : [],
    );
    const needed = calls.reduce(
      (sum, { arguments: { tasks } }) => sum + (Array.isArray(tasks) ? Math.max(1, tasks.length) : 1),
      0,
    );
    if (needed <= started) return;
    started = needed;
    // Whatever fails here fails again in the call itself, where it is reported.
    loader
      .earlyStart()
      .then(({ startEarly }) => startEarly(ctx, needed))
      .then(() => loader.load())
      .then(({ session }) => session.readAhead())
      .catch(() => {});
  });
  pi.on("message_start", () => {
    started = 0;
  });
}
