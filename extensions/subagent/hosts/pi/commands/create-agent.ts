import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { createAgentFile } from "../../../agents/starter.ts";
import { Refusal } from "../../../common/errors.ts";
import { shortPath } from "../../../common/paths.ts";
import { say } from "./output.ts";

export async function createAgent(ctx: ExtensionContext, text: string): Promise<void> {
  const [, name, description = ""] = /^\s*(\S+)(.*)$/s.exec(text) ?? [];
  if (!name) throw new Refusal("invalid", "Name the agent: /create-agent <name> [description]");
  const path = await createAgentFile(ctx.cwd, name, description);
  await say(
    ctx,
    `Wrote ${shortPath(path, ctx.cwd)}. It can only read until you add to its tools. Run it with:\n/run-agent --scope project ${name} <task>`,
  );
}
