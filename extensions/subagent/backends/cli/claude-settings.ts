import type { Environment } from "../../process/environment.ts";
import type { RunRequest } from "../backend.ts";
import { accountSets, type Credentials } from "../credentials.ts";
import { inHome, variableOf } from "../user-config.ts";
import { uneditablePaths } from "./checkout.ts";

export const CLAUDE_CREDENTIALS: Credentials = {
  keys: [
    ...["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "CLAUDE_CODE_OAUTH_TOKEN"],
    ...["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"],
  ],
  folders: ["CLAUDE_CONFIG_DIR"],
};

export function claudeFolder(request: RunRequest): string {
  return variableOf(request, "CLAUDE_CONFIG_DIR") || inHome(request, ".claude");
}

/** Claude Code has each command leave its last folder in a temporary file, so the two must share that folder. */
export function shellVariables({ sandbox }: RunRequest, confinedShell: string | undefined): Environment {
  return confinedShell ? { CLAUDE_CODE_SHELL: confinedShell, CLAUDE_CODE_TMPDIR: sandbox?.temp } : {};
}

/** The settings for one run. They outrank the user's settings files, except that lists of rules and hooks are joined. */
export function claudeSettings(request: RunRequest, keptMcpTools: string[], confinedShell?: string): object {
  const hasAccountKey = accountSets(request, CLAUDE_CREDENTIALS.keys);
  return {
    permissions: { deny: uneditablePaths(request).flatMap(denyingEdits) },
    ...(keptMcpTools.length > 0 && { hooks: blockingOtherMcpTools(keptMcpTools) }),
    // A settings file's `env` and `apiKeyHelper` outrank the environment, so what must hold is repeated above them.
    ...(hasAccountKey && { apiKeyHelper: "" }),
    env: { ...(hasAccountKey && accountCredential(request)), ...shellVariables(request, confinedShell) },
  };
}

/** An `Edit` rule holds for every tool that writes a file. Its path is a gitignore pattern, where `//` is the root. */
function denyingEdits(path: string): string[] {
  const fromRoot = path.replace(/^(\w):/, (_, drive: string) => `/${drive.toLowerCase()}`);
  const pattern = fromRoot.replace(/[*?[\]]/g, "\\$&");
  return [`Edit(/${pattern})`, `Edit(/${pattern}/**)`];
}

/** No flag keeps some MCP tools and removes the rest, which the user's own settings may allow. A hook can. */
function blockingOtherMcpTools(kept: string[]): object {
  const patterns = ["mcp__parent__*", ...kept].map((name) => name.replace(/[^\w*]/g, ".").replaceAll("*", ".*"));
  const hooks = [{ type: "command", command: "echo This agent may not use that tool. >&2; exit 2" }];
  return { PreToolUse: [{ matcher: `^(?!(${patterns.join("|")})$)mcp__`, hooks }] };
}

function accountCredential({ accountEnv = {} }: RunRequest): object {
  const blanks = Object.fromEntries(CLAUDE_CREDENTIALS.keys.map((key) => [key, ""]));
  return { ...blanks, ...accountEnv };
}
