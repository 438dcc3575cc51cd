import { appendFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { agent, ndJsonStream, RequestError } from "@agentclientprotocol/sdk";

/* Cursor's documented behaviour, on the SDK's agent side. Words in the task choose what it does; it logs what it hears. */
mkdirSync(`${process.env.HOME}/.cursor`, { recursive: true });
const log = (entry) => appendFileSync(`${process.env.HOME}/.cursor/log`, `${JSON.stringify(entry)}\n`);
const cancelled = Promise.withResolvers();
const modes = {
  currentModeId: "agent",
  availableModes: (process.env.CURSOR_MODES ?? "agent plan ask").split(" ").map((id) => ({ id, name: id })),
};
const options = [
  { optionId: "a", name: "Reject", kind: "reject_once" },
  { optionId: "b", name: "Once", kind: "allow_once" },
  { optionId: "c", name: "Always", kind: "allow_always" },
];

async function untilExists(path) {
  while (!existsSync(path)) await delay(25);
}

log({ args: process.argv.slice(2), keys: [process.env.CURSOR_API_KEY, process.env.CURSOR_AUTH_TOKEN].filter(Boolean) });
if (process.argv.includes("no-such-model")) {
  console.error("Cannot use this model: no-such-model");
  process.exit(1);
}

agent({ name: "cursor" })
  .onRequest("initialize", () => ({
    protocolVersion: 1,
    agentCapabilities: {
      loadSession: process.env.CURSOR_STATE !== "forgetful",
      promptCapabilities: { image: process.env.CURSOR_STATE === "sighted" },
    },
    authMethods: [{ id: "cursor_login", name: "Cursor" }],
  }))
  .onRequest("authenticate", () => {
    throw RequestError.invalidParams("No browser could be opened.");
  })
  .onRequest("session/new", () => {
    if (process.env.CURSOR_STATE === "signed-out") throw RequestError.authRequired();
    if (process.env.CURSOR_STATE === "silent") return new Promise(() => {});
    return { sessionId: "session-1", modes };
  })
  .onRequest("session/load", async ({ params, client }) => {
    log({ loaded: params.sessionId });
    await client.notify("session/update", {
      sessionId: params.sessionId,
      update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "REPLAYED" } },
    });
    return { modes };
  })
  .onRequest("session/set_mode", ({ params }) => log({ mode: params.modeId }) ?? {})
  .onNotification("session/cancel", () => cancelled.resolve(log({ cancelled: true })))
  .onRequest("session/prompt", async ({ params: { sessionId, prompt }, client }) => {
    const task = prompt[0].text.split("Your task:\n").at(-1);
    const update = (content) => client.notify("session/update", { sessionId, update: content });
    const say = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
    log({ prompt: prompt[0].text, ...(prompt.length > 1 && { images: prompt.slice(1) }) });
    await say("Let me look.");
    for (const kind of ["read", "edit"]) {
      await update({ sessionUpdate: "tool_call", toolCallId: kind, title: `${kind} a file`, kind });
      const { outcome } = await client.request("session/request_permission", {
        sessionId,
        toolCall: { toolCallId: kind },
        options,
      });
      log({ [kind]: outcome.optionId });
      if (kind === "edit" && outcome.optionId !== "a") writeFileSync("edited", "");
    }
    if (task.includes("extensions")) {
      log({
        asked: await client.request("cursor/ask_question", {
          toolCallId: "q",
          questions: [{ id: "1", prompt: "Which one?", options: [] }],
        }),
      });
      log({ planned: await client.request("cursor/create_plan", { toolCallId: "p", plan: "THE PLAN", todos: [] }) });
      for (const method of ["update_todos", "task", "generate_image"]) {
        await client.notify(`cursor/${method}`, {});
        log({ [method]: await client.request(`cursor/${method}`, {}) });
      }
    }
    if (task.includes("pause")) await untilExists(`${process.env.HOME}/go-on`);
    if (/\bhang/.test(task)) return cancelled.promise.then(() => ({ stopReason: "cancelled" }));
    await say("Cursor did: ");
    await say(task);
    if (process.env.CURSOR_LAST_PIECE) await say(process.env.CURSOR_LAST_PIECE);
    return { stopReason: task.includes("overflow") ? "max_tokens" : "end_turn" };
  })
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
