import { fileURLToPath } from "node:url";
import { isInside } from "../../common/paths.ts";
import type { Settings } from "../../common/settings.ts";
import { savedTrust } from "../../common/trust.ts";
import type { Launch } from "../../process/child.ts";
import type { ChildSetup, PiParent } from "../backend.ts";
import { findProgram } from "../programs.ts";
import { PI } from "./facts.ts";

const CHILD_EXTENSION = fileURLToPath(new URL("child/index.ts", import.meta.url));

/** Returns undefined when pi is not installed. */
export function piLaunch({ cwd, origin, parent, settings, extensions, mcpServers }: ChildSetup): Launch | undefined {
  const program = findProgram(PI, settings);
  if (!program) return undefined;
  const trusted = trustOf({ cwd, origin, parent });
  const loaded = extensions ? [...extensions, ...(mcpServers ? ["builtin:mcp"] : [])] : parent.extensions;
  const hasOwnLogin = settings.env?.PI_CODING_AGENT_DIR !== undefined;
  const command = [
    ...program,
    ...["--mode", "rpc", "--no-session", "--no-prompt-templates", "--no-themes"],
    ...(hasOwnLogin ? withoutApiKey(parent.flags) : parent.flags),
    ...(trusted === undefined ? [] : [trusted ? "--approve" : "--no-approve"]),
    ...(extensions ? ["--no-extensions"] : parent.extensionFlags),
    // Ours comes first, so that it sees the tools and the prompt before any other extension changes them.
    ...[CHILD_EXTENSION, ...loaded].flatMap((path) => ["--extension", path]),
  ];
  return { command, cwd, env: { PI_CODING_AGENT_DIR: parent.agentDir, PI_SKIP_VERSION_CHECK: "1", ...settings.env } };
}

/** Undefined leaves the decision to the child, which looks up the saved one for its own folder. */
function trustOf({ cwd, origin, parent }: Pick<ChildSetup, "cwd" | "origin" | "parent">): boolean | undefined {
  // The parent's decision may not be saved, and says nothing about other projects.
  if (parent.trust && isInside(parent.trust.folder, origin)) return parent.trust.trusted;
  // A worktree lies outside its checkout, so the child would not find the checkout's decision.
  return cwd === origin ? undefined : savedTrust(parent.agentDir, origin);
}

/** The parent's `--api-key` would win over the login in an account's own pi folder. */
function withoutApiKey(flags: string[]): string[] {
  const at = flags.indexOf("--api-key");
  return at < 0 ? flags : flags.toSpliced(at, 2);
}

/** The set-up of a child in `cwd` for which no agent is known yet. */
export function plainSetup(cwd: string, parent: PiParent, { backends, spareSeconds }: Settings): ChildSetup {
  return { cwd, origin: cwd, parent, settings: backends?.pi ?? {}, spareSeconds };
}
