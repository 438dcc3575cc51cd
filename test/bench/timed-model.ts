import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";

export const CHILD_TASK = "Count the sheep";
const PIECES = 30;

/** A chat endpoint that takes a set time to write, and notes exactly when it starts and stops. */
export async function startTimedModel() {
  const model = { url: "", plan: undefined, marks: {}, close: () => server.close().closeAllConnections() };
  const server = createServer(async (request, response) => {
    const arrived = performance.now();
    const body = await json(request);
    const send = (delta, finish = null) =>
      response.write(
        `data: ${JSON.stringify({ id: "x", object: "chat.completion.chunk", model: body.model, choices: [{ index: 0, delta, finish_reason: finish }] })}\n\n`,
      );
    const finishWith = (reason) => {
      send({}, reason);
      response.end("data: [DONE]\n\n");
    };
    response.writeHead(200, { "content-type": "text/event-stream" });
    const { plan, marks } = model;
    marks.firstArrived ??= arrived;
    const isChild = body.messages.some(
      ({ role, content }) => role === "user" && JSON.stringify(content).includes(CHILD_TASK),
    );
    const isParent = body.messages.some(
      ({ role, content }) => role === "user" && JSON.stringify(content).includes("PARENT"),
    );
    if (isChild && !isParent) {
      await delay(plan.childMs);
      const answer = plan.answer ?? "Forty-two sheep.";
      for (let at = 0; at < answer.length; at += 200)
        if (!send({ content: answer.slice(at, at + 200) })) await once(response, "drain");
      marks.children.push(performance.now() - arrived);
      return finishWith("stop");
    }
    marks.requestBytes ??= Buffer.byteLength(JSON.stringify([body.messages, body.tools]));
    if (!plan?.calls || marks.called) {
      marks.resumed ??= arrived;
      marks.results ??= JSON.stringify(body.messages.slice(-(plan?.calls?.length ?? 1)));
      send({ content: "Done." });
      return finishWith("stop");
    }
    marks.calling = performance.now();
    const pieces = Math.ceil(PIECES / plan.calls.length);
    for (const [index, [name, parameters]] of plan.calls.entries()) {
      const text = JSON.stringify(parameters);
      send({
        tool_calls: [{ index, id: `call_${crypto.randomUUID()}`, type: "function", function: { name, arguments: "" } }],
      });
      for (let piece = 0; piece < pieces; piece++) {
        await delay(plan.writeMs / pieces / plan.calls.length);
        send({
          tool_calls: [
            {
              index,
              function: {
                arguments: text.slice(
                  Math.round((text.length * piece) / pieces),
                  Math.round((text.length * (piece + 1)) / pieces),
                ),
              },
            },
          ],
        });
      }
    }
    finishWith("tool_calls");
    marks.called = performance.now();
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  model.url = `http://127.0.0.1:${server.address().port}`;
  return model;
}
