import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import * as fc from "fast-check";
import { call, failWith, never } from "../support/model.ts";
import { createWorld, until } from "../support/world.ts";
import { median } from "./figures.ts";

const { values } = parseArgs({
  options: { jobs: { type: "string", default: "500" }, seed: { type: "string", default: "1" } },
});
const BATCH = 5;
const OUTCOMES = { none: "success", garbage: "success", provider: "error", killed: "error" };

const HELPERS = `import { writeSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
export default (pi) => {
  pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
  pi.registerCommand("heap", { handler(_, ctx) {
    setFlagsFromString("--expose-gc");
    runInNewContext("gc")();
    ctx.ui.notify(String(process.memoryUsage().heapUsed / 2 ** 20));
  } });
  // Faults strike from inside the child, so that each hits the job that it was drawn for.
  pi.on("tool_call", ({ input }) => {
    if (input.path === "killed") process.kill(process.pid, "SIGKILL");
    if (input.path === "garbage") writeSync(1, '\\u0000\\u001b[2J not JSON {"type":\\n[1,2]\\n{"type":"message_end"}\\nnull\\n');
  });
};`;

const fault = fc.constantFrom(...Array(9).fill("none"), "garbage", "provider", "killed");
const mode = fc.constantFrom(
  "foreground",
  "foreground",
  "foreground",
  "background",
  "background",
  "wait",
  "esc",
  "reload",
);
const batches = await fc.sample(fc.record({ mode, faults: fc.array(fault, { minLength: BATCH, maxLength: BATCH }) }), {
  seed: Number(values.seed),
  numRuns: Math.ceil(Number(values.jobs) / BATCH),
  unbiased: true,
});

const world = await createWorld();
try {
  const { model } = world;
  world.settings({ maxJobsPerSession: 100_000 });
  world.providers({ mock: [{ id: "main", contextWindow: 10_000_000 }] });
  world.write(join(world.agentDir, "extensions/helpers.ts"), HELPERS);
  const pi = world.pi();
  const expected = new Map();
  const heaps = [];
  const deliveries = async () => {
    const { messages } = await pi.send("get_messages");
    return messages
      .flatMap(({ details }) => details?.jobs ?? [])
      .filter(({ status }) => !["queued", "running", "stopping"].includes(status));
  };

  for (const [number, { mode, faults }] of batches.entries()) {
    const tasks = faults.map((kind, slot) => {
      const task = `task ${number}.${slot};`;
      const hangs = mode === "esc" && slot >= 2;
      const script = {
        none: [],
        provider: [failWith(400, "seeded failure")],
        garbage: [call("ls", { path: kind })],
        killed: [call("ls", { path: kind })],
      }[kind];
      model.on(task, ...(hangs ? [never] : [...script, `answer to ${task}`]));
      expected.set(task, hangs ? ["stopped"] : mode === "esc" ? [OUTCOMES[kind], "stopped"] : [OUTCOMES[kind]]);
      return { agent: "scout", task };
    });
    const result = pi.subagent({ tasks, background: mode !== "foreground" && mode !== "esc" });
    if (mode === "esc") await until(() => model.children(tasks[2].task).length > 0).then(() => pi.send("abort"));
    await result;
    if (mode === "reload") await pi.idle().then(() => pi.prompt("/again"));
    if (mode === "wait") await pi.job("wait");
    await until(async () => (await deliveries()).length >= expected.size, `batch ${number} (${mode})`);
    await pi.idle();
    await pi.prompt("/heap");
    heaps.push(Number(pi.notifications().at(-1)));
    model.requests.length = 0;
  }

  await delay(1000);
  const delivered = await deliveries();
  const errors = pi.of("extension_error");
  await pi.quit();
  const records = world.records();
  assert.deepEqual(errors, []);
  assert.deepEqual(
    delivered.map(({ task }) => task).sort(),
    [...expected.keys()].sort(),
    "each job is delivered exactly once",
  );
  assert.equal(records.length, expected.size);
  for (const { id, task, status, text } of delivered) {
    const { life } = records.find((record) => record.id === id);
    assert.ok(expected.get(task).includes(status), `${task} ended with ${status}`);
    assert.deepEqual([life.phase, life.failure?.outcome ?? "success", life.told], ["ended", status, true]);
    if (status === "success") assert.equal(text, `answer to ${task}`);
  }
  assert.deepEqual(world.processes(), [], "no process is left");
  assert.deepEqual(readdirSync(world.tmp), ["jiti"], "no temporary file is left");
  const stored = readdirSync(join(world.agentDir, "deputy/jobs"), { recursive: true });
  assert.deepEqual(
    stored.filter(
      (name) =>
        !/^job_\w+(\/(record\.json|answer\.md|(transcript|session|details)\.jsonl|ending\.claim-1|requests))?$/.test(
          name,
        ),
    ),
    [],
  );

  const fifths = [0, 1, 2, 3, 4].map((fifth) =>
    median(heaps.slice((heaps.length * fifth) / 5, (heaps.length * (fifth + 1)) / 5)),
  );
  const counts = Object.entries(Object.groupBy(delivered, ({ status }) => status)).map(
    ([status, jobs]) => `${jobs.length} ${status}`,
  );
  const times = (name) => batches.filter((batch) => batch.mode === name).length;
  console.log(
    `${delivered.length} jobs, each delivered once: ${counts.join(", ")}. Esc ${times("esc")} times, /reload ${times("reload")} times.`,
  );
  console.log(`The parent's heap, by fifth of the run: ${fifths.map((size) => size.toFixed(1)).join(", ")} MB.`);
  // The conversation itself grows, by a few kilobytes a job.
  assert.ok(fifths[4] < fifths[2] * 1.1, "the parent's memory levels off");
} finally {
  await world.dispose();
}
