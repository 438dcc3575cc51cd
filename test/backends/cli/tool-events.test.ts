import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { claude } from "../../../extensions/subagent/backends/cli/claude.ts";
import { codex } from "../../../extensions/subagent/backends/cli/codex.ts";
import { commandCode } from "../../../extensions/subagent/backends/cli/command-code.ts";
import { gemini } from "../../../extensions/subagent/backends/cli/gemini.ts";
import { grok } from "../../../extensions/subagent/backends/cli/grok.ts";
import { opencode } from "../../../extensions/subagent/backends/cli/opencode.ts";
import { Reading } from "../../../extensions/subagent/backends/cli/reading.ts";

const CLIS = {
  claude,
  codex,
  gemini,
  grok,
  "opencode-v1": opencode,
  "opencode-v2": opencode,
  "command-code": commandCode,
};

function toolEvents(name, records) {
  const events = [];
  const reader = CLIS[name].read(new Reading({}, (event) => events.push(event)));
  for (const record of records) reader.onRecord(record);
  return events.filter(({ type }) => type.startsWith("tool"));
}

test.for(Object.keys(CLIS))("%s reports one call as one start and one end, paired by id", (name) => {
  const lines = readFileSync(join(import.meta.dirname, "recorded", `${name}.answer.jsonl`), "utf8")
    .trim()
    .split("\n");
  const [start, ...rest] = toolEvents(
    name,
    lines.map((line) => JSON.parse(line)),
  );
  expect(start).toMatchObject({ type: "tool", id: expect.stringMatching(/./) });
  expect(rest).toEqual([{ type: "tool_end", id: start.id, result: expect.stringContaining("hello"), isError: false }]);
});

test.for([
  [
    "claude",
    { type: "user", message: { content: [{ type: "tool_result", tool_use_id: "1", content: "no", is_error: true }] } },
  ],
  [
    "codex",
    {
      type: "item.completed",
      item: { type: "mcp_tool_call", id: "1", tool: "t", error: { message: "no" }, status: "failed" },
    },
  ],
  ["gemini", { type: "tool_result", tool_id: "1", status: "error", error: { message: "no" } }],
  ["opencode-v1", { type: "tool_use", part: { tool: "t", callID: "1", state: { status: "error", error: "no" } } }],
  ["command-code", { event: { type: "tool_errored", toolCallId: "1", error: "no" } }],
])("%s reports a call that failed", ([name, record]) => {
  expect(toolEvents(name, [record]).at(-1)).toEqual({ type: "tool_end", id: "1", result: "no", isError: true });
});
