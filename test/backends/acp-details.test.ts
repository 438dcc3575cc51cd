import { agent } from "@agentclientprotocol/sdk";
import { expect, test } from "vitest";
import { AcpClient } from "../../extensions/subagent/backends/acp/client.ts";
import { until } from "../support/until.ts";

test("an ACP agent's thinking and diffs are passed on, also a diff that came before the call ended", async () => {
  const events = [];
  const acp = new AcpClient({ emit: (event) => events.push(event) }, false);
  acp.beginTurn();
  const content = [{ type: "diff", path: "/a", oldText: "old", newText: "new" }];
  await agent({ name: "test" }).connectWith(acp.app, async (client) => {
    for (const update of [
      { sessionUpdate: "agent_thought_chunk", content: { type: "text", text: "Hm." } },
      { sessionUpdate: "tool_call", toolCallId: "1", title: "Edit", content },
      { sessionUpdate: "tool_call_update", toolCallId: "1", status: "completed" },
    ])
      await client.notify("session/update", { sessionId: "1", update });
    await until(() => events.some(({ type }) => type === "tool_end"));
  });
  expect(events[0]).toEqual({ type: "thinking", delta: "Hm." });
  expect(events.at(-1)).toMatchObject({ id: "1", edits: [{ before: "old", after: "new" }] });
  expect(acp.answer).toBe("");
});
