import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ROOT } from "../support/world.ts";
import { installContenders, OURS, overhead, worldFor } from "./contenders.ts";
import { median, megabytes, printTable } from "./figures.ts";

/** The parent model's own time between two calls, in which a contender may tidy up. */
const PAUSE_MS = 500;

async function open(world) {
  const began = performance.now();
  const pi = world.pi();
  await pi.send("get_state");
  return { pi, startUp: performance.now() - began };
}

async function measure({ calls }, world, model, note) {
  const first = await open(world);
  note("idleMemory", megabytes(world.processes()));
  if (calls.single) {
    note("first", await overhead(first.pi, model, calls.single));
    for (let again = 0; again < 3; again++)
      note("later", await delay(PAUSE_MS).then(() => overhead(first.pi, model, calls.single)));
  } else {
    Object.assign(model, { plan: undefined, marks: {} });
    await first.pi.prompt("PARENT: delegate");
  }
  await first.pi.quit();
  for (const [shape, options] of [
    ["chain", { sequential: true, jobs: 3 }],
    ["parallel", { writeMs: 3000, jobs: 4 }],
  ]) {
    const { pi } = await open(world);
    if (calls[shape]) {
      note(shape, await overhead(pi, model, calls[shape], options));
      note(`${shape}Later`, await delay(PAUSE_MS).then(() => overhead(pi, model, calls[shape], options)));
    }
    if (calls[shape] && shape === "parallel") {
      const running = overhead(pi, model, calls[shape], { ...options, writeMs: 0, childMs: 5000 });
      note("busyMemory", await delay(4500).then(() => megabytes(world.processes())));
      await running;
    }
    await pi.quit();
  }
}

async function requestBytes(world, model) {
  Object.assign(model, { plan: undefined, marks: {} });
  const { pi } = await open(world);
  await pi.prompt("PARENT: hello");
  await pi.quit();
  return model.marks.requestBytes;
}

/** A start-up varies by more than the contenders differ, so each is set against the bare start just before it. */
async function measureStartUps(entries, times) {
  const timeOf = async ({ world }) => {
    const { pi, startUp } = await open(world);
    await pi.quit();
    return startUp;
  };
  const [bare, ...others] = entries;
  for (const { samples } of entries) samples.startUp = [];
  for (let pass = 0; pass < times; pass++) {
    for (const other of others) {
      bare.samples.startUp.push(await timeOf(bare));
      other.samples.startUp.push((await timeOf(other)) / bare.samples.startUp.at(-1));
    }
  }
}

export async function comparePeers(model, rounds) {
  const folder = mkdtempSync(join(tmpdir(), "pi-peers-"));
  const entries = [];
  try {
    for (const contender of await installContenders(folder))
      entries.push({ contender, world: await worldFor(contender, model), samples: {} });
    // An untimed pass fills each contender's compile cache. Then they take turns, so that drift hits all alike.
    for (const { contender, world, samples } of entries) {
      samples.bytes = [await requestBytes(world, model)];
      const { pi } = await open(world);
      if (contender.calls.single) await overhead(pi, model, contender.calls.single, { writeMs: 0, childMs: 0 });
      await pi.quit();
    }
    for (let round = 0; round < rounds; round++) {
      for (const { contender, world, samples } of entries) {
        await measure(contender, world, model, (name, value) =>
          Object.assign(samples, { [name]: [...(samples[name] ?? []), value] }),
        );
      }
    }
    await measureStartUps(entries, rounds * 8);
    const bare = (name) => median(entries[0].samples[name]);
    const row = (title, name, show = (value) => `${Math.round(value)} ms`) => [
      title,
      ...entries.slice(1).map(({ samples }) => (samples[name] ? show(median(samples[name])) : "")),
    ];
    printTable(
      ["", ...entries.slice(1).map(({ contender }) => contender.name)],
      [
        row(
          `Start-up, against bare pi (${Math.round(bare("startUp"))} ms)`,
          "startUp",
          (value) => `${value.toFixed(2)}×`,
        ),
        row("Bytes added to every request", "bytes", (value) => value - bare("bytes")),
        row("One delegation, the first in a pi", "first"),
        row("One delegation, later", "later"),
        row("Chain of 3, first", "chain"),
        row("Chain of 3, later", "chainLater"),
        row("4 in parallel, first", "parallel"),
        row("4 in parallel, later", "parallelLater"),
        row(
          `Memory added, unused (bare pi: ${Math.round(bare("idleMemory"))} MB)`,
          "idleMemory",
          (value) => `${Math.round(value - bare("idleMemory"))} MB`,
        ),
        row("Memory in all, 4 running", "busyMemory", (value) => `${Math.round(value)} MB`),
      ],
    );
    rmSync(join(ROOT, "node_modules/.cache/pi-deputy"), { recursive: true, force: true });
    const cold = await worldFor(OURS, model, { cold: true });
    entries.push({ world: cold });
    const { pi, startUp } = await open(cold);
    console.log(
      `With an empty compile cache: start-up ${Math.round(startUp)} ms, first delegation ${Math.round(await overhead(pi, model, OURS.calls.single))} ms.\n`,
    );
  } finally {
    for (const { world } of entries) await world.dispose();
    rmSync(folder, { recursive: true, force: true });
  }
}
