import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { format, parseArgs } from "node:util";
import { createWorld, until } from "../support/world.ts";
import { audit } from "./audit.ts";
import { drawBatches } from "./draw.ts";
import { HeapWatch } from "./heap.ts";
import { findLeftovers, findProcesses } from "./leftovers.ts";
import { play } from "./play.ts";
import { Script } from "./script.ts";
import { Shell } from "./shell.ts";
import { setStage } from "./stage.ts";
import { Store } from "./store.ts";
import { printSummary } from "./summary.ts";
import { Window } from "./window.ts";

/** How many batches one lane may be ahead of another, so that they all work side by side until the end. */
const LEAD = 40;
const PROGRESS_MS = 30_000;
/** A request to pi or to the `deputy` command has no time limit of its own. */
const STALL_MS = 600_000;
const SHOWN_FAULTS = 50;

async function runLanes(soak, heap) {
  const { batches, lanes, kills } = soak;
  const total = batches.flatMap(({ tasks }) => tasks).length;
  const positions = new Map();
  let done = 0;
  const stall = Promise.withResolvers();
  const giveUp = () => stall.reject(new Error(`The lanes are stuck at these batches: ${[...positions].join(" ")}`));
  const watchdog = setTimeout(giveUp, STALL_MS).unref();
  const report = () => console.log(`${Math.round(process.uptime())} s: ${done} of ${total} tasks, ${kills.size} kills`);
  const runLane = async ([name, lane]) => {
    for (const batch of batches.filter((each) => each.lane === name)) {
      positions.set(name, batch.number);
      await until(() => batch.number <= Math.min(...positions.values()) + LEAD, "the other lanes", Infinity);
      await play(soak, lane, batch).catch((cause) => {
        throw new Error(`Could not finish ${JSON.stringify(batch)}`, { cause });
      });
      done += batch.tasks.length;
      watchdog.refresh();
      if (lane === heap.window) await heap.after(batch, done);
    }
    positions.delete(name);
  };
  const timer = setInterval(report, PROGRESS_MS);
  const finished = Promise.all(Object.entries(lanes).map(runLane));
  await Promise.race([finished, stall.promise]).finally(() => clearInterval(timer));
  report();
}

/** Returns the faults that it found. */
async function runSoak(world, batches) {
  setStage(world);
  const script = new Script(world.model, batches);
  const [steady, victim] = [new Window(world, script), new Window(world, script)];
  const lanes = { steady, victim, shell: new Shell(world) };
  const soak = { world, batches, script, lanes, store: new Store(world.agentDir), kills: new Map() };
  const heap = new HeapWatch(
    steady,
    batches.filter(({ lane }) => lane === "steady"),
    soak.store,
  );
  await Promise.all([steady.open(), victim.open()]);
  await runLanes(soak, heap);
  const processes = await findProcesses(world, [steady, victim]);
  await Promise.all([steady.close(), victim.close()]);

  const leftovers = await findLeftovers(world);
  const records = world.records();
  printSummary(soak, records, heap);
  return [...audit(soak, records), ...heap.faults(), ...processes, ...leftovers];
}

const { values } = parseArgs({
  options: { jobs: { type: "string", default: "5000" }, seed: { type: "string", default: "1" } },
});
if (!(Number(values.jobs) >= 50)) throw new Error("--jobs takes a number, of 50 or more.");

const world = await createWorld();
console.log(`Soaking ${values.jobs} jobs with seed ${values.seed}, in ${world.root}`);
// Detached processes would outlive an interrupted soak.
const interrupted = new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));
const faults = await Promise.race([
  runSoak(world, drawBatches(Number(values.jobs), values.seed)).catch((error) => [error]),
  interrupted.then(() => ["The soak was interrupted."]),
]);
if (faults.length > 0) writeFileSync(join(world.root, "faults.txt"), faults.map((fault) => format(fault)).join("\n"));
for (const fault of faults.slice(0, SHOWN_FAULTS)) console.error(fault);
console.log(faults.length > 0 ? `Faults: ${faults.length}. The files are in ${world.root}` : "No fault was found.");
await world.dispose({ keepFolder: faults.length > 0 });
// After a fault, the other lanes are still waiting for something.
process.exit(faults.length > 0 ? 1 : 0);
