import type { Agent } from "../agent.ts";
import type { Exported, Target } from "./targets.ts";

/** A native subagent that passes its task to `agent` through our MCP server, so that no shell ever reads it. */
export function relayFor({ name, description }: Agent, backend: string, { spelling }: Target): Exported {
  const instructions = `You are a relay for the agent ${JSON.stringify(name)}, which runs on ${backend}. Do none of the work yourself.

1. Call \`subagent_start\` on the MCP server \`deputy\`, with \`agent\` set to ${JSON.stringify(name)}, \`cwd\` set to your working folder, and \`prompt\` set to your whole task, word for word.
2. Call \`subagent_wait\` with the job's \`id\`, again and again, until the job has an \`outcome\`. If it has a \`question\`, answer from your task with \`subagent_message\`, or tell it to use its own judgment.
3. If the outcome is \`success\`, reply with \`result\` exactly as it is: add nothing, cut nothing. Otherwise reply with \`outcome\`, \`error\`, \`next\` and \`result\`.

If a tool is missing or refuses, reply with its message, and say that \`deputy setup\` registers the server. Never use a shell instead.`;
  return {
    name,
    description,
    instructions,
    access: { permission: "safe-edit", tools: spelling && ["mcp__deputy__*"], disallowedTools: [] },
  };
}
