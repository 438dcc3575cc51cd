import { isRecord, parseJson } from "../../common/schema.ts";
import { promptWithInstructions } from "../child-run.ts";
import { CUT_OFF, reported, unfinished } from "../failures.ts";
import { anything, firstOf, maybeNumber, maybeText, text, when } from "../patterns.ts";
import { resultText } from "../tool-results.ts";
import { type Cli, option } from "./cli.ts";

const RETRYING =
  "opencode had to retry a request, as it does after a rate limit (429), a server error or a lost connection.";

const NEVER = { task: "deny", subagent: "deny", question: "deny", "deputy_*": "deny" };

/** In an agent of our own, whose rules come after the user's and so outrank them. The last match wins. */
const RULES = {
  "read-only": { "*": "deny", read: "allow", grep: "allow", glob: "allow", list: "allow", "parent_*": "allow" },
  "safe-edit": { external_directory: "deny", ...NEVER },
  yolo: { "*": "allow", ...NEVER },
};

export const opencode: Cli = {
  name: "opencode",
  supports: {
    steer: false,
    resume: true,
    readOnly: true,
    toolLists: false,
    thinking: ["minimal", "low", "medium", "high", "xhigh", "max"],
    maxTurns: false,
    cost: true,
  },
  install: "run `npm install -g opencode-ai`",
  login: "run `opencode auth login`",
  finds: ["AGENTS.md", ".agents/skills", ".claude/skills"],
  programs: () => [["opencode"]],
  greets: false,
  takesParentServer: true,
  // Runs that start together lock each other out of its one database.
  startsAlone: true,
  refusedEffort: /^Variant unavailable/,
  loggedErrors: [/message="stream error" .* small=false .*error\.error="(?<message>.*)"/],
  showsReplyStart: true,

  async invoke({ request, parent, ask }) {
    const { model, thinking, settings } = request;
    // Both major versions install as `opencode`.
    const isV1 = /^\D*[01]\./.test(await ask(["--version"]));
    const server = parent && {
      type: "remote",
      url: parent.url,
      headers: { Authorization: `Bearer ${parent.token}` },
      oauth: false,
    };
    const given = parseJson(settings.env?.OPENCODE_CONFIG_CONTENT ?? process.env.OPENCODE_CONFIG_CONTENT ?? "");
    const own = isRecord(given) ? given : {};
    const mcp = isV1
      ? { parent: { ...server, timeout: 86_400_000 } }
      : { servers: { parent: { ...server, codemode: false } } };
    const config = {
      ...own,
      agent: { deputy: { mode: "primary", permission: RULES[request.access.permission] } },
      ...(server && { mcp: { ...(isRecord(own.mcp) && own.mcp), ...mcp } }),
    };
    const args = [
      ...["run", "--format", "json", "--auto", "--agent", "deputy", "--title", "subagent"],
      ...(isV1
        ? ["--print-logs", "--log-level", "ERROR", ...option("--model", model), ...option("--variant", thinking)]
        : ["--standalone", ...option("--model", model && thinking ? `${model}#${thinking}` : model)]),
      ...option("--session", request.resume?.id),
    ];
    return {
      args,
      stdin: promptWithInstructions(request),
      env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) },
      note:
        !isV1 && thinking && !model ? "OpenCode 2 takes an effort only with a model, and none is named." : undefined,
    };
  },

  read(run) {
    let lastReason: string | undefined;
    let startsOfStep = 0;
    const identify = when({ sessionID: text }, ({ sessionID }) => run.conversation(sessionID));
    const tokens = {
      input: maybeNumber,
      output: maybeNumber,
      reasoning: maybeNumber,
      cache: { read: maybeNumber, write: maybeNumber },
    };
    const state = { status: maybeText, input: anything, output: anything, error: anything };
    const event = firstOf(
      when({ type: "text", part: { text } }, ({ part }) => run.message(part.text)),
      // A call is reported only once it has ended. Its id is `callID` in version 1, and `id` in version 2.
      when({ type: "tool_use", part: { tool: text, callID: maybeText, id: maybeText, state } }, ({ part }) => {
        const id = part.callID ?? part.id;
        const { input, output, error, status } = part.state;
        run.tool(part.tool, input, id);
        run.toolEnd({ id, result: resultText(error ?? output), isError: status === "error" });
      }),
      when({ type: "step_finish", part: { reason: maybeText, cost: maybeNumber, tokens } }, ({ part }) => {
        const { input, output = 0, reasoning = 0, cache } = part.tokens;
        lastReason = part.reason;
        startsOfStep = 0;
        run.usage({
          input,
          output: output + reasoning,
          cacheRead: cache.read,
          cacheWrite: cache.write,
          cost: part.cost,
        });
      }),
      when({ type: "error", error: { data: { message: text, statusCode: maybeNumber } } }, ({ error }) =>
        run.finish(reported(opencode, error.data.message, error.data.statusCode)),
      ),
      when(
        { type: "error", error: { type: text, message: text, status: maybeNumber, retryAfterMs: maybeNumber } },
        ({ error }) => {
          const retryAt = error.retryAfterMs && Date.now() + error.retryAfterMs;
          run.finish(reported(opencode, error.message, error.status, { code: error.type, retryAt }));
        },
      ),
      // Version 2 shows a retry only by starting its step again, and gives the cause only when it gives up.
      when({ type: "step_start" }, () => {
        startsOfStep++;
        if (startsOfStep === 3) run.emit({ type: "note", text: RETRYING });
      }),
      when({ type: "error", error: anything }, ({ error }) =>
        run.finish(reported(opencode, JSON.stringify(error ?? ""))),
      ),
    );
    return {
      onRecord(record) {
        identify(record);
        return event(record);
      },
      // It has no final event: the last step says how it went.
      onExit({ code }) {
        if (lastReason === "stop") run.succeed();
        else if (lastReason === "length") run.finish(CUT_OFF);
        else if (code === 0)
          run.finish(unfinished(`opencode stopped before it answered (${lastReason ?? "no step finished"}).`));
      },
    };
  },
};
