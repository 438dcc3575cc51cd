import { stringify } from "smol-toml";
import { promptWithInstructions } from "../child-run.ts";
import { outOfTurns, reported } from "../failures.ts";
import { anything, firstOf, maybeNumber, maybeText, text, when } from "../patterns.ts";
import { resultText } from "../tool-results.ts";
import { type Cli, option } from "./cli.ts";

/** Headless, leaving plan mode is approved by itself and switches to yolo, so no level may enter it. */
const ALWAYS_DENIED = ["enter_plan_mode", "exit_plan_mode", "invoke_agent"];

const LEVELS = {
  "read-only": {
    mode: "default",
    rules: [
      { toolName: "*", decision: "deny", priority: 997 },
      {
        toolName: ["read_file", "read_many_files", "grep_search", "glob", "list_directory"],
        decision: "allow",
        priority: 998,
      },
    ],
  },
  "safe-edit": { mode: "auto_edit", rules: [{ toolName: "run_shell_command", decision: "allow", priority: 1 }] },
  yolo: { mode: "yolo", rules: [] },
};

export const gemini: Cli = {
  name: "gemini",
  supports: {
    steer: false,
    resume: true,
    readOnly: true,
    toolLists: false,
    thinking: [],
    maxTurns: false,
    cost: false,
  },
  install: "run `npm install -g @google/gemini-cli`",
  login: "run `gemini` and use /auth, or set GEMINI_API_KEY",
  finds: ["GEMINI.md", ".agents/skills"],
  programs: () => [["gemini"]],
  greets: true,
  loggedErrors: [
    /^Attempt \d+ failed(?: with (?:status )?(?<status>\d{3}))?.*? Retrying with backoff\.\.\. (?<message>.*)/,
    // A message of several lines is known by its last, because its first may read like a usage limit.
    /^(?:Attempt \d+ failed: )?(?<message>.*)\. Retrying after \d+ms\.\.\.$/,
  ],

  invoke({ request, scratch }) {
    const { mode, rules } = LEVELS[request.access.permission];
    const policy = stringify({ rule: [{ toolName: ALWAYS_DENIED, decision: "deny", priority: 999 }, ...rules] });
    const args = [
      ...["--skip-trust", "--output-format", "stream-json", "--approval-mode", mode],
      ...option("--policy", scratch.file("policy.toml", policy)),
      ...option("--model", request.model),
      ...option("--resume", request.resume?.id),
    ];
    // Its only place for instructions would replace its whole system prompt.
    return { args, stdin: promptWithInstructions(request) };
  },

  read(run) {
    let lastError = "";
    const count = when(
      { input: maybeNumber, output_tokens: maybeNumber, cached: maybeNumber, models: anything },
      (stats) => {
        run.usage({ input: stats.input, output: stats.output_tokens, cacheRead: stats.cached });
        // With the model `auto`, the router comes first and the model that it chose last.
        run.model(Object.keys(stats.models ?? {}).at(-1));
      },
    );
    const explainFailure = firstOf(
      when({ type: "FatalTurnLimitedError" }, () => run.finish(outOfTurns(undefined))),
      when({ message: text }, ({ message }) => run.finish(reported(gemini, message))),
    );
    return {
      onRecord: firstOf(
        when({ type: "init", session_id: text, model: maybeText }, ({ session_id, model }) => {
          run.conversation(session_id);
          run.model(model);
        }),
        when({ type: "message", role: "assistant", content: text }, ({ content }) => run.delta(content)),
        when({ type: "tool_use", tool_id: maybeText, tool_name: text, parameters: anything }, (call) =>
          run.tool(call.tool_name, call.parameters, call.tool_id),
        ),
        when({ type: "tool_result", tool_id: maybeText, status: maybeText, output: anything, error: anything }, (end) =>
          run.toolEnd({
            id: end.tool_id,
            result: resultText(end.error ?? end.output),
            isError: end.status === "error",
          }),
        ),
        when({ type: "error", message: text }, ({ message }) => {
          lastError = message;
        }),
        when({ type: "result", status: "success", stats: anything }, ({ stats }) => {
          count(stats);
          run.succeed();
        }),
        when({ type: "result", stats: anything, error: anything }, ({ stats, error }) => {
          count(stats);
          if (!explainFailure(error)) run.finish(reported(gemini, lastError));
        }),
      ),
    };
  },
};
