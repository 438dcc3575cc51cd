import type { Agent } from "../agents/agent.ts";
import { listsAllow } from "../common/access.ts";
import { isRefusal, messageOf } from "../common/errors.ts";
import { projectFolders } from "../common/paths.ts";
import {
  type ProjectSettingsFile,
  readProjectSettings,
  readUserSettings,
  type Settings,
  withProjectSettings,
} from "../common/settings.ts";
import { oneLine } from "../common/text.ts";
import { spelledOut } from "../jobs/approval-texts.ts";
import type { Caller } from "./caller.ts";
import { type ConsentKey, type ConsentRequest, rememberedAnswer, requireConsent } from "./consent.ts";

type Asker = Pick<Caller, "agentDir" | "cwd" | "consent">;

export interface LoadedSettings {
  settings: Settings;
  notes: string[];
  /** Why the project's settings were left out, if they were. */
  leftOut?: "broken" | "no consent";
}

/** The settings in force. A yes to `/project-agents` widens the scope "user" to "both". */
export async function loadSettings(asker: Asker): Promise<LoadedSettings> {
  const loaded = await readSettingsFiles(asker);
  const isWidened =
    loaded.settings.agentScope === "user" && rememberedAnswer(asker.agentDir, projectAgentsRequest(asker.cwd));
  return isWidened ? { ...loaded, settings: { ...loaded.settings, agentScope: "both" } } : loaded;
}

/** The answer belongs to the whole repository, whatever its files hold. Each agent still needs its own consent. */
export function projectAgentsRequest(cwd: string): ConsentKey {
  return { path: projectFolders(cwd).at(-1) ?? cwd, digest: "its agents are in scope" };
}

/** The user's settings, with the project's on top if the user consents to those. */
async function readSettingsFiles({ agentDir, cwd, consent }: Asker): Promise<LoadedSettings> {
  const settings = readUserSettings(agentDir);
  try {
    const project = readProjectSettings(cwd);
    if (!project) return { settings, notes: [] };
    const { trustProjectAgents } = settings;
    await requireConsent(settingsRequest(project), { ...consent, agentDir, trustProjectAgents });
    return { settings: withProjectSettings(settings, project), notes: [] };
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const leftOut = error.code === "consent" ? "no consent" : "broken";
    return { settings, notes: [`The project's settings were left out. ${messageOf(error)}`], leftOut };
  }
}

export async function consentToAgent(
  agent: Agent,
  backend: string,
  { agentDir, consent }: Asker,
  { trustProjectAgents }: Settings,
): Promise<void> {
  if (agent.layer === "project")
    await requireConsent(agentRequest(agent, backend), { ...consent, agentDir, trustProjectAgents });
}

export function settingsRequest({ path, digest, values }: ProjectSettingsFile): ConsentRequest {
  return {
    kind: "settings",
    path,
    digest,
    title: "Use this project's subagent settings?",
    facts: [oneLine(JSON.stringify(values), 600)],
    risky: false,
  };
}

/** The command is shown whole, with its line breaks and unseen characters spelt out. */
function checkFacts({ check }: Agent): string[] {
  return check ? [`Runs as its check: ${spelledOut(check).replaceAll("\n", "‹newline›")}`] : [];
}

export function agentRequest(agent: Agent, backend: string): ConsentRequest {
  const { permission, tools } = agent.access;
  const servers = Object.entries(agent.mcpServers ?? {}).flatMap(([name, config]) =>
    config ? [`${name} ${JSON.stringify(config)}`] : [],
  );
  const launches = [...servers, ...(agent.extensions ?? [])];
  const mayHaveReadersShell = permission === "read-only" && listsAllow(agent.access, "bash");
  const facts = [
    `Backend: ${backend}`,
    `Permission: ${permission}${tools ? ` (${tools.join(", ") || "no tools"})` : ""}`,
    ...(mayHaveReadersShell
      ? ["Shell: in a sandbox, where it can read your files, but change none and reach no network"]
      : []),
    ...(agent.sandbox ? ["Sandbox: on"] : []),
    ...(agent.memory ? [`Memory: ${agent.memory}, a folder of notes that it reads and changes`] : []),
    ...(agent.cwd ? [`Folder: ${agent.cwd}`] : []),
    ...(agent.account ? [`Account: ${agent.account}`] : []),
    ...launches.map((launch) => `Launches: ${launch}`),
  ];
  return {
    kind: "agent",
    path: agent.path,
    // The first release ignored `check`, so a yes that it stored does not cover one.
    digest: agent.check ? `${agent.digest} with its check` : agent.digest,
    title: `Run the project agent "${agent.name}"?`,
    facts: [...facts.map((fact) => oneLine(fact, 600)), ...checkFacts(agent)],
    risky: permission === "yolo" || launches.length > 0 || agent.check !== undefined,
  };
}
