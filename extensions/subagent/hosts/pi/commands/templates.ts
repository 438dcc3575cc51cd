import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { describeProblem } from "../../../agents/agent.ts";
import { agentFolders } from "../../../agents/folders.ts";
import { readAgentFile } from "../../../agents/read.ts";
import { Refusal } from "../../../common/errors.ts";
import { isInside, PACKAGE_ROOT } from "../../../common/paths.ts";
import type { Session } from "../session/session.ts";
import { reportingErrors } from "./output.ts";
import { quoteName } from "./run-agent-arguments.ts";

/** By argument text: pi offers no way to await a command that an extension dispatches. */
const dispatched = new Map<string, () => void>();

export function announceDone(text: string): void {
  dispatched.get(text)?.();
  dispatched.delete(text);
}

/** Turns `/scout task` into `/run-agent scout task`. False for an ordinary template. */
export async function runTemplateAsAgent(
  session: Session,
  ctx: ExtensionContext,
  path: string,
  task: string,
): Promise<boolean> {
  const place = { cwd: ctx.cwd, agentDir: getAgentDir() };
  const home = agentFolders(place).find(
    ({ folder }) => folder === dirname(path) || folder === dirname(realpathSync(path)),
  );
  const { agent, problems } = home ? readAgentFile({ ...home, path }) : { agent: undefined, problems: [] };
  const fault = problems.find(({ severity }) => severity === "fatal");
  if (!agent) {
    if (fault)
      await reportingErrors(session, ctx, () => Promise.reject(new Refusal("invalid", describeProblem(fault))));
    return fault !== undefined;
  }
  const scope = agent.layer === "bundled" ? "" : `--scope ${agent.layer} `;
  const text = `${scope}${quoteName(agent.name)} ${task}`;
  // Without a user, pi exits as soon as this input is handled.
  const done = ctx.hasUI ? undefined : new Promise<void>((resolve) => dispatched.set(text, resolve));
  // Another extension's command of the same name makes pi number both.
  const command = session.pi
    .getCommands()
    .find(
      ({ name, sourceInfo }) => /^run-agent:\d/.test(name) && isInside(PACKAGE_ROOT, realpathSync(sourceInfo.path)),
    );
  session.pi.sendUserMessage(`/${command?.name ?? "run-agent"} ${text}`, { expandPromptTemplates: true });
  await done;
  return true;
}
