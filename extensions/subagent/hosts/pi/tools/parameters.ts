import { type Static, Type } from "@sinclair/typebox";
import { oneOf } from "../../../common/schema.ts";
import { CONTEXTS, ISOLATIONS, LANDING_ACTIONS, SCOPES, THINKING_LEVELS } from "../../../common/vocabulary.ts";

const optionalText = Type.Optional(Type.String());
const thinking = Type.Optional(oneOf(THINKING_LEVELS));
const agentScope = Type.Optional(oneOf(SCOPES, { description: "project or both adds the repository's agents" }));
export const Item = Type.Object({
  agent: optionalText,
  task: Type.String(),
  model: optionalText,
  thinking,
  cwd: optionalText,
  check: optionalText,
});

export const SubagentParameters = Type.Object({
  agent: optionalText,
  task: optionalText,
  tasks: Type.Optional(Type.Array(Item, { description: "Run in parallel" })),
  chain: Type.Optional(Type.Array(Item, { description: "Run in order; {previous} in a task is the last answer" })),
  workflow: optionalText,
  inputs: Type.Optional(Type.Array(Type.String())),
  files: Type.Optional(Type.Array(Type.String(), { description: "Text or image files to attach" })),
  model: Type.Optional(Type.String({ description: "provider/id or backend:model. Omit for the agent's own" })),
  thinking,
  cwd: optionalText,
  agentScope,
  background: Type.Optional(Type.Boolean({ description: "Return job ids at once; results arrive by themselves" })),
  context: Type.Optional(oneOf(CONTEXTS, { description: "How much of this conversation the agent sees" })),
  isolation: Type.Optional(
    oneOf(ISOLATIONS, {
      description: "worktree: a git branch per job, unseen by others. shared-worktree: one for all steps",
    }),
  ),
  sandbox: Type.Optional(Type.Boolean({ description: "Confine edits and shell to its folder" })),
  check: Type.Optional(Type.String({ description: "Shell command that must pass when it finishes" })),
});
export type SubagentParameters = Static<typeof SubagentParameters>;

export const ListParameters = Type.Object({ agentScope, query: optionalText });
export type ListParameters = Static<typeof ListParameters>;

export const JobParameters = Type.Object({
  action: oneOf(["list", "wait", "message", "stop", ...LANDING_ACTIONS, "resume"]),
  id: optionalText,
  ids: Type.Optional(Type.Array(Type.String(), { description: "Wait for any of these" })),
  all: Type.Optional(Type.Boolean({ description: "Wait for all" })),
  message: optionalText,
  files: Type.Optional(Type.Array(Type.String())),
});
export type JobParameters = Static<typeof JobParameters>;
