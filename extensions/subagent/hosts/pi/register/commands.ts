import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Loader } from "./loader.ts";

export function registerCommands(pi: ExtensionAPI, loader: Loader): void {
  type Options = Omit<Parameters<ExtensionAPI["registerCommand"]>[1], "handler">;
  const register = (
    name: string,
    feature: "runAgent" | "createAgent" | "showJobs" | "showDoctor",
    options: Options,
  ): void =>
    pi.registerCommand(name, {
      ...options,
      async handler(text, ctx) {
        const loaded = await loader.load();
        await loaded.reportingErrors(loaded.session, ctx, () => loaded[feature](loaded.session, ctx, text));
      },
    });

  register("run-agent", "runAgent", {
    description: "Run a subagent: [flags] <agent> [task]",
    async getArgumentCompletions(typed) {
      const { completeRunAgent, session } = await loader.load();
      return completeRunAgent(session, typed);
    },
  });
  register("create-agent", "createAgent", { description: "Write a new project agent: <name> [description]" });
  register("jobs", "showJobs", { description: "Watch, steer or stop subagent jobs: [stop] [id]" });
  register("deputy-doctor", "showDoctor", { description: "Check the subagent backends, accounts and agent files" });

  // Agents in a `prompts` folder are slash templates to pi, which would paste their instructions to the main model.
  pi.on("input", async ({ text }, ctx) => {
    const [, name, task = ""] = /^\/(\S+)\s?(.*)$/s.exec(text) ?? [];
    const template = name && pi.getCommands().find((command) => command.source === "prompt" && command.name === name);
    if (!template) return undefined;
    const { runTemplateAsAgent, session } = await loader.load();
    return (await runTemplateAsAgent(session, ctx, template.sourceInfo.path, task)) ? { action: "handled" } : undefined;
  });
}
