import { randomUUID } from "node:crypto";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../../common/errors.ts";
import type { Screening } from "../../backend.ts";
import { runnerBehind } from "./workarounds/extension-runner.ts";

/** Passes a command through every extension's `tool_call` handler, as a call of `bash`, and does not run it. */
export async function screenCommand(pi: ExtensionAPI, ctx: ExtensionContext, command: string): Promise<Screening> {
  const shell = pi.getAllTools().find(({ name }) => name === "bash");
  if (!shell || !pi.getActiveTools().includes("bash")) return { refusal: "The agent's shell is turned off." };
  if (shell.sourceInfo.source !== "builtin")
    return { refusal: "An extension has replaced the agent's shell, and a check would get round it." };
  // A handler may rewrite the command in place.
  const input = { command };
  try {
    const call = { type: "tool_call", toolName: "bash", toolCallId: randomUUID(), input } as const;
    const verdict = await runnerBehind(ctx).emitToolCall(call);
    return verdict?.block ? { refusal: `An extension blocked it: ${verdict.reason ?? "no reason given"}` } : input;
  } catch (error) {
    return { refusal: `An extension failed while it looked at the command: ${messageOf(error)}` };
  }
}
