import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { measureGrowth } from "./growth.ts";
import { comparePeers } from "./peers.ts";
import { startTimedModel } from "./timed-model.ts";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "5" }, only: { type: "string" } } });
const model = await startTimedModel();
console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}. Medians of ${values.rounds} rounds.\n`);
if (values.only !== "growth") await comparePeers(model, Number(values.rounds));
if (values.only !== "peers") await measureGrowth(model);
model.close();
