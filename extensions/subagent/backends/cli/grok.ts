import { promptWithInstructions } from "../child-run.ts";
import { readClaudeStream } from "./claude-stream.ts";
import { type Cli, fitsInArgument, option } from "./cli.ts";

/** Every other permission mode cancels the run at its first write. The workspace sandbox needs `bwrap` on Linux. */
const LIMITS = {
  "read-only": [
    "--tools",
    "read_file,grep,list_dir",
    ...["Edit", "Write", "Bash", "MCPTool"].flatMap((rule) => ["--deny", rule]),
  ],
  "safe-edit": ["--sandbox", "workspace"],
  yolo: ["--sandbox", "off"],
};

export const grok: Cli = {
  name: "grok",
  supports: {
    steer: false,
    resume: true,
    readOnly: true,
    toolLists: false,
    thinking: ["low", "medium", "high", "xhigh"],
    maxTurns: true,
    cost: false,
  },
  install: "run `npm install -g @xai-official/grok`",
  login: "run `grok login`",
  finds: ["AGENTS.md"],
  programs: () => [["grok"]],
  greets: false,
  loggedErrors: [
    / ERROR .*API error (?:.*?status=(?<status>\d+))?.*?error_message=(?<message>.*?)(?: body_preview=|$)/,
  ],

  invoke({ request, scratch }) {
    const inArgument = fitsInArgument(request.instructions);
    const args = [
      ...["--output-format", "streaming-messages-json", "--verbatim", "--no-subagents", "--no-plan"],
      // `--no-subagents` alone leaves the model its tools for that.
      ...["--disallowed-tools", "Agent,workflow,ask_user_question"],
      ...["--permission-mode", "bypassPermissions", ...LIMITS[request.access.permission]],
      ...option(
        "--prompt-file",
        scratch.file(
          "prompt.txt",
          promptWithInstructions({ ...request, instructions: inArgument ? "" : request.instructions }),
        ),
      ),
      ...(inArgument ? [`--rules=${request.instructions}`] : []),
      ...option("--model", request.model),
      ...option("--effort", request.thinking),
      ...option("--max-turns", request.maxTurns),
      ...option("--resume", request.resume?.id),
    ];
    return { args, stdin: "", env: { RUST_LOG: process.env.RUST_LOG ?? "error" } };
  },

  read: (run) => readClaudeStream(grok, run),
};
