import { fileURLToPath } from "node:url";
import { isInside } from "../../common/paths.ts";
import type { Launch } from "../../process/child.ts";
import type { ChildSetup } from "../backend.ts";
import { findProgram } from "../programs.ts";
import { PI } from "./facts.ts";

const CHILD_EXTENSION = fileURLToPath(new URL("child/index.ts", import.meta.url));

/** Undefined when pi is not installed. */
export function piLaunch({ cwd, origin, parent, settings, extensions, mcpServers }: ChildSetup): Launch | undefined {
  const program = findProgram(PI, settings);
  if (!program) return undefined;
  const { trust } = parent;
  const loaded = extensions ? [...extensions, ...(mcpServers ? ["builtin:mcp"] : [])] : parent.extensions;
  const command = [
    ...program,
    ...["--mode", "rpc", "--no-session", "--no-prompt-templates", "--no-themes"],
    ...parent.flags,
    // Left undecided, trust would be "no" in a child. The parent's decision says nothing about other projects.
    ...(trust && isInside(trust.folder, origin) ? [trust.trusted ? "--approve" : "--no-approve"] : []),
    ...(extensions ? ["--no-extensions"] : parent.extensionFlags),
    ...[...loaded, CHILD_EXTENSION].flatMap((path) => ["--extension", path]),
  ];
  return { command, cwd, env: { PI_CODING_AGENT_DIR: parent.agentDir, PI_SKIP_VERSION_CHECK: "1", ...settings.env } };
}
