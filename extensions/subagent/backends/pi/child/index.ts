import type { ThinkingLevel } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "@sinclair/typebox";
import { checked } from "../../../common/schema.ts";
import { NOTE_RECEIVED, PARENT_TOOLS } from "../../parent-tools.ts";
import { Assignment, RUN_COMMAND, SIGNALS, WARM_COMMAND } from "../protocol.ts";
import { keepHistory } from "./history.ts";
import { limitTools } from "./tools.ts";
import { findModel, warmUp } from "./warm-up.ts";

/** Loaded into every pi child. It does nothing until it is given an assignment, and a new session forgets that. */
export default function childExtension(pi: ExtensionAPI): void {
  pi.registerCommand(WARM_COMMAND, { handler: warmUp });
  pi.registerCommand(RUN_COMMAND, {
    handler: async (json, ctx) => {
      const assignment = checked(Assignment, JSON.parse(json), "The assignment");
      await selectModel(pi, ctx, assignment);
      addParentTools(pi, assignment);
      await limitTools(pi, ctx, assignment);
      if (assignment.maxTurns) limitTurns(pi, assignment.maxTurns);
      keepHistory(pi, ctx, assignment.historyFile);
      pi.on("before_agent_start", ({ systemPromptOptions: prompt }) => {
        prompt.sections.subagent = assignment.instructions;
        if (!assignment.inheritSkills) prompt.skills = [];
        if (!assignment.inheritProjectContext) prompt.contextFiles = [];
      });
      // Unlike an RPC prompt, this expands no command, template or skill.
      pi.sendUserMessage(assignment.task);
    },
  });
}

async function selectModel(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  { model: name, thinking }: Assignment,
): Promise<void> {
  const model = name && findModel(ctx, name);
  if (name && !(model && (await pi.setModel(model)))) {
    throw new Error(
      `The child has no usable model ${name}. If an extension provides it, the child must load that extension: install it, pass it to pi with -e, or list it in the agent's \`extensions\`.`,
    );
  }
  if (thinking) pi.setThinkingLevel(thinking as ThinkingLevel);
}

function addParentTools(pi: ExtensionAPI, { canAsk }: Assignment): void {
  if (!canAsk) return;
  const reply = (text: string): { content: { type: "text"; text: string }[]; details: undefined } => ({
    content: [{ type: "text", text }],
    details: undefined,
  });
  pi.registerTool({
    name: "ask_parent",
    label: "Ask parent",
    description: PARENT_TOOLS.ask_parent,
    parameters: Type.Object({ question: Type.String() }),
    execute: async (_id, { question }, signal, _update, ctx) =>
      reply((await ctx.ui.input(SIGNALS.question, question, { signal })) ?? "No answer came."),
  });
  pi.registerTool({
    name: "message_parent",
    label: "Message parent",
    description: PARENT_TOOLS.message_parent,
    parameters: Type.Object({ message: Type.String() }),
    execute: async (_id, { message }, _signal, _update, ctx) => {
      ctx.ui.setStatus(SIGNALS.progress, message);
      return reply(NOTE_RECEIVED);
    },
  });
}

/** After `maxTurns` turns of tool use the agent is told to answer. If it calls a tool again, the run ends. */
function limitTurns(pi: ExtensionAPI, maxTurns: number): void {
  let turns = 0;
  pi.on("tool_call", () =>
    turns >= maxTurns ? { block: true, reason: "You are out of turns.", terminate: true } : undefined,
  );
  pi.on("turn_end", ({ toolResults, entries }, ctx) => {
    if (toolResults.length === 0 || ++turns < maxTurns) return undefined;
    if (turns > maxTurns) {
      ctx.ui.setStatus(SIGNALS.outOfTurns, "");
      ctx.abort();
      return undefined;
    }
    ctx.ui.setStatus(SIGNALS.note, `The agent used its ${maxTurns} turns and was told to wrap up.`);
    const content =
      "You have used all your turns. Call no more tools: give your final answer now, and say what is unfinished.";
    return { entries: [...entries, { type: "custom_message", customType: "deputy-wrap-up", content, display: true }] };
  });
}
