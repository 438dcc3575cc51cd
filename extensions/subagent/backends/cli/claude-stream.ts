import { Type } from "@sinclair/typebox";
import type { BackendFacts } from "../backend.ts";
import { CUT_OFF, outOfTurns, reported, signedOut, unfinished } from "../failures.ts";
import { anything, firstOf, list, maybeNumber, maybeText, text, when } from "../patterns.ts";
import type { Reader, Reading } from "./cli.ts";

const usage = {
  input_tokens: maybeNumber,
  output_tokens: maybeNumber,
  cache_read_input_tokens: maybeNumber,
  cache_creation_input_tokens: maybeNumber,
};

/** Claude Code's `stream-json`, which Grok also speaks. */
export function readClaudeStream(backend: BackendFacts, run: Reading): Reader {
  const block = firstOf(
    when({ type: "text", text }, (part) => run.message(part.text)),
    when({ type: "tool_use", name: text, input: anything }, ({ name, input }) => run.tool(name, input)),
  );
  const count = when({ usage, total_cost_usd: maybeNumber }, ({ usage: used, total_cost_usd: cost }) => {
    run.usage({
      input: used.input_tokens,
      output: used.output_tokens,
      cacheRead: used.cache_read_input_tokens,
      cacheWrite: used.cache_creation_input_tokens,
    });
    // Through another vendor's endpoint, the cost would be worked out from Anthropic's prices.
    if (backend.supports.cost) run.totals({ cost });
  });
  const result = {
    type: "result",
    subtype: text,
    is_error: Type.Boolean(),
    result: maybeText,
    errors: Type.Optional(Type.Array(text)),
    api_error_status: anything,
    stop_reason: anything,
  } as const;
  return {
    onRecord: firstOf(
      when({ type: "system", subtype: "init", session_id: text, model: maybeText }, ({ session_id, model }) => [
        session_id && run.conversation(session_id),
        model !== "unknown" && run.model(model),
      ]),
      // It would go on retrying for minutes.
      when({ type: "system", subtype: "api_retry", error: "authentication_failed" }, () =>
        run.finish(signedOut(backend, `The provider refused ${backend.name}'s credentials (401).`)),
      ),
      when({ type: "system", subtype: "model_fallback" }, () =>
        run.emit({ type: "note", text: "The model asked for was not found, so Claude Code switched to another." }),
      ),
      // The CLI's own error text, dressed as a reply.
      when({ type: "assistant", message: { model: "<synthetic>" } }, () => {}),
      when({ type: "assistant", message: { content: list, model: maybeText } }, ({ message }) => [
        run.model(message.model),
        message.content.forEach(block),
      ]),
      when({ type: "user" }, () => run.toolEnd()),
      when(result, (end) => {
        count(end);
        if (end.subtype === "error_max_turns") run.finish(outOfTurns(run.request.maxTurns));
        else if (end.is_error)
          run.finish(
            reported(backend, end.result ?? end.errors?.join("\n") ?? end.subtype, Number(end.api_error_status)),
          );
        else if (end.stop_reason === "max_tokens") run.finish(CUT_OFF);
        else if (end.stop_reason === "cancelled" || end.stop_reason === "refusal")
          run.finish(unfinished(`${backend.name} ended its turn early (${end.stop_reason}).`));
        else run.succeed(end.result);
      }),
    ),
  };
}
