import type { BuildSystemPromptOptions, ExtensionAPI } from "@earendil-works/pi-coding-agent";

/**
 * Puts the agent's instructions in the system prompt, and puts them back if another extension replaces that prompt.
 * No handler of `before_agent_start` can be sure to run last. But pi goes on using the options that it gave those
 * handlers, so they can still be changed at `agent_start`, before the first request.
 */
export function keepInstructions(pi: ExtensionAPI, instructions: string): void {
  let options: BuildSystemPromptOptions | undefined;
  pi.on("before_agent_start", ({ systemPromptOptions }) => {
    systemPromptOptions.sections.subagent = instructions;
    options = systemPromptOptions;
  });
  pi.on("agent_start", (_event, ctx) => {
    const prompt = ctx.getSystemPrompt();
    if (options && !prompt.includes(instructions))
      options.forceSystemPrompt = `${prompt}\n\n<subagent>\n${instructions}\n</subagent>`;
  });
}
