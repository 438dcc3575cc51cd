import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test, until } from "../../support/test.ts";

/** A main model that stops in the middle of its first call until `finish` is called, and has nothing more to say after it. */
async function hesitantModel(world, opening, ending) {
  const { promise: finished, resolve: finish } = Promise.withResolvers();
  let requests = 0;
  const server = createServer(async (_request, response) => {
    const send = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (requests++ === 0) {
      send({ tool_calls: [{ index: 0, id: "call_1", function: { name: "subagent", arguments: opening } }] });
      await finished;
      send({ tool_calls: [{ index: 0, function: { arguments: ending } }] }, "tool_calls");
    } else send({ content: "Done." }, "stop");
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const path = join(world.agentDir, "models.json");
  const { mock } = JSON.parse(world.read(path)).providers;
  const slow = { ...mock, baseUrl: `http://127.0.0.1:${server.address().port}/v1` };
  world.write(path, { providers: { mock, slow } });
  world.piSettings({ defaultProvider: "slow" });
  return finish;
}

test("children start while the model is still writing the call, and then run its tasks", async ({ world, model }) => {
  world.agent("counter", "tools: read\nmodel: mock/main");
  const opening = '{"tasks":[{"agent":"counter","task":"Sheep"},{"agent":"counter","task":"Go';
  const finish = await hesitantModel(world, opening, 'ats"}]}');
  const pi = world.pi();
  const pids = () => world.children().map(({ pid }) => pid);
  const prompting = pi.prompt("Count them");
  await until(() => pids().length === 2);
  const early = pids();
  expect(model.requests).toEqual([]);

  finish();
  await prompting;
  expect(
    model
      .children()
      .map(({ last }) => last)
      .sort(),
  ).toEqual(["Goats", "Sheep"]);
  expect(pids()).toEqual(early);
});
