import { existsSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { Type } from "@sinclair/typebox";
import { execa } from "execa";
import { whichCommandSync } from "which-command";
import writeFileAtomic from "write-file-atomic";
import { Refusal } from "../../common/errors.ts";
import { readText } from "../../common/files.ts";
import { PACKAGE_ROOT } from "../../common/paths.ts";
import { oneOf, parseJsonFile } from "../../common/schema.ts";
import { shellWord } from "../../common/text.ts";
import { childEnvironment } from "../../process/environment.ts";
import { type Command, readArguments, switchFlag, UsageError } from "./command.ts";

interface Change {
  description: string;
  /** Absent when what is there is kept. */
  apply?(): unknown;
}

/** With Node's own path, because a host may start the server with another PATH, or an older Node. */
const SERVER = [process.execPath, join(PACKAGE_ROOT, "bin", "deputy.js"), "mcp"];
const REGISTERED: Change = { description: "keep the MCP server named deputy that is already registered" };
const McpFile = Type.Object({ mcpServers: Type.Optional(Type.Record(Type.String(), Type.Unknown())) });

function home(variable: string, folder: string): string {
  return process.env[variable] || join(homedir(), folder);
}

/** Skills go in each host's own folder. The shared `~/.agents/skills` would put this one into pi's prompt too. */
const HOSTS = {
  claude: {
    folder: () => home("CLAUDE_CONFIG_DIR", ".claude"),
    register: () => byCommand("claude", ["--scope", "user", "deputy", "--"]),
  },
  codex: { folder: () => home("CODEX_HOME", ".codex"), register: () => byCommand("codex", ["deputy", "--"]) },
  gemini: {
    folder: () => join(home("GEMINI_CLI_HOME", ""), ".gemini"),
    // It has no command that looks up one server, and its settings may hold comments.
    register(folder: string): Promise<Change> {
      const settings = join(folder, "settings.json");
      return byCommand(
        "gemini",
        ["--scope", "user", "deputy"],
        existsSync(settings) && /"deputy"\s*:/.test(readText(settings)),
      );
    },
  },
  cursor: {
    folder: () => join(homedir(), ".cursor"),
    register: async (folder: string) => byFile(join(folder, "mcp.json")),
  },
};

async function byCommand(program: string, options: string[], isRegistered?: boolean): Promise<Change> {
  if (!whichCommandSync(program))
    throw new Refusal("missing_program", `\`${program}\` is not on PATH. Install it, then run this again.`);
  const host = execa({ env: childEnvironment({}), extendEnv: false, stdin: "ignore", timeout: 60_000 });
  if (isRegistered ?? !(await host(program, ["mcp", "get", "deputy"], { reject: false })).failed) return REGISTERED;
  const args = ["mcp", "add", ...options, ...SERVER];
  return { description: `run ${[program, ...args].map(shellWord).join(" ")}`, apply: () => host(program, args) };
}

function byFile(path: string): Change {
  const present = parseJsonFile(McpFile, path, existsSync(path) ? readText(path) : "");
  if (present.mcpServers?.deputy) return REGISTERED;
  const [command, ...args] = SERVER;
  const text = `${JSON.stringify({ ...present, mcpServers: { ...present.mcpServers, deputy: { command, args } } }, null, 2)}\n`;
  return writing(path, text, `add the MCP server deputy to ${path}`);
}

function skillIn(folder: string): Change {
  const path = join(folder, "skills", "sub-agents", "SKILL.md");
  const skill = readText(join(PACKAGE_ROOT, "skills", "sub-agents", "SKILL.md"));
  if (!existsSync(path)) return writing(path, skill, `install the skill at ${path}`);
  return {
    description: `keep ${path}${readText(path) === skill ? "" : ", which differs from this release's (delete it to get that one)"}`,
  };
}

function writing(path: string, text: string, description: string): Change {
  const apply = (): void => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileAtomic.sync(path, text);
  };
  return { description, apply };
}

export const setup: Command = {
  usage: "setup --host claude|codex|cursor|gemini [--dry-run]",
  summary: "Install the sub-agents skill and the MCP server in another coding agent",
  async run(args) {
    const { flags } = readArguments(args, {
      host: oneOf(["claude", "codex", "cursor", "gemini"]),
      "dry-run": switchFlag,
    });
    if (!flags.host) throw new UsageError("Say which program to set up, with --host.");
    const host = HOSTS[flags.host];
    const changes = [skillIn(host.folder()), await host.register(host.folder())];
    if (!flags["dry-run"]) for (const change of changes) await change.apply?.();
    const steps = changes.map(({ description, apply }) => ({ description, changes: apply !== undefined }));
    const text = [
      flags["dry-run"] ? "This would:" : "Done:",
      ...changes.map(({ description }) => `- ${description}`),
    ].join("\n");
    return { text, json: { dryRun: flags["dry-run"] ?? false, steps } };
  },
};
