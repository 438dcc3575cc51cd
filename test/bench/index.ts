import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { measureGrowth } from "./growth.ts";
import { comparePeers } from "./peers.ts";
import { measureSandbox } from "./sandbox.ts";
import { measureStore } from "./store.ts";
import { startTimedModel } from "./timed-model.ts";
import { measureWorktree } from "./worktree.ts";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "5" }, only: { type: "string" } } });
const model = await startTimedModel();
console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}. Medians of ${values.rounds} rounds.\n`);
const runs = (part) => values.only === undefined || values.only === part;
if (runs("peers")) await comparePeers(model, Number(values.rounds));
if (runs("growth")) await measureGrowth(model);
if (runs("sandbox")) await measureSandbox();
if (runs("store")) await measureStore(Number(values.rounds));
if (runs("worktree")) await measureWorktree();
model.close();
