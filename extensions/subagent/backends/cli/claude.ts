import { type Access, builtInTools } from "../../common/access.ts";
import { CLAUDE_TOOL_NAMES } from "../../common/claude-tools.ts";
import { TRIES_IN_A_CLI } from "../failures.ts";
import { readClaudeStream } from "./claude-stream.ts";
import { type Cli, option } from "./cli.ts";

const WEB_TOOLS = ["WebFetch", "WebSearch"];
const DELEGATING_TOOLS = ["Task", "Agent", "Workflow", "mcp__deputy"];

/** Not `plan` for read-only: that sends commands to a check on Anthropic's servers, and fails the run elsewhere. */
const MODES = {
  "read-only": ["--permission-mode", "dontAsk"],
  "safe-edit": ["--permission-mode", "acceptEdits"],
  yolo: ["--dangerously-skip-permissions"],
};

/** No flag keeps some MCP tools and removes the rest, which the user's own settings may allow. A hook can. */
function blockingOtherMcpTools(kept: string[]): string {
  const patterns = ["mcp__parent__*", ...kept].map((name) => name.replace(/[^\w*]/g, ".").replaceAll("*", ".*"));
  const hooks = [{ type: "command", command: "echo This agent may not use that tool. >&2; exit 2" }];
  return JSON.stringify({ hooks: { PreToolUse: [{ matcher: `^(?!(${patterns.join("|")})$)mcp__`, hooks }] } });
}

function listFlag(flag: string, names: string[]): string {
  return `${flag}=${[...new Set(names)].join(",")}`;
}

function keepingOnly(builtIn: string[], mcp: string[]): string[] {
  const mcpLimit = mcp.length === 0 ? ["--strict-mcp-config"] : ["--settings", blockingOtherMcpTools(mcp)];
  return [listFlag("--tools", builtIn), ...mcpLimit];
}

function accessArguments(access: Access): string[] {
  const { permission, tools, disallowedTools } = access;
  const kept = builtInTools(access).flatMap((name) => CLAUDE_TOOL_NAMES[name] ?? []);
  const web = WEB_TOOLS.filter((name) => tools?.includes(name));
  const mcp = permission === "read-only" ? [] : (tools?.filter((name) => name.startsWith("mcp__")) ?? []);
  const isListed = tools !== undefined || permission === "read-only";
  const denied = [
    ...Object.values(CLAUDE_TOOL_NAMES)
      .flat()
      .filter((name) => !kept.includes(name)),
    ...(kept.includes("Edit") ? [] : ["NotebookEdit"]),
    ...disallowedTools.filter((name) => /^(mcp__|[A-Z])/.test(name)),
  ];
  const allowed = ["mcp__parent", ...kept.filter((name) => name === "Bash"), ...web, ...mcp];
  return [
    ...MODES[permission],
    ...(isListed ? keepingOnly([...kept, ...web], mcp) : []),
    listFlag("--allowedTools", allowed),
    listFlag("--disallowedTools", [...DELEGATING_TOOLS, ...denied]),
  ];
}

export const claude: Cli = {
  name: "claude",
  supports: {
    steer: false,
    resume: true,
    readOnly: true,
    toolLists: true,
    thinking: ["low", "medium", "high", "xhigh", "max"],
    maxTurns: true,
    cost: true,
  },
  install: "run `npm install -g @anthropic-ai/claude-code`",
  login: "run `claude auth login`",
  loginCheck: ["auth", "status"],
  finds: ["CLAUDE.md", ".claude/skills"],
  programs: () => [["claude"]],
  greets: true,
  takesParentServer: true,

  invoke({ request, scratch, parent }) {
    const servers = parent && {
      mcpServers: { parent: { type: "http", url: parent.url, headers: { Authorization: `Bearer ${parent.token}` } } },
    };
    const args = [
      ...["--print", "--output-format", "stream-json", "--verbose", ...accessArguments(request.access)],
      ...option("--append-system-prompt-file", scratch.file("instructions.md", request.instructions)),
      ...option("--model", request.model),
      ...option("--effort", request.thinking),
      ...option("--max-turns", request.maxTurns),
      ...option("--resume", request.resume?.id),
      ...option("--mcp-config", servers && scratch.file("mcp.json", JSON.stringify(servers))),
    ];
    const stdin = request.task.trimStart().startsWith("/") ? `Your task:\n${request.task}` : request.task;
    return {
      args,
      stdin,
      env: {
        // It gives the provider's words only once it stops retrying, which by default takes minutes.
        CLAUDE_CODE_MAX_RETRIES:
          request.settings.env?.CLAUDE_CODE_MAX_RETRIES ??
          process.env.CLAUDE_CODE_MAX_RETRIES ??
          String(TRIES_IN_A_CLI - 1),
        MCP_TOOL_TIMEOUT: parent && "86400000",
        GLM_API_KEY: undefined,
        KIMI_API_KEY: undefined,
      },
    };
  },

  read: (run) => readClaudeStream(claude, run),
};

/** Claude Code, pointed at another vendor's endpoint with that vendor's key and no other. */
function throughClaude(name: string, keyVariable: string, baseUrl: string): Cli {
  const cli: Cli = {
    ...claude,
    name,
    supports: { ...claude.supports, cost: false },
    login: `set ${keyVariable} to a valid key`,
    loginCheck: undefined,
    needs: keyVariable,
    finds: [],
    async invoke(setting) {
      const { settings } = setting.request;
      const { args, stdin, env } = await claude.invoke(setting);
      const anthropic = Object.keys(process.env).filter((variable) =>
        /^(ANTHROPIC_|CLAUDE_CODE_(OAUTH|USE_))/.test(variable),
      );
      const cleared = [
        ...anthropic.filter((variable) => !settings.env?.[variable]),
        "ANTHROPIC_API_KEY",
        "CLAUDE_CODE_OAUTH_TOKEN",
      ];
      const own = {
        ANTHROPIC_BASE_URL: settings.baseUrl ?? baseUrl,
        ANTHROPIC_AUTH_TOKEN: settings.env?.[keyVariable] ?? process.env[keyVariable],
      };
      // A settings file's `env` or `apiKeyHelper` would outrank these, and send one vendor's key to another.
      return {
        args: [...args, "--setting-sources="],
        stdin,
        env: { ...env, ...Object.fromEntries(cleared.map((variable) => [variable, undefined])), ...own },
      };
    },
    read: (run) => readClaudeStream(cli, run),
  };
  return cli;
}

export const glm: Cli = throughClaude("glm", "GLM_API_KEY", "https://api.z.ai/api/anthropic");
export const kimi: Cli = throughClaude("kimi", "KIMI_API_KEY", "https://api.kimi.com/coding/");
