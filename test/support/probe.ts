import { join } from "node:path";
import { ROOT } from "./world.ts";

/** RPC has no completion, so this loads the package with a `pi` that lets it call and time the completion function. */
const PROBE = `import deputy from ${JSON.stringify(join(ROOT, "extensions/subagent/index.ts"))};
import { monitorEventLoopDelay } from "node:perf_hooks";
export default (pi) => {
  let complete;
  const lag = monitorEventLoopDelay({ resolution: 5 });
  deputy({ ...pi, registerCommand(name, options) { complete ??= options.getArgumentCompletions; pi.registerCommand(name, options); } });
  pi.registerCommand("complete", { async handler(typed, ctx) {
    const began = performance.now();
    const items = await complete(typed);
    ctx.ui.notify(JSON.stringify({ ms: performance.now() - began, items }));
  } });
  pi.registerCommand("lag", { handler(_, ctx) {
    ctx.ui.notify(JSON.stringify({ usual: lag.percentile(99) / 1e6, worst: lag.max / 1e6 }));
    lag.reset();
    lag.enable();
  } });
};`;

export async function probe(world) {
  world.piSettings({ packages: [] });
  const pi = world.pi(["-e", world.write("probe.ts", PROBE)]);
  return { pi, ask: (command) => pi.prompt(command).then(() => JSON.parse(pi.notifications().at(-1))) };
}
