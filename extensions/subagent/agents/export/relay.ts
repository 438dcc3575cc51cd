import type { Agent } from "../agent.ts";
import type { Exported, Target } from "./targets.ts";

/** A native subagent that passes its task to `agent` through our MCP server, so that no shell ever reads it. */
export function relayFor({ name, description }: Agent, backend: string, { spelling }: Target): Exported {
  const instructions = `You are a relay for the agent ${JSON.stringify(name)}, which runs on ${backend}. Do none of the work yourself.

1. Call \`subagent_start\` on the MCP server \`deputy\`, with \`agent\` set to ${JSON.stringify(name)}, \`cwd\` set to your working folder, and \`prompt\` set to your whole task, word for word.
2. Call \`subagent_follow\` with the job's \`id\`, \`timeout_seconds\` set to 20 and \`stop_on_cancel\` set to true. Until the job has an \`outcome\`, say in one line what its new \`steps\` were, and call it again, adding the \`cursor\` that came back.
3. If the job has a \`question\` that your task answers, answer with \`subagent_message\` and follow on. Otherwise do not guess: reply with the question word for word, and say that the job with this \`id\` is waiting for an answer, to be sent to you or with \`subagent_message\`.
4. If you are sent a further message, pass it on word for word with \`subagent_message\`, and follow the \`id\` that comes back; a new \`id\` starts with no cursor. If you are told to stop, call \`subagent_stop\`.
5. If the outcome is \`success\`, reply with \`result\` exactly as it is: add nothing, cut nothing. Otherwise reply with \`outcome\`, \`error\`, \`next\` and \`result\`.

If a tool is missing or refuses, reply with its message, and say that \`deputy setup\` registers the server. Never use a shell instead.`;
  return {
    name,
    description,
    instructions,
    access: { permission: "safe-edit", tools: spelling && ["mcp__deputy__*"], disallowedTools: [] },
  };
}
