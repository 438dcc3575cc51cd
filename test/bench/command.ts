import { OURS, withWorlds } from "./contenders.ts";
import { pair, timeOf } from "./figures.ts";
import { CHILD_TASK } from "./timed-model.ts";

export async function measureCommand({ table, model, rounds }) {
  const toFirstRequest = async (start) => {
    Object.assign(model, { plan: { childMs: 0 }, marks: { children: [] } });
    const began = performance.now();
    const { stdout } = await start();
    if (!stdout.includes("Forty-two")) throw new Error(`Expected an answer, but got: ${stdout}`);
    return model.marks.firstArrived - began;
  };
  await withWorlds(model, async (worldFor) => {
    const world = await worldFor(OURS);
    const run = () => toFirstRequest(() => world.deputy(["run", "--agent", "counter", "--prompt", CHILD_TASK]));
    const print = () => toFirstRequest(() => world.print(CHILD_TASK));
    await pair(0, run, print);
    for (let pass = 0; pass < rounds * 3; pass++) {
      const [time, base] = await pair(pass, run, print);
      table.add("`deputy run` to its first model request", "ms", time);
      table.add("`deputy run` to its first model request, against `pi -p`", "×", time / base);
      table.add("`deputy list`", "ms", await timeOf(() => world.deputy(["list"], { reject: true })));
    }
  });
}
