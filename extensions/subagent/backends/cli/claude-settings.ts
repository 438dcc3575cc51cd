import type { RunRequest } from "../backend.ts";
import { accountSets, type Credentials } from "../credentials.ts";
import { checkoutPaths } from "./checkout.ts";

export const CLAUDE_CREDENTIALS: Credentials = {
  keys: [
    ...["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "CLAUDE_CODE_OAUTH_TOKEN"],
    ...["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"],
  ],
  folders: ["CLAUDE_CONFIG_DIR"],
};

/** The settings for one run. They outrank the user's settings files, except that lists of rules and hooks are joined. */
export function claudeSettings(request: RunRequest, keptMcpTools: string[]): object {
  return {
    permissions: { deny: checkoutPaths(request).flatMap(denyingEdits) },
    ...(keptMcpTools.length > 0 && { hooks: blockingOtherMcpTools(keptMcpTools) }),
    ...(accountSets(request, CLAUDE_CREDENTIALS.keys) && accountCredential(request)),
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

/** A settings file's `env` and `apiKeyHelper` outrank the environment, so the account's key is repeated above them. */
function accountCredential({ accountEnv = {} }: RunRequest): object {
  const blanks = Object.fromEntries(CLAUDE_CREDENTIALS.keys.map((key) => [key, ""]));
  return { apiKeyHelper: "", env: { ...blanks, ...accountEnv } };
}
