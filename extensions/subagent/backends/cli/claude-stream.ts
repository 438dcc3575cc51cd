import { Type } from "@sinclair/typebox";
import type { BackendFacts } from "../backend.ts";
import { CUT_OFF, type Details, outOfTurns, reported, signedOut, unfinished } from "../failures.ts";
import { anything, firstOf, list, maybeNumber, maybeText, text, when } from "../patterns.ts";
import { resultText } from "../tool-results.ts";
import type { Reader } from "./cli.ts";
import type { Reading } from "./reading.ts";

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
    when({ type: "tool_use", id: maybeText, name: text, input: anything }, ({ id, name, input }) =>
      run.tool(name, input, id),
    ),
  );
  const toolResult = when(
    { type: "tool_result", tool_use_id: maybeText, content: anything, is_error: anything },
    (part) => run.toolEnd({ id: part.tool_use_id, result: resultText(part.content), isError: part.is_error === true }),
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
  const details: Details = {};
  const resetTime = when({ api_error_params: { rate_limit_info: { resetsAt: Type.Number() } } }, (reply) => {
    details.retryAt = reply.api_error_params.rate_limit_info.resetsAt * 1000;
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
      when({ type: "system", subtype: "init", session_id: text, model: maybeText }, ({ session_id, model }) => {
        run.conversation(session_id);
        if (model !== "unknown") run.model(model);
      }),
      // Claude Code would go on retrying a refused key for minutes.
      when({ type: "system", subtype: "api_retry", error: "authentication_failed" }, () =>
        run.finish(signedOut(backend, `The provider refused ${backend.name}'s credentials (401).`)),
      ),
      when({ type: "system", subtype: "model_fallback" }, () =>
        run.emit({ type: "note", text: "The model asked for was not found, so Claude Code switched to another." }),
      ),
      // The CLI repeats its own errors as replies from this made-up model. They are no part of the answer.
      when({ type: "assistant", message: { model: "<synthetic>" }, error: anything, api_error: anything }, (reply) => {
        details.code = `${reply.error ?? ""} ${reply.api_error ?? ""}`;
        resetTime(reply);
      }),
      when({ type: "assistant", message: { content: list, model: maybeText } }, ({ message }) => {
        run.model(message.model);
        for (const part of message.content) block(part);
      }),
      when({ type: "user", message: { content: list } }, ({ message }) => {
        for (const part of message.content) toolResult(part);
      }),
      when(result, (end) => {
        count(end);
        if (end.subtype === "error_max_turns") run.finish(outOfTurns(run.request.maxTurns));
        else if (end.is_error)
          run.finish(
            reported(
              backend,
              end.result ?? end.errors?.join("\n") ?? end.subtype,
              Number(end.api_error_status),
              details,
            ),
          );
        else if (end.stop_reason === "max_tokens") run.finish(CUT_OFF);
        else if (end.stop_reason === "cancelled" || end.stop_reason === "refusal")
          run.finish(unfinished(`${backend.name} ended its turn early (${end.stop_reason}).`));
        else run.succeed(end.result);
      }),
    ),
  };
}
