/* Runs one workflow with no host around it, in a world's own environment, and prints each state that it stores. */
import { text } from "node:stream/consumers";
import { placeOf, StandaloneHost } from "../../extensions/subagent/hosts/standalone.ts";
import { HeldWorktree } from "../../extensions/subagent/jobs/held-worktree.ts";
import { dispatcherFor } from "../../extensions/subagent/service/dispatcher.ts";
import { readDefinition } from "../../extensions/subagent/workflows/definition.ts";
import { Run } from "../../extensions/subagent/workflows/run.ts";

const { workflow, earlier, approves } = JSON.parse(await text(process.stdin));
const host = new StandaloneHost();
const { runtime } = host;
const caller = host.caller(placeOf(), false);
const { plan: written, problems } = readDefinition({ version: 2, name: "flow", task: "", ...workflow });
const plan = await runtime.prepare(written, caller, problems);
const worktree = new HeldWorktree(caller.agentDir);
const dispatcher = dispatcherFor(runtime, plan, caller, () => undefined, "test", worktree);
const keeper = { save: async (state) => console.log(JSON.stringify(state)), approve: async () => approves };
const run = new Run(plan, dispatcher, { earlier, keeper });
await run.finished;
await runtime.close("The run has ended.");
console.log(JSON.stringify({ ...run.state, output: run.output }));
